"""Counts from a row for each sample and cell type, or for each cell."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cytoshift.config.composition_inputs import CompositionInputs
from cytoshift.errors import Problems, UserError, examples
from cytoshift.io.composition.counts import CellCounts, checked, enforce_samples, enforce_size, whole_numbers
from cytoshift.io.files import distinguishing_names
from cytoshift.io.tables.covariates import sorted_labels
from cytoshift.io.tables.read_table import read_cell_table
from cytoshift.io.tables.table import ROW_NAMES, TEXT, Table

_COUNT_HEADERS = ("count", "counts", "n", "freq", "n_cells")
_BARCODE_HEADERS = ("cell", "barcode", "cell_barcode", "cell_id", ROW_NAMES)


def from_long(table: Table, inputs: CompositionInputs, covariates: Sequence[str]) -> CellCounts:
    sample = table.require("sample_column", inputs.sample_column)
    cell_type = table.require("cell_type_column", inputs.cell_type_column)
    count = table.require(
        "count_column (or, for a row per cell, give it under cells)", inputs.count_column, *_COUNT_HEADERS
    )
    table.filled(cell_type, "cell type")
    values = whole_numbers(table, [count])[:, 0]
    # Rows may share a sample and a type only when another label, such as a finer type, tells them apart.
    words = [name for name in table.frame if name and table.frame[name].str.contains("[A-DF-Za-df-z]").any()]
    repeated = table.frame.duplicated(list({sample, cell_type, *words} - {count}), keep=False).to_numpy()
    table.refuse(repeated, cell_type, "more than once for one sample. Remove the duplicate rows, or add them up.")
    return checked(_tabulate([(table, sample, cell_type, values)], covariates, []))


def from_cells(inputs: CompositionInputs, covariates: Sequence[str], expected: list[str]) -> CellCounts:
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
            enforce_samples(table.frame[sample].nunique(), f"{path}, column {sample!r}")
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
    read = _tabulate(parts, covariates, notes)
    if "NA" in read.counts:
        notes.append(f"{read.source}: cells labelled 'NA' count as a cell type. Leave the label empty to drop them.")
    return checked(read, counted_here=True)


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
    enforce_size(len(samples), len(types), source)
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
    return CellCounts(counts, source, table, notes)
