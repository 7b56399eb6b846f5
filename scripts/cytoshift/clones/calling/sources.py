"""Finds the raw counts that a config asks to be called, and lines their cells up with the matrix's."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cytoshift.clones.calling.calls import Calls, clone_calls, guide_calls
from cytoshift.config.calling import CallingJob
from cytoshift.config.clone_inputs import CellIdentity, CellOptions, MatrixInputs
from cytoshift.errors import UserError, examples
from cytoshift.io.clones.barcodes import match_cells
from cytoshift.io.clones.cell_covariates import cell_headers, obs_table, read_cell_covariates
from cytoshift.io.clones.layouts import CELL, USUAL_CLONE_HEADERS
from cytoshift.io.clones.libraries import LIBRARY, Libraries, ListedCells
from cytoshift.io.clones.tag_counts import (
    TagCounts,
    barcode_headers,
    counts_of_matrix,
    counts_of_table,
    on_cells,
    read_whitelist,
)
from cytoshift.io.files import is_anndata, name_of_several
from cytoshift.io.matrices.features import GUIDE_CAPTURE
from cytoshift.io.matrices.matrix import Matrix, open_guide_counts, open_matrix
from cytoshift.io.tables.read_table import read_cell_table, read_table
from cytoshift.io.tables.table import TEXT, Table

Source = Literal["guide_counts", "barcodes", "matrix"]


class RawCounts(NamedTuple):
    counts: TagCounts  # its cells are the matrix's
    foreign_cells: int  # that had counts, but are not in the matrix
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
    names = [settings.clone_column, *(() if settings.changed("clone_column") else USUAL_CLONE_HEADERS)]
    obs, obsm = obs_table(matrix, names), matrix.libraries[0].obsm
    return bool(obs and obs.find(*names)) or bool(obsm and obsm(settings.clone_column) is not None)


def open_guides(matrix: Matrix, settings: CallingJob) -> Matrix:
    if not settings.guide_counts:
        return open_matrix(settings, GUIDE_CAPTURE)
    guides = open_guide_counts(MatrixInputs(matrix=settings.guide_counts))
    if guides.genes["id"].equals(matrix.genes["id"]):
        raise UserError(f"guide_counts: {guides.source} holds the genes of the matrix. Give the guides' UMI counts.")
    return guides


def call_from_files(matrix: Matrix, settings: CallingJob, source: Source) -> tuple[Calls, RawCounts]:
    table = read_cell_table(settings.cells, cell_headers(_cell_options(settings))) if settings.cells else None
    libraries = libraries_of_matrix(matrix, table, settings)
    if source == "barcodes":
        whitelist = read_whitelist(settings.whitelist) if settings.whitelist else None
        raw = _on_matrix(_read_barcodes(matrix, settings), matrix)
        return clone_calls(raw.counts, libraries, settings.min_umis, whitelist), raw
    guides = open_guides(matrix, settings)
    counts = counts_of_matrix(guides, settings.guide_names == "id")
    if source == "matrix":
        raw = RawCounts(counts, 0, [])
    else:
        raw = _on_matrix([_named_as(counts, settings.guide_counts, matrix)], matrix)
    return guide_calls(raw.counts, libraries, settings.min_umis), raw


def assignments_to_write(calls: Calls, settings: CallingJob) -> pd.DataFrame:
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


def _library_names(given: list[Path] | dict[str, Path], matrix: Matrix) -> list[str] | None:
    """Files go with the matrices by their names or, if there is one for each, in order."""
    if len(matrix.names) == 1:
        return None
    if not isinstance(given, dict):
        return matrix.names if len(given) == len(matrix.names) else None
    if unknown := [name for name in given if name not in matrix.names]:
        raise UserError(
            f"{examples(unknown)} is none of the libraries of {matrix.source}, which are "
            f"{examples(matrix.names, 20)}. Give the counts of guides or barcodes the same names."
        )
    return list(given)


def _named_as(counts: TagCounts, given: list[Path] | dict[str, Path] | None, matrix: Matrix) -> TagCounts:
    names = _library_names(given, matrix) if given else None
    return replace(counts, cells=replace(counts.cells, names=names)) if names else counts


def _read_barcodes(matrix: Matrix, settings: CallingJob) -> list[TagCounts]:
    given = settings.barcodes or []
    names, parts = _library_names(given, matrix), []
    for place, path in enumerate(given.values() if isinstance(given, dict) else given):
        if path.is_dir() or is_anndata(path) or path.suffix.lower() == ".h5" or ".mtx" in path.name:
            counts = counts_of_matrix(open_guide_counts(MatrixInputs(matrix=[path])))
        else:
            table = read_table(path, barcode_headers(settings.cell_column, settings))
            counts = counts_of_table(table, settings.cell_column, settings, known_cells=matrix.barcodes)
        if names:
            one_library = np.zeros(len(counts.cells.barcodes), int)
            counts = replace(counts, cells=replace(counts.cells, library=one_library, names=[names[place]]))
        parts.append(counts)
    return parts


def _on_matrix(parts: list[TagCounts], matrix: Matrix) -> RawCounts:
    places, notes = [], []
    for counts in parts:
        cells = counts.cells
        frame = pd.DataFrame({CELL: pd.array(cells.barcodes, TEXT)}, pd.RangeIndex(1, len(cells.barcodes) + 1))
        if set(cells.names) <= set(matrix.names):
            frame[LIBRARY] = pd.array(cells.names, TEXT)[cells.library]
        place, own_notes = match_cells(Table(frame, cells.source, unit="cell"), CELL, matrix)
        places.append(place)
        notes += own_notes
    source, found = name_of_several([counts.cells.source for counts in parts]), np.concatenate(places)
    if len(twice := np.flatnonzero(np.bincount(found[found >= 0]) > 1)):
        raise UserError(
            f"{source}: the cells {examples(matrix.barcodes[twice], 2)} have counts in several files or samples, but "
            f"are once in {matrix.source}. Spell the cells as the matrix does, or give a matrix for each library."
        )
    on_matrix = ListedCells(matrix.barcodes, matrix.library, matrix.names, source)
    return RawCounts(on_cells(list(zip(parts, places, strict=True)), on_matrix), int((found < 0).sum()), notes)
