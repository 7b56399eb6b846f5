"""Counts from a table with a column for each cell type, or for each sample."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.errors import Problems, UserError, examples
from cytoshift.io.composition.counts import CellCounts, checked, enforce_samples, whole_numbers
from cytoshift.io.tables.table import ROW_NAMES, Table, folded

_TOTAL = re.compile(r"(grand_)?(total|sum|all)(_cells|_counts?)?|n_?cells")
_COVARIATE_LIKE = re.compile(
    r"(age|sex|bmi|batch|donor|patient|subject|individual|mouse|rep|replicate|time|timepoint|day|week|dose|"
    r"group|condition|treatment|lane|run|id|index)(_?id)?"
)


def repeated_columns(table: Table, samples: Table | None) -> list[str]:
    """Covariates that stand in both tables. A cell type that only shares a covariate's name has other values."""
    if samples is None:
        return []
    shared = ((name, table.find(name)) for name in samples.frame.columns)
    return [own for name, own in shared if own and set(table.frame[own]) == set(samples.frame[name])]


def from_wide(table: Table, name_column: str, not_counts: Sequence[str], row: str) -> CellCounts:
    enforce_samples(len(table.frame), table.source)
    excluded = {name_column, ROW_NAMES, *(table.find(name) for name in not_counts)}
    candidates = [column for column in table.frame.columns if column not in excluded]
    limits.enforce("samples", len(candidates), table.source, "Give counts of cells, not of genes.")
    problems = Problems()
    with problems.collect():
        table.unique(name_column, row)
    numeric = ~np.isnan(table.numbers(*candidates, whole=True)) if candidates else np.empty((1, 0))
    blank = table.frame[candidates].isin(["", "NA", "NaN", "-"]).to_numpy()
    columns = [name for name, used in zip(candidates, numeric.any(0) | blank.all(0), strict=True) if used]
    if not columns:
        raise UserError(f"{table.source}: no column holds counts. For a row per cell, give the file under cells.")
    if suspects := [name for name in columns if _COVARIATE_LIKE.fullmatch(folded(name))]:
        problems.add(
            f"{table.source}: column {examples(suspects)} holds numbers but is hardly a cell type. "
            "Use it in the formula, list it under ignore_columns, or rename it if it is one."
        )
    with problems.collect():
        values = whole_numbers(table, columns)
    problems.raise_any()

    counts = pd.DataFrame(values, pd.Index(table.frame[name_column], dtype=object), pd.Index(columns, object))
    words = [name for name in candidates if name not in columns]
    notes = [f"{table.source}: column {examples(words)} holds no numbers, so it is no cell type."] * bool(words)
    for axis in (1, 0):
        along = counts if axis else counts.T
        for name in [name for name in along.columns if _TOTAL.fullmatch(folded(name))]:
            if along[name].eq(along.drop(columns=name).sum(axis=1)).all():
                counts = counts.drop(name, axis=axis)
                notes.append(f"{table.source}: {name!r} is a total, and was left out.")
            elif folded(name) != "all":  # which is also a leukaemia
                raise UserError(f"{table.source}: {name!r} looks like a total but is not the sum. Remove or rename it.")
    beside = table.frame[[name_column, *(name for name in table.frame if name not in {name_column, *columns})]]
    covariates = Table(beside, table.source, table.unit, table.decimal_comma).where(
        beside[name_column].isin(counts.index)
    )
    result = CellCounts(counts, table.source, covariates, notes)
    return checked(result) if row == "sample" else result
