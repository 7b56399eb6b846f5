"""Counts of cells as samples x cell types, and the checks on their values and size."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.errors import Problems
from cytoshift.io.tables.table import Table


@dataclass(frozen=True)
class CellCounts:
    counts: pd.DataFrame
    source: str
    covariates: Table | None = None  # those that stand beside the counts: a row for each sample, its name first
    notes: list[str] = field(default_factory=list)
    ancestors: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of each cell type, from coarse to fine
    short_names: dict[str, str] = field(default_factory=dict)  # for the cell types that are paths of gates
    deselected: tuple[str, ...] = ()  # samples of which subset and exclude left no row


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


def missing_note(source: str, cells: int, labels: list[str]) -> str:
    note = f"{source}: {cells:,} cells without a sample or a cell type were dropped."
    if words := [label for label in dict.fromkeys(labels) if label]:
        note += f" If {' or '.join(words)} is a real label, set real_labels: {words}."
    return note
