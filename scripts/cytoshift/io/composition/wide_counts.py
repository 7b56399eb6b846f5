"""Counts from a table with a column for each cell type, or for each sample."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.errors import Problems, UserError, examples
from cytoshift.io.composition.counts import CellCounts, enforce_samples, enforce_size, missing_note, whole_numbers
from cytoshift.io.composition.gates import other_statistics
from cytoshift.io.composition.sample_names import name_samples
from cytoshift.io.composition.wholes import find_summaries
from cytoshift.io.tables.labels import is_missing, refuse_near_twins
from cytoshift.io.tables.table import ROW_NAMES, Table, folded

_COVARIATE_LIKE = re.compile(
    r"(age|sex|bmi|batch|donor|patient|subject|individual|mouse|rep|replicate|time|timepoint|day|week|dose|"
    r"group|condition|treatment|lane|run|id|index)(_?id)?"
)


def repeated_columns(table: Table, samples: Table | None) -> list[str]:
    """Covariates that stand in both tables. A cell type that only shares a covariate's name has other values."""
    if samples is None:
        return []
    shared = ((name, table.find(name)) for name in samples.frame.columns)
    return [own for name, own in shared if own and set(table.frame[own]) <= {"", *samples.frame[name]}]


def from_wide(table: Table, name_columns: Sequence[str], not_counts: Sequence[str], row: str) -> CellCounts:
    """`row` says what a row stands for: a sample or a cell type. The counts come back as samples x cell types."""
    enforce_samples(len(table.frame), table.source)
    columns, notes = _count_columns(table, [*name_columns, *not_counts])
    table, columns, summaries = _without_summaries(table, name_columns[0], columns)
    if summaries:
        notes.append(f"{table.source}: {examples(summaries, 8)} only sum up the samples, and were left out.")

    problems = Problems()
    with problems.collect():
        for header in name_columns:
            table.filled(header, row)
        names = name_samples(table, name_columns) if row == "sample" else table.labels(name_columns[0], row)
        named = (names != "").to_numpy(bool)
        replace(table, frame=names[named].to_frame(name_columns[0])).unique(name_columns[0], row)
    with problems.collect():
        refuse_near_twins(columns, table.source, "columns", table.real_labels)
    if suspects := [name for name in columns if _COVARIATE_LIKE.fullmatch(folded(name))]:
        problems.add(
            f"{table.source}: column {examples(suspects)} holds numbers but is hardly a cell type. "
            "Use it in the formula, list it under ignore_columns, or rename it if it is one."
        )
    with problems.collect():
        values = whole_numbers(table, columns)
    problems.raise_any()

    counts = pd.DataFrame(values, pd.Index(names.to_numpy(object)), pd.Index(columns, object))
    beside = pd.concat(
        [names.rename(ROW_NAMES), table.frame.drop(columns=[ROW_NAMES, *columns], errors="ignore")], axis=1
    )
    read = CellCounts(counts, table.source, replace(table, frame=beside), notes)
    if row != "sample":
        read = replace(read, counts=counts.T, covariates=None)
    enforce_size(len(read.counts), len(read.counts.columns), table.source)
    return read


def without_unlabelled(read: CellCounts, real_labels: Sequence[str]) -> CellCounts:
    """Drops the row and the column in which R's table() or a pivot counts the cells that lack a label."""
    counts = read.counts
    no_sample, no_type = is_missing(counts.index, real_labels), is_missing(counts.columns, real_labels)
    if not (no_sample.any() or no_type.any()):
        return read
    kept = counts.loc[~no_sample, ~no_type]
    lost = counts.to_numpy().sum() - kept.to_numpy().sum()
    note = missing_note(read.source, lost, [*counts.index[no_sample], *counts.columns[no_type]])
    return replace(read, counts=kept, notes=[*read.notes, note])


def _count_columns(table: Table, not_counts: Sequence[str]) -> tuple[list[str], list[str]]:
    """The columns that hold counts, and notes on the others."""
    excluded = {ROW_NAMES, *(table.find(name) for name in not_counts)}
    candidates = [column for column in table.frame.columns if column not in excluded]
    limits.enforce("samples", len(candidates), table.source, "Give counts of cells, not of genes.")
    notes = []
    if statistics := other_statistics(candidates):
        candidates = [name for name in candidates if name not in statistics]
        notes.append(f"{table.source}: {len(statistics)} columns hold no counts, such as {examples(statistics, 2)}.")
    numeric = ~np.isnan(table.numbers(*candidates, whole=True)) if candidates else np.empty((1, 0))
    blank = table.frame[candidates].isin(["", "NA", "NaN", "-"]).to_numpy()
    columns = [name for name, used in zip(candidates, numeric.any(0) | blank.all(0), strict=True) if used]
    if not columns:
        raise UserError(f"{table.source}: no column holds counts. For a row per cell, give the file under cells.")
    if words := [name for name in candidates if name not in columns]:
        notes.append(f"{table.source}: column {examples(words)} holds no numbers, so it is no cell type.")
    return columns, notes


def _without_summaries(table: Table, name_column: str, columns: list[str]) -> tuple[Table, list[str], list[str]]:
    """The rows and the columns that are no statistic of others, and the names of those that are."""
    values, names = table.numbers(*columns, whole=True), pd.Index(table.frame[name_column], dtype=object)
    in_row = find_summaries(values, names, table.source)
    headers = pd.Index(columns, dtype=object)
    in_column = find_summaries(values[~in_row].T, headers, table.source)
    table = replace(table, frame=table.frame[~in_row].drop(columns=headers[in_column]))
    return table, list(headers[~in_column]), [*names[in_row], *headers[in_column]]
