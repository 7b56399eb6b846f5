"""Counts of cells as samples x cell types, and the checks that every form of them passes."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.errors import Problems, UserError
from cytoshift.io.tables.table import Table, refuse_case_twins


@dataclass
class CellCounts:
    counts: pd.DataFrame
    source: str
    covariates: Table | None = None  # those that stand beside the counts: a row for each sample, its name first
    notes: list[str] = field(default_factory=list)


def whole_numbers(table: Table, columns: list[str]) -> np.ndarray:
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


def enforce_samples(count: int, source: str) -> None:
    limits.enforce("samples", count, source, "Does sample_column name cell barcodes instead of samples?")


def enforce_size(samples: int, types: int, source: str) -> None:
    enforce_samples(samples, source)
    limits.enforce("cell types", types, source, "Does cell_type_column name cell barcodes or a score?")
    limits.enforce("sample and cell type combinations", samples * types, source, "Use coarser cell types.")


def checked(read: CellCounts, counted_here: bool = False) -> CellCounts:
    counts = read.counts.rename_axis(index=None, columns=None)
    enforce_size(len(counts), len(counts.columns), read.source)
    refuse_case_twins(counts.columns, read.source, "cell types")
    totals = counts.sum(axis=1)
    if len(counts) > 2 and totals.max() <= 1:
        raise UserError(f"{read.source}: no sample has more than one cell. Does sample_column name cell barcodes?")
    rounding = counts.shape[1] // 3
    if len(counts) > 2 and not counted_here and totals.between(100 - rounding, 100 + rounding).all():
        raise UserError(
            f"{read.source}: every sample adds up to 100, so these look like percentages. Give counts of cells or, "
            "if that is what they are, a row for each cell."
        )
    read.counts = counts
    return read
