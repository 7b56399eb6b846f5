"""Each cell's covariates, library and depth, from a table or from the AnnData's obs."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.config.clone_inputs import CellOptions
from cytoshift.errors import Problems, UserError, examples
from cytoshift.io.clones.barcodes import match_cells
from cytoshift.io.clones.layouts import CELL_HEADERS
from cytoshift.io.clones.libraries import LIBRARY, LIBRARY_HEADERS, Libraries, could_be_libraries, find_libraries
from cytoshift.io.matrices.matrix import Matrix
from cytoshift.io.tables.covariates import describe_covariate, read_covariate
from cytoshift.io.tables.labels import sorted_labels
from cytoshift.io.tables.table import TEXT, ColumnChoice, Table


@dataclass
class CellCovariates:
    group: np.ndarray  # the combination of categorical covariates
    numeric: np.ndarray  # covariates x cells
    described: np.ndarray  # False for cells that the table lacks
    library: np.ndarray  # all zero where libraries are to be ignored
    depth: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    cell_type: pd.Categorical | None = None  # the `by` column, missing for cells that have none
    library_names: list[str] = field(default_factory=list)
    readings: list[str] = field(default_factory=list)  # for the user: how the libraries and each covariate were read

    def depths(self, totals: np.ndarray) -> np.ndarray:
        """Zero for the cells that are left out."""
        return (totals if self.depth is None else self.depth) * self.described


def cell_headers(options: CellOptions) -> list[str]:
    """Those that are read from a table of cells."""
    named = filter(None, [options.depth_column, options.by, options.library_column])
    return [options.cell_column, *CELL_HEADERS, *options.covariates, *named, *LIBRARY_HEADERS]


def obs_table(matrix: Matrix, only: ColumnChoice = None) -> Table | None:
    """The obs of all libraries, in the matrix's order."""
    tables = [library.obs(only) for library in matrix.libraries if library.obs]
    if len(tables) < len(matrix.libraries):
        return None
    frame = pd.concat([table.frame for table in tables]).fillna("").astype(TEXT)
    return replace(tables[0], frame=frame, source=f"{matrix.source} (obs)")


def read_cell_covariates(matrix: Matrix, table: Table | None, options: CellOptions) -> CellCovariates:
    _refuse_idle_keys(options)
    cells = matrix.shape[0]
    result = CellCovariates(np.zeros(cells, int), np.empty((0, cells)), np.ones(cells, bool), np.zeros(cells, int))
    sources = [] if table is None else [_in_matrix_order(table, matrix, options, result)]
    if obs := obs_table(matrix, cell_headers(options)):
        sources.append(obs.where(result.described))
    sources = [own.keeping(options.real_labels) for own in sources]

    libraries = _libraries(matrix, sources, options, result.described)
    if options.by_library:
        result.library, result.library_names = libraries.of_cell, libraries.names
    result.readings.append(_describe_libraries(libraries, result.described, options.by_library))

    problems, codes = Problems(), [np.zeros(result.described.sum(), int)]
    with problems.collect():
        if options.depth_column:
            result.depth = _for_all_cells(
                _depths(*_find(sources, "depth_column", options.depth_column)), result.described
            )
    with problems.collect():
        if options.by:
            holder, column = _find(sources, "by", options.by)
            result.cell_type = _cell_types(holder.labels(column, "cell type"), result.described)
    for name in options.covariates:
        with problems.collect():
            if name == LIBRARY and not any(own.find(name) for own in sources):
                codes.append(libraries.of_cell[result.described])
                continue
            holder, column = _find(sources, "covariates", name)
            categorical = name in options.categorical or _names_batches(holder, column)
            values = read_covariate(holder, column, categorical, "cell")
            result.readings.append(describe_covariate(name, values, "cells"))
            if isinstance(values, np.ndarray):
                result.numeric = np.vstack([result.numeric, _for_all_cells(values, result.described)])
            else:
                codes.append(values.codes)
    problems.raise_any()
    group = pd.DataFrame(np.column_stack(codes)).groupby(list(range(len(codes)))).ngroup().to_numpy()
    limits.enforce("covariate combinations", group.max() + 1, "covariates", "Is one of them an identifier?")
    result.group = _for_all_cells(group, result.described)
    return result


def _refuse_idle_keys(options: CellOptions) -> None:
    if unused := set(options.categorical) - set(options.covariates):
        raise UserError(f"categorical: {examples(sorted(unused))} is not among covariates. Add it there, or remove it.")
    if options.library_column and not options.by_library and LIBRARY not in options.covariates:
        raise UserError("library_column: it does nothing with by_library: false. Remove one of them.")


