"""Builds a study from counts, covariates and a formula, and refuses designs that cannot be fitted."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.composition.design.matrix import Covariate, Design, Study
from cytoshift.config.composition import ModelOptions
from cytoshift.config.formula import parse_formula
from cytoshift.errors import Problems, UserError, examples, suggestion
from cytoshift.io.composition.samples import SampleData
from cytoshift.io.tables.covariates import read_covariate, sorted_labels
from cytoshift.io.tables.table import folded

_YAML_WORDS = {"true": ("true", "yes", "on"), "false": ("false", "no", "off")}


def level_index(levels: Sequence[str], wanted: str, place: str) -> int:
    """Allows for what YAML does to a bare value: no becomes False, and 007 becomes 7."""
    if wanted in levels:
        return levels.index(wanted)
    spellings = _YAML_WORDS.get(wanted.casefold(), (wanted.casefold(),))
    numbers = pd.to_numeric(pd.Series([wanted, *levels]), errors="coerce").to_numpy()
    alike = [i for i, level in enumerate(levels) if level.casefold() in spellings or numbers[i + 1] == numbers[0]]
    if len(alike) != 1:
        raise UserError(
            f"{place}: {wanted!r} is not a level.{suggestion(wanted, levels)} The levels are {examples(levels, 30)}."
        )
    return alike[0]


def covariate_name(names: Iterable[str], wanted: str, key: str) -> str:
    known = list(names)
    for name in known:
        if folded(name) == folded(wanted):
            return name
    raise UserError(
        f"{key}: {wanted!r} is not a term of the formula.{suggestion(wanted, known)} "
        f"Its terms are {examples(known, 20) or 'none'}."
    )


def build_study(data: SampleData, options: ModelOptions, baseline: Mapping[str, str]) -> tuple[Study, list[str]]:
    """The study, and notes on what was left out. `baseline` only reaches the published model's priors."""
    counts, rows, notes = _select(data, options)
    formula = parse_formula(options.formula)
    problems = Problems()
    declared = set(formula.random)
    with problems.collect():
        declared |= {covariate_name(formula.columns, name, "categorical") for name in options.categorical}

    covariates = {}
    for name in formula.columns:
        with problems.collect():
            table = data.columns[name]
            values = read_covariate(
                table.where(np.isin(np.arange(len(table.frame)), rows)), name, name in declared, "sample"
            )
            values = values[np.argsort(np.argsort(rows))]
            if len(pd.unique(values)) < 2:
                raise UserError(
                    f"{table.source}: {name!r} is {values[0]!r} in every sample. Take it out of the formula."
                )
            if isinstance(values, np.ndarray):
                covariates[name] = Covariate(name, (), values)
                continue
            levels = tuple(values.categories)
            if name in formula.random and len(levels) == len(counts):
                raise UserError(
                    f"formula: (1 | {name}) has one sample for each level, so it groups nothing. Remove it."
                )
            chosen = {folded(key): level for key, level in baseline.items()}.get(folded(name), levels[0])
            dummy = level_index(levels, chosen, f"baseline.{name}") if options.model == "multinomial" else None
            covariates[name] = Covariate(name, levels, values.codes.astype(int), dummy)
    problems.raise_any()

    design = Design(
        samples=len(counts),
        covariates={name: covariates[name] for name in formula.fixed},
        terms=formula.terms,
        random=tuple(sorted((covariates[name] for name in formula.random), key=lambda own: len(own.levels))),
        overdispersed=options.model == "overdispersed",
    )
    limits.enforce(
        "model coefficients",
        sum(design.term_widths.values()),
        "formula",
        "Write a column with many levels as a random intercept, such as (1 | donor).",
    )
    _refuse_confounding(design)
    return Study(counts, design), notes


def _select(data: SampleData, options: ModelOptions) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """The counts to fit, sorted, and their rows in the input."""
    notes = list(data.notes)
    keep = np.ones(len(data.counts), bool)
    for name, wanted in options.subset.items():
        text = data.columns[name].frame[name]
        levels = sorted_labels(text)
        keep &= text.isin([levels[level_index(levels, value, f"subset.{name}")] for value in wanted]).to_numpy(bool)
    if not keep.all():
        notes.append(f"The subset keeps {keep.sum()} of {len(keep)} samples.")
    counts = data.counts[keep]
    for what, totals in (("samples", counts.sum(axis=1)), ("cell types", counts.sum(axis=0))):
        if len(empty := totals.index[totals == 0]):
            notes.append(f"{len(empty)} {what} without any cell were dropped: {examples(empty)}.")
        if (totals > 0).sum() < 2:
            raise UserError(f"{data.source}: fewer than two {what} have cells, so there is nothing to compare.")
    counts = counts.loc[counts.sum(axis=1) > 0, counts.sum(axis=0) > 0]
    counts = counts.loc[sorted_labels(counts.index), sorted_labels(counts.columns)]
    return counts, data.counts.index.get_indexer(counts.index), notes


def _refuse_confounding(design: Design) -> None:
    terms = np.array([":".join(term) for term in design.column_terms])

    def rank(kept: Iterable[str]) -> Any:
        return np.linalg.matrix_rank(design.matrix[:, np.isin(terms, list(kept))], tol=1e-8)

    def deficient(kept: list[str]) -> bool:
        return rank(kept) < np.isin(terms, kept).sum()

    involved = list(dict.fromkeys(terms))
    if not deficient(involved):
        return
    for term in reversed(involved[1:]):
        if deficient(rest := [other for other in involved if other != term]):
            involved = rest
    named = " and ".join(repr(str(term)) for term in involved[1:])
    cause = "some combinations of their levels have no sample" if ":" in named else "one determines the other"
    raise UserError(
        f"formula: {named} are confounded in these samples: {cause}, so their effects cannot be told apart. "
        "Remove a term, or write a grouping such as donor as a random intercept, (1 | donor)."
    )
