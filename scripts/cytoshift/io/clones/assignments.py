"""Which cells belong to which clone."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.config.clone_inputs import PairOptions
from cytoshift.errors import UserError, examples, suggestion
from cytoshift.io.clones.barcodes import match_cells
from cytoshift.io.clones.cell_covariates import CELL_HEADERS, obs_table
from cytoshift.io.matrices.matrix import Matrix
from cytoshift.io.tables.labels import sorted_labels
from cytoshift.io.tables.table import TEXT, Table, folded

JOINED_CELLS = ("cellBCs", "cells")
GUIDE_CALLS = "feature_call"  # Cell Ranger's protospacer_calls_per_cell.csv


@dataclass(frozen=True)
class Assignments:
    names: pd.Index
    clone: np.ndarray  # a row for each cell of each clone
    cell: np.ndarray
    source: str
    notes: list[str]
    header: str = "clone"  # of the column that names them, which tells guides from clones

    def controls(self, patterns: list[str]) -> np.ndarray:
        """Which clones the `controls` key names."""
        chosen = np.zeros(len(self.names), bool)
        for pattern in patterns:
            matching = self.names.str.fullmatch(".*".join(map(re.escape, pattern.split("*"))))
            if not matching.any():
                raise UserError(
                    f"controls: no clone of {self.source} is called {pattern!r}.{suggestion(pattern, self.names)} "
                    f"Its clones are {examples(self.names)}."
                )
            chosen |= matching
        return chosen


def read_assignments(matrix: Matrix, table: Table | None, cell_column: str, options: PairOptions) -> Assignments:
    if table is None:
        table = obs_table(matrix)
        if table is None:
            raise UserError(
                "clones.assignments: give a table of cell and clone, as the matrix has no obs to take them from."
            )
        clone_column = table.require("clone_column", options.clone_column)
        return _numbered(table.frame[clone_column], np.arange(matrix.shape[0]), table.source, [])

    clone_column = table.require("clone_column", options.clone_column, GUIDE_CALLS)
    column = table.require("cell_column", cell_column, *CELL_HEADERS[:-1], *JOINED_CELLS, CELL_HEADERS[-1])
    if folded(clone_column) == GUIDE_CALLS:
        table = _explode(table.where(table.frame[clone_column] != "None"), clone_column, r"\|")
    if table.frame[column].str.contains("[,;|]").any():
        table = _explode(table, column, "[,;|]")
    table = table.where(table.frame[column] != "")
    cell, notes = match_cells(table, column, matrix)
    if lost := table.frame[column][cell < 0].nunique():
        example = examples(table.frame[column][cell < 0].unique(), 2)
        notes.append(f"{table.source}: {lost:,} barcodes are not in the matrix and were dropped, such as {example}.")
    return _numbered(table.frame[clone_column], cell, table.source, notes)


def _explode(table: Table, column: str, separator: str) -> Table:
    frame = table.frame.assign(**{column: table.frame[column].astype(object).str.split(separator, regex=True)}).explode(
        column
    )
    return replace(table, frame=frame.assign(**{column: frame[column].astype(TEXT).str.strip()}))


def _numbered(clones: pd.Series, cell: np.ndarray, source: str, notes: list[str]) -> Assignments:
    labelled = (clones != "").to_numpy(bool)
    if not labelled.any():
        raise UserError(f"{source}: no cell has a clone. Check clone_column.")
    if not labelled.all():
        notes.append(f"{source}: {(~labelled).sum():,} rows name no clone. Those cells count among the other cells.")
    limits.enforce("clones", clones.nunique(), source, "Does clone_column name cell barcodes?")
    names = sorted_labels(clones[labelled])
    kept = labelled & (cell >= 0)
    clone = pd.Index(names, dtype=clones.dtype).get_indexer(clones[kept])
    return Assignments(pd.Index(names, dtype=object), clone, cell[kept], source, notes, str(clones.name))
