"""A table of cells together with their clones, which both analyses start from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.config.fates import CloneCellOptions
from cytoshift.errors import UserError, examples
from cytoshift.io.clones.assignments import Assignments, assignment_headers, assignments_in_column, read_assignments
from cytoshift.io.clones.clone_labels import RECEPTOR_HEADERS
from cytoshift.io.clones.layouts import CELL_HEADERS, USUAL_CLONE_HEADERS
from cytoshift.io.clones.libraries import LIBRARY_HEADERS, ListedCells
from cytoshift.io.composition.sample_names import name_samples
from cytoshift.io.composition.selection import conditions
from cytoshift.io.files import distinguishing_names, name_of_several
from cytoshift.io.tables.covariates import names_individuals
from cytoshift.io.tables.read_table import read_cell_table
from cytoshift.io.tables.table import ROW_NAMES, TEXT, Table, is_chosen

SAMPLE_HEADERS = ("sample", *LIBRARY_HEADERS)

# Where the clones come from: a column of the cells (None), tables of their own, or a function that is given the
# cells and the header of their barcodes.
CloneSource = Table | Mapping[str, Table] | Callable[[Table, str], Assignments] | None


@dataclass(frozen=True)
class CloneCells:
    table: Table  # a row for each cell
    clones: Assignments  # its cells are places among those rows
    barcode: str | None  # the header of the cells' names, if they have any

    def where(self, kept: np.ndarray) -> "CloneCells":
        place = np.where(kept, np.cumsum(kept) - 1, -1)
        return CloneCells(self.table.where(kept), moved(self.clones, place), self.barcode)


def moved(clones: Assignments, place: np.ndarray) -> Assignments:
    """With each cell at its new place, or left out where that is -1. A cell counts once in a clone."""
    cell = place[clones.cell]
    kept = (cell >= 0) & ~pd.Index(clones.clone.astype(np.int64) << 32 | cell).duplicated()
    return replace(clones, clone=clones.clone[kept], cell=cell[kept])


def needed_columns(options: CloneCellOptions, wanted: Sequence[str]) -> Callable[[str], bool]:
    names = [*_expected(options, wanted), *RECEPTOR_HEADERS, "productive"]
    return lambda header: is_chosen(header, names) or names_individuals(header)


def read_cell_files(
    paths: Sequence[Path], options: CloneCellOptions, wanted: Sequence[str], sample: str | None
) -> Table:
    """Of several files, each that lacks the column `sample` is one sample."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise UserError(f"cells: a file is listed twice among {examples(paths)}. List each once.")
    tables = [read_cell_table(path, _expected(options, wanted), needed_columns(options, wanted)) for path in paths]
    if len(tables) == 1:
        return tables[0]
    frames = []
    for table, own_name in zip(tables, distinguishing_names(paths), strict=True):
        spelling = {header: tables[0].find(header) or header for header in table.frame}
        frame = table.frame
        if sample and not table.find(sample):
            frame = frame.assign(**{tables[0].find(sample) or sample: own_name})
        frames.append(frame.rename(columns=spelling))
    frame = pd.concat(frames).fillna("").astype(TEXT)
    return replace(tables[0], frame=frame, source=name_of_several([table.source for table in tables]))


def read_assignment_files(files: Path | Mapping[str, Path] | None, options: CloneCellOptions) -> CloneSource:
    expected = assignment_headers(options.cell_column, options)
    if isinstance(files, Mapping):
        return {name: read_cell_table(path, expected) for name, path in files.items()}
    return read_cell_table(files, expected) if files else None


@dataclass(frozen=True)
class DistinctCells:
    table: Table  # the first row of each cell
    sample: pd.Series
    barcode: str | None  # the header of the cells' names, if they have any
    of_row: np.ndarray  # the cell of each row of the whole table

    def listed(self) -> ListedCells:
        codes, names = pd.factorize(self.sample)
        return ListedCells(pd.Index(self.table.frame[self.barcode]), codes, list(names), self.table.source)


def distinct_cells(
    table: Table, samples: Sequence[str], described: Sequence[str], options: CloneCellOptions, need_names: bool
) -> DistinctCells:
    """`samples` are the headers that tell libraries apart, and `described` those that a cell has one value of.

    A cell may have several rows: one for each guide, or for each chain of its receptor.
    """
    table = table.keeping(options.real_labels)
    limits.enforce("cells", len(table.frame), table.source, "Analyse a part of the study at a time.")
    if table.frame.empty:
        raise UserError(f"{table.source}: it has no rows. Give a row for each cell.")
    sample = name_samples(table, samples) if samples else pd.Series("", table.frame.index, TEXT)
    barcode = _barcode_header(table, [*samples, *described], options, need_names)
    cell = _cell_of_each_row(table, barcode, sample, described)
    first = ~pd.Index(cell).duplicated()
    return DistinctCells(table.where(first), sample[first], barcode, cell)


def with_clones(
    table: Table, source: CloneSource, samples: Sequence[str], described: Sequence[str], options: CloneCellOptions
) -> CloneCells:
    cells = distinct_cells(table, samples, described, options, need_names=source is not None)
    if source is None:
        clones = moved(assignments_in_column(table, options, cells.sample.iloc[cells.of_row]), cells.of_row)
    elif callable(source):
        clones = source(cells.table, cells.barcode or ROW_NAMES)
    else:
        clones = read_assignments(cells.listed(), source, options.cell_column, options)
    # Each analysis counts the cells in no clone itself, and says what became of them.
    notes = [note for note in clones.notes if "rows name no clone" not in note]
    return CloneCells(cells.table, replace(clones, notes=notes), cells.barcode)


def _expected(options: CloneCellOptions, wanted: Sequence[str]) -> list[str]:
    named = [options.cell_column, options.clone_column, *wanted, *(own.column for own in conditions(options))]
    return [*named, *CELL_HEADERS, *SAMPLE_HEADERS, *USUAL_CLONE_HEADERS]


def _barcode_header(table: Table, taken: Sequence[str], options: CloneCellOptions, required: bool) -> str | None:
    if options.changed("cell_column"):
        return table.require("cell_column", options.cell_column)
    spoken_for = {*taken, None if required else table.find(options.clone_column)}
    header = next((own for own in map(table.find, CELL_HEADERS) if own is not None and own not in spoken_for), None)
    if required:
        if header is None:
            raise table.lacks("cell_column", options.cell_column)
    elif header == ROW_NAMES and table.frame[header].str.fullmatch(r"\d+").all():
        return None  # row numbers, which start again where tables were joined
    return header


def _cell_of_each_row(table: Table, barcode: str | None, library: pd.Series, described: Sequence[str]) -> np.ndarray:
    """Cells are numbered in the order of their first rows."""
    rows = np.arange(len(table.frame))
    if barcode is None or table.frame[barcode].is_unique:
        return rows
    nameless = np.where((table.frame[barcode] == "").to_numpy(bool), rows, -1)
    keys = pd.DataFrame({"library": library.array, "barcode": table.frame[barcode].array, "row": nameless})
    cell = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    first_row = rows[~pd.Index(cell).duplicated()][cell]
    for header in described:
        values = pd.factorize(table.frame[header])[0]
        table.refuse(
            values != values[first_row],
            barcode,
            f"on an earlier row too, with another {header!r}. Keep one row for each cell or, if these are cells of "
            "different samples, name the samples in a column 'sample'.",
        )
    return cell
