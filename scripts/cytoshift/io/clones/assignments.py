"""Which cells belong to which clone."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.config.clone_inputs import CloneLabelOptions
from cytoshift.errors import Problems, UserError, examples, suggestion
from cytoshift.io.clones.barcodes import match_cells
from cytoshift.io.clones.cell_covariates import obs_table
from cytoshift.io.clones.clone_labels import RECEPTOR_HEADERS, read_clone_labels
from cytoshift.io.clones.layouts import (
    CELL,
    CELL_HEADERS,
    JOINED_CELLS,
    USUAL_CLONE_HEADERS,
    indicator_entries,
    long_form,
)
from cytoshift.io.clones.libraries import LIBRARY, LIBRARY_HEADERS, Cells, find_libraries
from cytoshift.io.files import name_of_several
from cytoshift.io.matrices.matrix import Matrix
from cytoshift.io.tables.covariates import names_individuals
from cytoshift.io.tables.labels import is_missing, sorted_labels
from cytoshift.io.tables.table import TEXT, Table, is_chosen

_PLACE = "\tcell"  # a column with each row's index into the cells, which no header can be called


@dataclass(frozen=True)
class Assignments:
    names: pd.Index
    clone: np.ndarray  # a row for each cell of each clone
    cell: np.ndarray
    source: str
    notes: list[str]
    header: str = "clone"  # of the column that names them, which tells guides from clones

    def describe(self) -> str:
        """The largest clones by name, among which a label that is no clone stands out."""
        sizes = np.bincount(self.clone, minlength=len(self.names))
        largest = [f"{self.names[own]} ({sizes[own]:,})" for own in np.argsort(-sizes, kind="stable")[:8]]
        return (
            f"By {self.header!r}, {np.count_nonzero(np.bincount(self.cell)):,} cells are in {len(sizes):,} groups of "
            f"median size {np.median(sizes):,.0f}. The largest are {', '.join(largest)}."
        )

    def controls(self, patterns: list[str]) -> np.ndarray:
        """Which clones the `controls` key names."""
        chosen = np.zeros(len(self.names), bool)
        for pattern in patterns:
            matching = self.names.str.fullmatch(".*".join(map(re.escape, pattern.split("*"))))
            if not matching.any():
                advice = f"Its clones are {examples(self.names)}."
                if is_missing(pd.Index([pattern]))[0]:
                    advice = f"That label means no clone, unless you set real_labels: {[pattern]}."
                raise UserError(
                    f"controls: no clone of {self.source} is called {pattern!r}.{suggestion(pattern, self.names)} "
                    + advice
                )
            chosen |= matching
        return chosen


def assignment_headers(cell_column: str, options: CloneLabelOptions) -> list[str]:
    """Those to expect in a table of assignments."""
    return [cell_column, options.clone_column, *CELL_HEADERS, *JOINED_CELLS, *USUAL_CLONE_HEADERS]


def read_assignments(
    cells: Cells, tables: Table | Mapping[str, Table] | None, cell_column: str, options: CloneLabelOptions
) -> Assignments:
    """From one table, from one for each library, or from the matrix's own obs or obsm."""
    if tables is None:
        return _from_matrix(cells, options)
    if not isinstance(tables, Table) and (unknown := [name for name in tables if name not in cells.names]):
        raise UserError(
            f"assignments: {examples(unknown)} is none of the libraries of {cells.source}, which are "
            f"{examples(cells.names, 20)}. Use the same names for both."
        )
    parts, notes, problems = [], [], Problems()
    for library, given in ({"": tables} if isinstance(tables, Table) else tables).items():
        with problems.collect():
            table, header = long_form(given, cells, cell_column, options)
            if library:
                table.frame[LIBRARY] = pd.Series(library, table.frame.index, TEXT)
            table, own_notes = _with_places(table, cells)
            parts.append((table, header))
            notes += own_notes
    problems.raise_any()
    if not isinstance(tables, Table) and (lacking := [name for name in cells.names if name not in tables]):
        notes.append(f"assignments: there is no file for {examples(lacking)}, so those cells are in no clone.")

    first, header = parts[0]
    frame = pd.concat([own.frame.rename(columns={name: header}) for own, name in parts])
    text = frame.columns.drop(_PLACE)
    frame[text] = frame[text].fillna("").astype(TEXT)
    table = replace(first, frame=frame, source=name_of_several([own.source for own, _ in parts]))
    return _from_labels(table, header, _libraries_of_rows(table, cells), options, notes)


