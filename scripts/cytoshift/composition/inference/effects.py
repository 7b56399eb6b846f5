"""The tables of effects and of terms."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytoshift.composition.design.study import Study
from cytoshift.composition.inference.calls import TESTED, Question, TermCalls
from cytoshift.composition.inference.changes import Change, estimate_and_error, interval
from cytoshift.composition.inference.proportions import contrast_proportions
from cytoshift.composition.inference.sensitivity import Sensitivity
from cytoshift.multiple_testing import adjust
from cytoshift.results.composition import CANDIDATE, EFFECTS, INCONCLUSIVE, LITTLE_CHANGED, OVERALL, TERMS, without_rows
from cytoshift.results.tables import ResultTable

NOT_CONVERGED = "the chains did not converge"
_LITTLE_FOLD = 1.5
_CANDIDATE_PVALUE = 0.05


class Threshold(NamedTuple):
    fdr: float
    converged: bool = True


def assemble(declared: ResultTable, parts: list[pd.DataFrame], threshold: Threshold) -> pd.DataFrame:
    """Joins the parts in the declared order of columns, and marks what is significant."""
    if not parts:
        return without_rows(declared)
    table = pd.concat(parts, ignore_index=True)
    table["significant"] = (table["p_adjusted"] < threshold.fdr) & threshold.converged
    if not threshold.converged:
        table["status"] = NOT_CONVERGED
    return table.reindex(columns=list(declared.columns))


def change_columns(change: Change) -> dict[str, np.ndarray]:
    lower, upper = change.interval() / np.log(2)
    return {"log2_fold_change": change.estimate / np.log(2), "lower": lower, "upper": upper}


def effects_table(
    study: Study, terms: Iterable[TermCalls], threshold: Threshold, beta: np.ndarray | None = None
) -> pd.DataFrame:
    """The columns about plain proportions need the sampler's `beta`, which is draws x design columns x types."""
    parts = []
    for calls in terms:
        table = pd.concat([_comparison(study, calls, at, threshold, beta) for at in range(len(calls.questions))])
        if "proportion_pvalue" in table:
            table["proportion_p_adjusted"] = adjust(table["proportion_pvalue"].to_numpy())
        parts.append(table)
    return assemble(EFFECTS, parts, threshold)


def terms_tables(study: Study, terms: dict[str, TermCalls], threshold: Threshold) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Whether each type differs along each term, and whether any does.

    The least adjusted p-value of a family is Simes's test that nothing in it changed, so the two never disagree.
    """
    by_type, overall = [], []
    for term, calls in terms.items():
        adjusted = calls.adjusted.any_difference
        status = np.where((calls.status == TESTED).any(0), TESTED, calls.status[0])
        labels = {"term": term, "within": calls.questions[0].contrast.labels(study.design)["within"]}
        columns = {"pvalue": calls.any_difference, "p_adjusted": adjusted, "status": status}
        by_type.append(pd.DataFrame(labels | {"cell_type": study.counts.columns} | columns))
        least = by_type[-1]["p_adjusted"].min()
        said = status[0] if np.isnan(least) else TESTED
        overall.append(pd.DataFrame([labels | {"pvalue": least, "p_adjusted": least, "status": said}]))
    return assemble(TERMS, by_type, threshold), assemble(OVERALL, overall, threshold)


def _comparison(study: Study, calls: TermCalls, at: int, threshold: Threshold, beta: np.ndarray | None) -> pd.DataFrame:
    question, change, pvalue = calls.questions[at], calls.changes[at], calls.pvalue[at]
    tested = calls.status[at] == TESTED
    sensitivity = Sensitivity(calls, at, threshold.fdr)
    columns = {
        "cell_type": study.counts.columns,
        **change_columns(change),
        "pvalue": pvalue,
        "p_adjusted": calls.p_adjusted[at],
        "status": calls.status[at],
        "absent_from": _absences(study, question),
        "probability_up": np.where(change.estimate > 0, 1 - pvalue / 2, pvalue / 2),
        "detectable_log2_fold_change": np.where(tested, sensitivity.detectable(1) / np.log(2), np.nan),
        "detectable_log2_fall": np.where(tested, sensitivity.detectable(-1) / np.log(2), np.nan),
        "samples_needed": np.where(tested, sensitivity.samples_needed(), np.nan),
    }
    if threshold.converged:
        columns["verdict"] = np.where(tested, _verdicts(columns, question.contrast.span, threshold.fdr), "")
    if beta is not None and len(question.contrast.steps) == 1:
        columns |= _proportion_columns(question, change, beta)
        columns["proportion_pvalue"] = np.where(tested, columns["proportion_pvalue"], np.nan)
    return pd.DataFrame(question.contrast.labels(study.design) | columns)


def _verdicts(columns: dict[str, np.ndarray], span: float, fdr: float) -> np.ndarray:
    """For a number, a little change is judged over two of its SDs, and not in a unit that may be tiny."""
    significant = columns["p_adjusted"] < fdr
    conditions = {
        "higher": significant & (columns["log2_fold_change"] > 0),
        "lower": significant,
        LITTLE_CHANGED: np.maximum(-columns["lower"], columns["upper"]) / span < np.log2(_LITTLE_FOLD),
        CANDIDATE: columns["pvalue"] < _CANDIDATE_PVALUE,
    }
    return np.select(list(conditions.values()), list(conditions), INCONCLUSIVE)


def _proportion_columns(question: Question, change: Change, beta: np.ndarray) -> dict[str, np.ndarray]:
    level, baseline = contrast_proportions(question.design, beta, question.contrast)
    log_ratio = np.log(level) - np.log(baseline)
    # A share near 100% has a skewed ratio, so the test is of the log odds.
    log_odds_ratio = log_ratio - np.log(np.maximum(1 - level, 1e-15) / np.maximum(1 - baseline, 1e-15))
    estimate, error = estimate_and_error(log_odds_ratio, change.tails)
    difference_lower, difference_upper = interval(level - baseline)
    ratio_lower, ratio_upper = np.exp(interval(log_ratio))
    return {
        "proportion_baseline": baseline.mean(0),
        "proportion_level": level.mean(0),
        "difference": (level - baseline).mean(0),
        "difference_lower": difference_lower,
        "difference_upper": difference_upper,
        "ratio": np.exp(log_ratio.mean(0)),
        "ratio_lower": ratio_lower,
        "ratio_upper": ratio_upper,
        "proportion_pvalue": change.tails.pvalue(estimate / error),
    }


def _absences(study: Study, question: Question) -> list[str]:
    """For each type, the compared groups that have no cell of it."""
    labels = np.array(list(question.groups))
    return [", ".join(labels[absent]) for absent in question.absences(study.counts.to_numpy()).T]