def _find(sources: list[Table], key: str, name: str) -> tuple[Table, str]:
    """The first table that has the column which `key` names, and its header there."""
    if not sources:
        raise UserError(f"{key}: nothing holds {name!r}. Give a table with a row per cell under cells.")
    holder = next((own for own in sources if own.find(name)), sources[0])
    return holder, holder.require(key, name)


def _libraries(matrix: Matrix, sources: list[Table], options: CellOptions, described: np.ndarray) -> Libraries:
    def labels_of_all_cells(holder: Table, column: str) -> pd.Series:
        row = np.where(described, np.cumsum(described) - 1, -1)
        return pd.Series(holder.labels(column, "library name").array.take(row, allow_fill=True, fill_value=""))

    if options.library_column:
        holder, column = _find(sources, "library_column", options.library_column)
        limits.enforce("covariate combinations", holder.frame[column].nunique(), "library_column", "Is it a barcode?")
        one = Libraries(np.zeros(len(described), int), ["1"], [])
        return one.split(labels_of_all_cells(holder, column), f"the column {column!r}")
    libraries = find_libraries(matrix)
    for name in [name for name in LIBRARY_HEADERS if any(own.find(name) for own in sources)]:
        holder, column = _find(sources, "library_column", name)
        if holder.frame[column].nunique() > 1 and could_be_libraries(holder.frame[column]):
            libraries = libraries.split(labels_of_all_cells(holder, column), f"the column {column!r}")
    return libraries


def _describe_libraries(libraries: Libraries, described: np.ndarray, used: bool) -> str:
    sizes = np.bincount(libraries.of_cell[described], minlength=len(libraries.names))
    listed = [f"{name} ({size:,} cells)" for name, size in zip(libraries.names, sizes, strict=True) if size]
    if len(listed) < 2:
        return "Found one library. If the cells come from several, name the column that says so in library_column."
    shown = ", ".join(listed[:20]) + (", ..." if len(listed) > 20 else "")
    use = "They become batches if they differ in expression." if used else "by_library is off, so they are pooled."
    return f"Found {len(listed):,} libraries, by {' and '.join(libraries.known_by)}: {shown}. {use}"


def _depths(holder: Table, column: str) -> np.ndarray:
    depth = holder.numbers(column, whole=True)[:, 0]
    holder.refuse(~(np.isfinite(depth) & (depth >= 0)), column, "but a depth is a number, not negative.")
    return depth


def _cell_types(labels: pd.Series, described: np.ndarray) -> pd.Categorical:
    names = pd.Index(sorted_labels(labels[labels != ""]), dtype=object)
    if names.empty:
        raise UserError(f"by: the column {labels.name!r} gives no cell a type. Name another column, or remove by.")
    limits.enforce("covariate combinations", len(names), "by", "Is it an identifier?")
    codes = np.full(len(described), -1)
    codes[described] = names.get_indexer(labels.astype(object))
    return pd.Categorical.from_codes(codes, names)


def _names_batches(table: Table, column: str) -> bool:
    """A few whole numbers are batches or clusters. Were they amounts, categories would still be right."""
    distinct = table.frame[column].drop_duplicates()
    return len(distinct) <= 50 and bool(distinct.str.fullmatch(r"\d+").all())


def _in_matrix_order(table: Table, matrix: Matrix, options: CellOptions, result: CellCovariates) -> Table:
    column = table.require("cell_column", options.cell_column, *CELL_HEADERS)
    for name in options.covariates:
        table.refuse_shared_columns(cell_column=column, covariates=table.find(name))
    cell, result.notes = match_cells(table, column, matrix)
    table.refuse(
        (cell >= 0) & pd.Index(cell).duplicated(keep=False),
        column,
        "on more than one row. Keep one row a cell.",
    )
    row = np.full(matrix.shape[0], -1)
    row[cell[cell >= 0]] = np.flatnonzero(cell >= 0)
    result.described = row >= 0
    if unknown := (cell < 0).sum():
        result.notes.append(f"{table.source}: {unknown:,} of its cells are not in the matrix, and were left out.")
    if missing := (row < 0).sum():
        result.notes.append(
            f"{table.source}: it lacks {missing:,} of the matrix's {len(row):,} cells, which were left out."
        )
    return replace(table, frame=table.frame.iloc[row[row >= 0]])


def _for_all_cells(values: np.ndarray, described: np.ndarray) -> np.ndarray:
    full = np.zeros(len(described), values.dtype)
    full[described] = values
    return full