def assignments_in_column(table: Table, options: CloneLabelOptions, library: pd.Series | None = None) -> Assignments:
    """From a table with a row for each cell, in the cells' order. `library` is each row's."""
    header = table.require("clone_column", options.clone_column, *options.usual("clone_column", USUAL_CLONE_HEADERS))
    kept = dict.fromkeys([header, *filter(None, map(table.find, RECEPTOR_HEADERS))])
    frame = table.frame[list(kept)].assign(**{_PLACE: np.arange(len(table.frame))})
    return _from_labels(replace(table, frame=frame), header, library, options, [])


def _from_matrix(cells: Cells, options: CloneLabelOptions) -> Assignments:
    wanted = [options.clone_column, *USUAL_CLONE_HEADERS, *RECEPTOR_HEADERS, *LIBRARY_HEADERS, "sample"]

    def is_wanted(header: str) -> bool:
        return is_chosen(header, wanted) or names_individuals(header)

    obs = obs_table(cells, is_wanted) if isinstance(cells, Matrix) else None
    if obs is None or not isinstance(cells, Matrix):
        raise UserError(
            "clones.assignments: give a table of cell and clone, as the matrix has no obs to take them from. Or give "
            "raw UMI counts as guide_counts or barcodes, to have them called."
        )
    if obs.find(options.clone_column) is None and (found := _from_obsm(cells, options.clone_column)):
        return found
    libraries = find_libraries(cells)
    if header := obs.find(*LIBRARY_HEADERS, "sample", *filter(names_individuals, obs.frame.columns)):
        libraries = libraries.split(obs.frame[header], header)
    return assignments_in_column(obs, options, pd.Series(pd.array(libraries.names, TEXT)[libraries.of_cell]))


def _from_obsm(matrix: Matrix, name: str) -> Assignments | None:
    cell, clone = [], []
    for place, library in enumerate(matrix.libraries):
        held = library.obsm(name) if library.obsm else None
        if held is None:
            return None
        rows, names = indicator_entries(held, f"{library.source} (obsm {name!r})")
        if len(matrix.libraries) > 1 and not isinstance(held, pd.DataFrame):
            names = matrix.names[place] + "_" + names  # a column's number means nothing in another file
        cell.append(rows + np.searchsorted(matrix.library, place))
        clone.append(names)
    return _numbered(pd.concat(clone).rename(name), np.concatenate(cell), f"{matrix.source} (obsm {name!r})", [])


def _with_places(table: Table, cells: Cells) -> tuple[Table, list[str]]:
    named = (table.frame[CELL] != "").to_numpy(bool)
    table = table.where(named)
    place, notes = match_cells(table, CELL, cells)
    if not named.all():
        notes.append(f"{table.source}: {(~named).sum():,} rows name no cell, and were dropped.")
    if len(lost := table.frame[CELL][place < 0].unique()):
        notes.append(
            f"{table.source}: {len(lost):,} barcodes are not in {cells.source} and were dropped, such as "
            f"{examples(lost, 2)}."
        )
    return replace(table, frame=table.frame.assign(**{_PLACE: place})), notes


def _libraries_of_rows(table: Table, cells: Cells) -> pd.Series:
    if LIBRARY in table.frame:
        return table.frame[LIBRARY]
    libraries, place = find_libraries(cells), table.frame[_PLACE].to_numpy()
    return pd.Series(pd.array([*libraries.names, ""], TEXT)[np.where(place < 0, -1, libraries.of_cell[place])])


def _from_labels(
    table: Table, header: str, library: pd.Series | None, options: CloneLabelOptions, notes: list[str]
) -> Assignments:
    read, label_notes = read_clone_labels(table, header, options, library)
    notes = notes + label_notes
    if unassigned := (read.frame[header] == "").sum():
        notes.append(f"{table.source}: {unassigned:,} rows name no clone. Those cells count among the other cells.")
    return _numbered(read.frame[header], read.frame[_PLACE].to_numpy(), table.source, notes)


def _numbered(clones: pd.Series, cell: np.ndarray, source: str, notes: list[str]) -> Assignments:
    labelled = (clones != "").to_numpy(bool)
    if not labelled.any():
        raise UserError(f"{source}: no cell has a clone. Check clone_column.")
    limits.enforce("clones", clones[labelled].nunique(), source, "Does clone_column name cell barcodes?")
    names = sorted_labels(clones[labelled])
    kept = labelled & (cell >= 0)
    clone = pd.Index(names, dtype=clones.dtype).get_indexer(clones[kept])
    once = ~pd.Index(clone.astype(np.int64) << 32 | cell[kept]).duplicated()  # a table of contigs has a row a chain
    return Assignments(pd.Index(names, dtype=object), clone[once], cell[kept][once], source, notes, str(clones.name))
