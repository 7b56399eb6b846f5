"""Each cell's covariates and depth, from a table or from the AnnData's obs."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.config.clone_inputs import CellOptions
from cytoshift.errors import Problems, UserError, examples
from cytoshift.io.clones.barcodes import LIBRARY, libraries_of_cells, match_cells
from cytoshift.io.matrices.matrix import Matrix
from cytoshift.io.tables.covariates import read_covariate
from cytoshift.io.tables.labels import sorted_labels
from cytoshift.io.tables.table import ROW_NAMES, TEXT, Table

CELL_HEADERS = ("cell", "cell_barcode", "barcode", "cell_id", ROW_NAMES)


@dataclass
class CellCovariates:
    group: np.ndarray  # the combination of categorical covariates
    numeric: np.ndarray  # covariates x cells
    described: np.ndarray  # False for cells that the table lacks
    library: np.ndarray  # all zero where libraries are to be ignored
    depth: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    cell_type: pd.Categorical | None = None  # the `by` column, missing for cells that have none

    def depths(self, totals: np.ndarray) -> np.ndarray:
        """Zero for the cells that are left out."""
        return (totals if self.depth is None else self.depth) * self.described


def obs_table(matrix: Matrix) -> Table | None:
    """The obs of all libraries, in the matrix's order."""
    tables = [library.obs() for library in matrix.libraries if library.obs]
    if len(tables) < len(matrix.libraries):
        return None
    frame = pd.concat([table.frame for table in tables]).fillna("").astype(TEXT)
    return replace(tables[0], frame=frame, source=f"{matrix.source} (obs)")


def read_cell_covariates(matrix: Matrix, table: Table | None, options: CellOptions) -> CellCovariates:
    cells = matrix.shape[0]
    library = libraries_of_cells(matrix)
    result = CellCovariates(
        np.zeros(cells, int), np.empty((0, cells)), np.ones(cells, bool), library * options.by_library
    )
    wanted = [*options.covariates, *filter(None, [options.depth_column, options.by])]
    if unused := set(options.categorical) - set(options.covariates):
        raise UserError(f"categorical: {examples(sorted(unused))} is not among covariates. Add it there, or remove it.")
    if table is None and not wanted:
        return result
    if table is not None:
        table = _in_matrix_order(table, matrix, options, result)
    sources = (
        [table]
        if table is not None and all(map(table.find, wanted))
        else [table, _described(obs_table(matrix), result)]
    )
    sources = [own for own in sources if own is not None]

    problems, codes = Problems(), [np.zeros(result.described.sum(), int)]
    for name in wanted:
        with problems.collect():
            holder = next((own for own in sources if own.find(name)), None)
            if holder is None and name == LIBRARY:
                codes.append(library[result.described])
                continue
            if holder is None:
                raise (
                    sources[0].lacks("covariates, depth_column or by", name)
                    if sources
                    else UserError(f"covariates: nothing holds {name!r}. Give a table with a row per cell under cells.")
                )
            column = holder.require("covariates", name)
            if name == options.depth_column:
                depth = holder.numbers(column, whole=True)[:, 0]
                holder.refuse(~(np.isfinite(depth) & (depth >= 0)), column, "but a depth is a number, not negative.")
                result.depth = _for_all_cells(depth, result.described)
            if name == options.by:
                result.cell_type = _cell_types(
                    holder.keeping(options.real_labels).labels(column, "cell type"), result.described
                )
            if name in options.covariates:
                values = read_covariate(
                    holder, column, name in options.categorical or _names_batches(holder, column), "cell"
                )
                if isinstance(values, np.ndarray):
                    result.numeric = np.vstack([result.numeric, _for_all_cells(values, result.described)])
                else:
                    codes.append(values.codes)
    problems.raise_any()
    group = pd.DataFrame(np.column_stack(codes)).groupby(list(range(len(codes)))).ngroup().to_numpy()
    limits.enforce("covariate combinations", group.max() + 1, "covariates", "Is one of them an identifier?")
    result.group = _for_all_cells(group, result.described)
    return result


def _cell_types(labels: pd.Series, described: np.ndarray) -> pd.Categorical:
    names = pd.Index(sorted_labels(labels[labels != ""]), dtype=object)
    limits.enforce("covariate combinations", len(names), "by", "Is it an identifier?")
    codes = np.full(len(described), -1)
    codes[described] = names.get_indexer(labels.astype(object))
    return pd.Categorical.from_codes(codes, names)


def _names_batches(table: Table, column: str) -> bool:
    """A few whole numbers are batches or clusters. Were they amounts, categories would still be right."""
    distinct = table.frame[column].drop_duplicates()
    return len(distinct) <= 50 and bool(distinct.str.fullmatch(r"\d+").all())


def _described(table: Table | None, result: CellCovariates) -> Table | None:
    return None if table is None else table.where(result.described)


def _in_matrix_order(table: Table, matrix: Matrix, options: CellOptions, result: CellCovariates) -> Table:
    column = table.require("cell_column", options.cell_column, *CELL_HEADERS)
    cell, result.notes = match_cells(table, column, matrix)
    table.refuse(
        (cell >= 0) & pd.Index(cell).duplicated(keep=False),
        column,
        "on more than one row. Keep one row a cell.",
    )
    row = np.full(matrix.shape[0], -1)
    row[cell[cell >= 0]] = np.flatnonzero(cell >= 0)
    result.described = row >= 0
    if missing := (row < 0).sum():
        result.notes.append(
            f"{table.source}: it lacks {missing:,} of the matrix's {len(row):,} cells, which were left out."
        )
    return replace(table, frame=table.frame.iloc[row[row >= 0]])


def _for_all_cells(values: np.ndarray, described: np.ndarray) -> np.ndarray:
    full = np.zeros(len(described), values.dtype)
    full[described] = values
    return full
