"""Finds the raw counts that a config asks to be called, and lines their cells up with the study's."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cytoshift.clones.calling.calls import Calls, clone_calls, guide_calls
from cytoshift.config.calling import CallingJob, CallingSettings
from cytoshift.config.clone_inputs import CellIdentity, CellOptions, MatrixInputs
from cytoshift.errors import UserError, examples
from cytoshift.io.clones.barcodes import match_cells
from cytoshift.io.clones.cell_covariates import cell_headers, obs_table, read_cell_covariates
from cytoshift.io.clones.layouts import CELL, USUAL_CLONE_HEADERS
from cytoshift.io.clones.libraries import LIBRARY, Cells, Libraries, ListedCells
from cytoshift.io.clones.tag_counts import (
    TagCounts,
    barcode_headers,
    counts_of_matrix,
    counts_of_table,
    on_cells,
    read_whitelist,
)
from cytoshift.io.files import is_matrix, name_of_several
from cytoshift.io.matrices.features import GUIDE_CAPTURE
from cytoshift.io.matrices.matrix import Matrix, open_guide_counts, open_matrix
from cytoshift.io.tables.read_table import read_cell_table, read_table
from cytoshift.io.tables.table import TEXT, Table

Source = Literal["guide_counts", "barcodes", "matrix"]


class RawCounts(NamedTuple):
    counts: TagCounts  # its cells are the study's
    foreign_cells: int  # that had counts, but are not among those
    notes: list[str]


def source_of(matrix: Matrix, settings: CallingJob) -> Source | None:
    """The key whose files hold the raw counts, when no `assignments` are given. None if obs or obsm has the clones."""
    if settings.guide_counts:
        return "guide_counts"
    if settings.barcodes:
        return "barcodes"
    if GUIDE_CAPTURE in matrix.feature_types and not _holds_clones(matrix, settings):
        return "matrix"
    if idle := settings.changed("min_umis", "guide_names"):
        raise UserError(f"{idle[0]}: it does nothing, as no guides or barcodes are called. Remove it.")
    return None


def _holds_clones(matrix: Matrix, settings: CallingJob) -> bool:
    names = [settings.clone_column, *settings.usual("clone_column", USUAL_CLONE_HEADERS)]
    obs, obsm = obs_table(matrix, names), matrix.libraries[0].obsm
    return bool(obs and obs.find(*names)) or bool(obsm and obsm(settings.clone_column) is not None)


def call_from_files(matrix: Matrix, settings: CallingJob, source: Source) -> tuple[Calls, RawCounts]:
    table = read_cell_table(settings.cells, cell_headers(_cell_options(settings))) if settings.cells else None
    libraries = libraries_of_matrix(matrix, table, settings)
    if source == "matrix":
        raw = RawCounts(counts_of_matrix(open_matrix(settings, GUIDE_CAPTURE), settings.guide_names == "id"), 0, [])
    else:
        raw = read_raw_counts(matrix, settings)
    return call_raw_counts(raw.counts, libraries, settings), raw


def read_raw_counts(cells: Cells, settings: CallingSettings) -> RawCounts:
    """Those of `barcodes`, or of `guide_counts`."""
    if settings.barcodes:
        return _on_cells(_read_barcodes(cells, settings), cells)
    guides = open_guide_counts(MatrixInputs(matrix=settings.guide_counts or []))
    if isinstance(cells, Matrix) and guides.genes["id"].equals(cells.genes["id"]):
        raise UserError(f"guide_counts: {guides.source} holds the genes of the matrix. Give the guides' UMI counts.")
    counts = counts_of_matrix(guides, settings.guide_names == "id")
    return _on_cells([_named_as(counts, settings.guide_counts, cells)], cells)


def call_raw_counts(counts: TagCounts, libraries: Libraries, settings: CallingSettings) -> Calls:
    if not settings.barcodes:
        return guide_calls(counts, libraries, settings.min_umis)
    whitelist = read_whitelist(settings.whitelist) if settings.whitelist else None
    return clone_calls(counts, libraries, settings.min_umis, whitelist)


def assignments_to_write(calls: Calls, settings: CallingSettings) -> pd.DataFrame:
    """Every table of a config names the clones under `clone_column`, so this one does too."""
    if settings.clone_column in calls.assignments:
        return calls.assignments
    return calls.assignments.assign(**{settings.clone_column: calls.assignments["clone"]})


def _cell_options(given: CellIdentity) -> CellOptions:
    return CellOptions(**given.only(CellIdentity))


def libraries_of_matrix(matrix: Matrix, cells: Table | None, options: CellIdentity) -> Libraries:
    """The same libraries as the clone analysis finds."""
    read = read_cell_covariates(matrix, cells, _cell_options(options))
    return Libraries(read.library, read.library_names, [])


def _library_names(given: list[Path] | dict[str, Path], cells: Cells) -> list[str] | None:
    """Files go with the libraries by their names or, if there is one for each matrix, in order."""
    if len(cells.names) == 1:
        return None
    if not isinstance(given, dict):
        return cells.names if isinstance(cells, Matrix) and len(given) == len(cells.names) else None
    if unknown := [name for name in given if name not in cells.names]:
        raise UserError(
            f"{examples(unknown)} is none of the libraries of {cells.source}, which are "
            f"{examples(cells.names, 20)}. Give the counts of guides or barcodes the same names."
        )
    return list(given)


def _named_as(counts: TagCounts, given: list[Path] | dict[str, Path] | None, cells: Cells) -> TagCounts:
    names = _library_names(given, cells) if given else None
    return replace(counts, cells=replace(counts.cells, names=names)) if names else counts


def _read_barcodes(cells: Cells, settings: CallingSettings) -> list[TagCounts]:
    given = settings.barcodes or []
    names, parts = _library_names(given, cells), []
    for place, path in enumerate(given.values() if isinstance(given, dict) else given):
        if is_matrix(path):
            counts = counts_of_matrix(open_guide_counts(MatrixInputs(matrix=[path])))
        else:
            table = read_table(path, barcode_headers(settings.cell_column, settings))
            counts = counts_of_table(table, settings.cell_column, settings, known_cells=cells.barcodes)
        if names:
            one_library = np.zeros(len(counts.cells.barcodes), int)
            counts = replace(counts, cells=replace(counts.cells, library=one_library, names=[names[place]]))
        parts.append(counts)
    return parts


def _on_cells(parts: list[TagCounts], cells: Cells) -> RawCounts:
    places, notes = [], []
    for counts in parts:
        own = counts.cells
        frame = pd.DataFrame({CELL: pd.array(own.barcodes, TEXT)}, pd.RangeIndex(1, len(own.barcodes) + 1))
        if set(own.names) <= set(cells.names):
            frame[LIBRARY] = pd.array(own.names, TEXT)[own.library]
        place, own_notes = match_cells(Table(frame, own.source, unit="cell"), CELL, cells)
        places.append(place)
        notes += own_notes
    source, found = name_of_several([counts.cells.source for counts in parts]), np.concatenate(places)
    if len(twice := np.flatnonzero(np.bincount(found[found >= 0]) > 1)):
        raise UserError(
            f"{source}: the cells {examples(cells.barcodes[twice], 2)} have counts in several files or samples, but "
            f"are once in {cells.source}. Spell the cells as they are there, or give the libraries the same names."
        )
    listed = ListedCells(cells.barcodes, cells.library, cells.names, source)
    return RawCounts(on_cells(list(zip(parts, places, strict=True)), listed), int((found < 0).sum()), notes)
