"""From counts to adjusted p-values. The analysis, the tree and the power analysis all come through here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cytoshift.composition.design.contrasts import Contrast, term_contrasts
from cytoshift.composition.design.matrix import Design
from cytoshift.composition.design.replication import has_replicates
from cytoshift.composition.fit.approximation import Approximation, Regressors, approximate_posterior
from cytoshift.composition.fit.priors import LEARNT, Priors
from cytoshift.composition.inference.changes import Change, estimate_change, joint_pvalue
from cytoshift.composition.inference.discoveries import adjust_comparisons, adjust_types, type_weights

TESTED = "tested"
NO_REPLICATES = "a group has no replicate"
UNSEEN = "absent from both groups"


@dataclass(frozen=True)
class Question:
    """A contrast, with what follows from the design alone."""

    design: Design
    contrast: Contrast

    @cached_property
    def row(self) -> np.ndarray:
        return self.contrast.row(self.design)

    @cached_property
    def replicated(self) -> bool:
        return has_replicates(self.design, self.row)

    @cached_property
    def groups(self) -> dict[str, np.ndarray]:
        return self.contrast.groups(self.design)

    @property
    def group_sizes(self) -> list[int]:
        """In individuals where each gave several samples, and otherwise in samples."""
        individuals = self.design.individuals
        whose = individuals.values if individuals else np.arange(self.design.samples)
        return [len(np.unique(whose[members])) for members in self.groups.values()]

    @cached_property
    def direction(self) -> np.ndarray:
        """The coefficients of a change of one along the row. Among groups, only the group of interest changes."""
        direction = self.row
        if self.compares_groups:
            direction = np.linalg.lstsq(self.design.matrix, next(iter(self.groups.values())).astype(float))[0]
        return direction / (self.row @ direction)

    @property
    def compares_groups(self) -> bool:
        return all(step.covariate.levels for step in self.contrast.steps)

    def absences(self, counts: np.ndarray) -> np.ndarray:
        """Compared groups x types: whether the group has no cell of the type."""
        return np.array([~counts[members].any(0) for members in self.groups.values()])

    def status(self, counts: np.ndarray) -> np.ndarray:
        """For each type, whether it can be tested. Within a lineage, some samples may have no cell at all."""
        totals = [counts[members].sum(1) for members in self.groups.values()]
        emptied = any(np.count_nonzero(total) < min(len(total), 2) for total in totals)
        seen = ~self.absences(counts).all(0)
        return np.where(seen, TESTED if self.replicated and not emptied else NO_REPLICATES, UNSEEN)


@dataclass(frozen=True)
class TermCalls:
    """The comparisons of one term. Arrays are comparisons x types, or just types."""

    fit: Approximation
    questions: list[Question]
    changes: list[Change]
    status: np.ndarray
    any_difference: np.ndarray  # each type's p-value for all the comparisons together
    variance: np.ndarray  # each type's in a typical comparison, for a step like that between two groups

    @cached_property
    def pvalue(self) -> np.ndarray:
        return np.where(self.status == TESTED, [change.pvalue for change in self.changes], np.nan)

    @cached_property
    def adjusted(self) -> "Adjusted":
        return adjust_together([self])

    @property
    def p_adjusted(self) -> np.ndarray:
        return self.adjusted.comparisons


class Adjusted(NamedTuple):
    comparisons: np.ndarray  # comparisons x types
    any_difference: np.ndarray
    weight: np.ndarray


def adjust_together(parts: Sequence[TermCalls]) -> Adjusted:
    """For the same comparisons of several sets of types, side by side."""
    any_difference = np.concatenate([part.any_difference for part in parts])
    weight = type_weights(np.concatenate([part.variance for part in parts]), np.isfinite(any_difference))
    by_type = adjust_types(any_difference, weight)
    pvalues = np.hstack([part.pvalue for part in parts])
    return Adjusted(adjust_comparisons(pvalues, by_type, weight), by_type, weight)


class Caller:
    """Tests the contrasts of one design, in any number of tables of counts (samples x types).

    `Caller(design, contrasts)(counts)["condition"].p_adjusted` takes milliseconds, as it needs no sampler.
    """

    def __init__(self, design: Design, contrasts: Sequence[Contrast], priors: Priors = LEARNT) -> None:
        self.design, self.priors = design, priors
        self.regressors = Regressors.of(design)
        self.questions: dict[str, list[Question]] = {}
        for contrast in contrasts:
            self.questions.setdefault(contrast.term, []).append(Question(design, contrast))
        self.whole_terms = {
            term: [Question(design, contrast) for contrast in term_contrasts(questions[0].contrast)]
            for term, questions in self.questions.items()
        }

    def __call__(self, counts: np.ndarray, beta: np.ndarray | None = None) -> dict[str, TermCalls]:
        """By term. With the sampler's draws of `beta`, these are the analysis's own calls."""
        fit = self.fit(counts)
        return {term: self._compare(term, fit, counts, beta) for term in self.questions}

    def terms(self, counts: np.ndarray, beta: np.ndarray | None = None) -> dict[str, TermCalls]:
        """For all the levels of each term, whichever of them the contrasts compare."""
        fit = self.fit(counts)
        return {term: _ask(questions, fit, counts, beta) for term, questions in self.whole_terms.items()}

    def fit(self, counts: np.ndarray) -> Approximation:
        has_cells = counts.any(1)
        regressors = self.regressors if has_cells.all() else Regressors.of(self.design, np.flatnonzero(has_cells))
        return approximate_posterior(counts[has_cells], regressors, self.priors)

    def _compare(self, term: str, fit: Approximation, counts: np.ndarray, beta: np.ndarray | None) -> TermCalls:
        calls = _ask(self.questions[term], fit, counts, beta)
        if not self._covers_term[term]:
            return calls
        # The first stage is then the test in the table of terms, which does not depend on the baseline.
        whole = _ask(self.whole_terms[term], fit, counts, beta)
        return TermCalls(fit, calls.questions, calls.changes, calls.status, whole.any_difference, whole.variance)

    @cached_property
    def _covers_term(self) -> dict[str, bool]:
        """Whether a term has several comparisons, and they ask just what the whole term does."""

        def rank(questions: list[Question]) -> int:
            return int(np.linalg.matrix_rank([question.row for question in questions], tol=1e-8))

        covers = {}
        for term, asked in self.questions.items():
            whole = self.whole_terms[term]
            replicated = all(question.replicated for question in asked + whole)
            covers[term] = replicated and 1 < rank(asked) == rank(whole) == rank(asked + whole)
        return covers


def _ask(questions: list[Question], fit: Approximation, counts: np.ndarray, beta: np.ndarray | None) -> TermCalls:
    changes = []
    for question in questions:
        lacking = np.asarray(question.absences(counts).any(0))
        changes.append(estimate_change(fit, question.row, question.contrast.span, lacking, beta))
    status = np.array([question.status(counts) for question in questions])
    variance = np.array([own.variance / asked.contrast.span**2 for own, asked in zip(changes, questions, strict=True)])
    usable = np.flatnonzero((status == TESTED).any(1))
    if not len(usable):
        return TermCalls(fit, questions, changes, status, np.full(status.shape[1], np.nan), variance.mean(0))
    rows = np.array([questions[at].row for at in usable])
    any_difference = joint_pvalue(fit, rows, [changes[at] for at in usable])
    any_difference[(status != TESTED).all(0)] = np.nan
    return TermCalls(fit, questions, changes, status, any_difference, np.median(variance[usable], axis=0))
