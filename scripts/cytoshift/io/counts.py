"""Counts of cells, as samples x cell types, from a wide table, a long one, or a row for each cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.config.composition import CompositionInputs
from cytoshift.errors import Problems, UserError, examples
from cytoshift.io.covariates import sorted_labels
from cytoshift.io.files import distinguishing_names
from cytoshift.io.read_table import read_table
from cytoshift.io.table import ROW_NAMES, TEXT, Table, folded, refuse_case_twins

_COUNT_HEADERS = ("count", "counts", "n", "freq", "n_cells")
_BARCODE_HEADERS = ("cell", "barcode", "cell_barcode", "cell_id", ROW_NAMES)
_TOTAL = re.compile(r"(grand_)?(total|sum|all)(_cells|_counts?)?|n_?cells")
_COVARIATE_LIKE = re.compile(
    r"(age|sex|bmi|batch|donor|patient|subject|individual|mouse|rep|replicate|time|timepoint|day|week|dose|"
    r"group|condition|treatment|lane|run|id|index)(_?id)?"
)


@dataclass
class CellCounts:
    counts: pd.DataFrame
    source: str
    covariates: Table | None = None  # those that stand beside the counts: a row for each sample, its name first
    notes: list[str] = field(default_factory=list)


def read_counts(inputs: CompositionInputs, covariates: Sequence[str], samples: Table | None) -> CellCounts:
    """`covariates` are the columns to look for beside the counts."""
    expected = [inputs.sample_column, inputs.cell_type_column, inputs.count_column, *covariates]
    if inputs.counts is None:
        return _from_cells(inputs, covariates, expected)
    table = read_table(inputs.counts, expected)
    if table.find(inputs.cell_type_column) and table.find(inputs.sample_column):
        return _from_long(table, inputs, covariates)
    first = table.frame.columns[0]
    named = set() if samples is None else set(samples.frame.iloc[:, 0])
    if table.find(inputs.cell_type_column) or (first == ROW_NAMES and named & set(table.frame.columns)):
        by_type = from_wide(table, table.find(inputs.cell_type_column) or first, [], "cell type")
        return _checked(CellCounts(by_type.counts.T, table.source, notes=by_type.notes))
    sample = table.require("sample_column", inputs.sample_column, ROW_NAMES)
    others = [*covariates, *inputs.ignore_columns, *([] if samples is None else samples.frame.columns)]
    return from_wide(table, sample, others, "sample")


def from_wide(table: Table, name_column: str, not_counts: Sequence[str], row: str) -> CellCounts:
    _enforce_samples(len(table.frame), table.source)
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
        values = _whole_numbers(table, columns)
    problems.raise_any()

    counts = pd.DataFrame(values, pd.Index(table.frame[name_column], dtype=object), pd.Index(columns, object))
    notes = []
    for axis in (1, 0):
        along = counts if axis else counts.T
        for name in [name for name in along.columns if _TOTAL.fullmatch(folded(name))]:
            if not along[name].eq(along.drop(columns=name).sum(axis=1)).all():
                raise UserError(f"{table.source}: {name!r} looks like a total but is not the sum. Remove or rename it.")
            counts = counts.drop(name, axis=axis)
            notes.append(f"{table.source}: {name!r} is a total, and was left out.")
    beside = table.frame[[name_column, *(name for name in table.frame if name not in {name_column, *columns})]]
    covariates = Table(beside, table.source, table.unit, table.decimal_comma).where(
        beside[name_column].isin(counts.index)
    )
    result = CellCounts(counts, table.source, covariates, notes)
    return _checked(result) if row == "sample" else result


def _whole_numbers(table: Table, columns: list[str]) -> np.ndarray:
    values = table.numbers(*columns, whole=True)
    problems = Problems()
    finite = np.where(np.isfinite(values), values, 0)
    fractional = np.abs(finite - np.round(finite)) > 1e-6
    percent = table.frame[columns].apply(lambda column: column.str.endswith("%")).to_numpy(bool)
    if (shares := fractional | percent).any():
        first = int(shares.any(0).argmax())
        table.refuse(
            shares[:, first],
            columns[first],
            "but counts of cells are whole numbers. These look like proportions, percentages or normalised "
            "values. Give the counts, as the model needs to know how many cells were seen.",
        )
    for column, own in zip(columns, values.T, strict=True):
        with problems.collect():
            table.refuse(~np.isfinite(own), column, "where a count is missing or is no number. Write 0 for none.")
            table.refuse(own < 0, column, "but a count cannot be negative. Correct it.")
            table.refuse(own > 1e9, column, "which is too large for a count of cells. Correct it.")
    problems.raise_any()
    return np.round(values).astype(np.int64)


def _from_long(table: Table, inputs: CompositionInputs, covariates: Sequence[str]) -> CellCounts:
    sample = table.require("sample_column", inputs.sample_column)
    cell_type = table.require("cell_type_column", inputs.cell_type_column)
    count = table.require(
        "count_column (or, for a row per cell, give it under cells)", inputs.count_column, *_COUNT_HEADERS
    )
    table.filled(cell_type, "cell type")
    values = _whole_numbers(table, [count])[:, 0]
    # Rows may share a sample and a type only when another label, such as a finer type, tells them apart.
    words = [name for name in table.frame if name and table.frame[name].str.contains("[A-DF-Za-df-z]").any()]
    repeated = table.frame.duplicated(list({sample, cell_type, *words} - {count}), keep=False).to_numpy()
    table.refuse(repeated, cell_type, "more than once for one sample. Remove the duplicate rows, or add them up.")
    return _tabulate([(table, sample, cell_type, values)], covariates, [])


def _from_cells(inputs: CompositionInputs, covariates: Sequence[str], expected: list[str]) -> CellCounts:
    paths = inputs.cells or []
    if len(set(paths)) < len(paths):
        raise UserError(f"composition.cells: a file is listed twice among {examples(paths)}. List each once.")
    parts, notes, problems = [], [], Problems()
    for path, own_name in zip(paths, distinguishing_names(paths), strict=True):
        with problems.collect():
            table = read_cell_table(path, [*expected, *_BARCODE_HEADERS])
            cell_type = table.require("cell_type_column", inputs.cell_type_column)
            if len(paths) > 1 and not table.find(inputs.sample_column):
                table.frame[inputs.sample_column] = pd.Series(own_name, table.frame.index, TEXT)
            sample = table.require("sample_column", inputs.sample_column)
            _enforce_samples(table.frame[sample].nunique(), f"{path}, column {sample!r}")
            barcode = table.find(*_BARCODE_HEADERS)
            if barcode is not None and barcode not in (sample, cell_type):
                repeated = table.frame.duplicated([sample, barcode]).to_numpy()
                table.refuse(repeated, barcode, "more than once in one sample. Remove the duplicate cells.")
            unlabelled = ((table.frame[cell_type] == "") | (table.frame[sample] == "")).to_numpy(bool)
            if unlabelled.all():
                raise UserError(f"{path}: no cell has both {sample!r} and {cell_type!r}. Check these two columns.")
            if unlabelled.any():
                notes.append(f"{path}: {unlabelled.sum():,} cells without a sample or a cell type were dropped.")
            parts.append((table.where(~unlabelled), sample, cell_type, np.ones(int((~unlabelled).sum()), int)))
    problems.raise_any()
    return _tabulate(parts, covariates, notes)


def read_cell_table(path: Path, wanted: Sequence[str]) -> Table:
    if path.suffix.lower() != ".h5ad":
        return read_table(path, wanted)
    from cytoshift.io.h5ad import read_obs  # anndata is slow to import

    return read_obs(path)


def _tabulate(
    parts: list[tuple[Table, str, str, np.ndarray]], covariates: Sequence[str], notes: list[str]
) -> CellCounts:
    source = parts[0][0].source + f" and {len(parts) - 1} more" * (len(parts) > 1)
    sums, beside = [], []
    for table, sample, cell_type, values in parts:
        keys = [table.filled(sample, "sample"), table.frame[cell_type]]
        sums.append(pd.Series(values, table.frame.index).groupby(keys).sum().rename_axis(["sample", "type"]))
        found = {name: header for name in covariates if (header := table.find(name)) is not None}
        own = pd.DataFrame({ROW_NAMES: keys[0]} | {name: table.frame[header] for name, header in found.items()})
        beside.append(own.drop_duplicates())
    total = pd.concat(sums).groupby(level=[0, 1]).sum()
    samples, types = (total.index.unique(level) for level in (0, 1))
    _enforce_size(len(samples), len(types), source)
    counts = total.unstack(fill_value=0).loc[sorted_labels(samples), sorted_labels(types)]
    counts.index, counts.columns = counts.index.astype(object), counts.columns.astype(object)

    joined = pd.concat(beside).fillna("").drop_duplicates()
    table = Table(joined, source, parts[0][0].unit, parts[0][0].decimal_comma)
    problems = Problems()
    for name in joined.columns[1:]:
        distinct = joined[[ROW_NAMES, name]].drop_duplicates()
        varying = distinct[distinct[ROW_NAMES].duplicated(keep=False).to_numpy()]
        if len(varying):
            first = varying[(varying[ROW_NAMES] == varying[ROW_NAMES].iloc[0]).to_numpy(bool)]
            problems.add(
                f"{table.place(first.index, name)}: it varies within sample {first[ROW_NAMES].iloc[0]!r} "
                f"({examples(first[name])}). A covariate has one value for each sample: correct it, or make "
                "sample_column finer."
            )
    problems.raise_any()
    return _checked(CellCounts(counts, source, table, notes))


def _enforce_samples(count: int, source: str) -> None:
    limits.enforce("samples", count, source, "Does sample_column name cell barcodes instead of samples?")


def _enforce_size(samples: int, types: int, source: str) -> None:
    _enforce_samples(samples, source)
    limits.enforce("cell types", types, source, "Does cell_type_column name cell barcodes or a score?")
    limits.enforce("sample and cell type combinations", samples * types, source, "Use coarser cell types.")


def _checked(read: CellCounts) -> CellCounts:
    counts = read.counts.rename_axis(index=None, columns=None)
    _enforce_size(len(counts), len(counts.columns), read.source)
    refuse_case_twins(counts.columns, read.source, "cell types")
    totals = counts.sum(axis=1)
    if len(counts) > 2 and totals.max() <= 1:
        raise UserError(f"{read.source}: no sample has more than one cell. Does sample_column name cell barcodes?")
    if len(counts) > 2 and totals.between(100 - counts.shape[1] // 3, 100 + counts.shape[1] // 3).all():
        raise UserError(f"{read.source}: every sample adds up to 100, so these are percentages. Give counts of cells.")
    read.counts = counts
    return read
