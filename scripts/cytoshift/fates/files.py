"""Reads the files of the `fates` and `expansion` sections, and the clones that they take from another step."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from cytoshift.clones.design.called import with_calls
from cytoshift.clones.design.inputs import read_clone_files
from cytoshift.config.clones import PairsJob
from cytoshift.config.expansion import Expansion
from cytoshift.config.fates import Fates
from cytoshift.fates.bias import inputs as bias
from cytoshift.fates.cells import CloneSource, read_assignment_files, read_cell_files
from cytoshift.fates.expansion import inputs as expansion
from cytoshift.io.clones.assignments import Assignments
from cytoshift.io.clones.barcodes import match_cells
from cytoshift.io.clones.layouts import USUAL_CLONE_HEADERS
from cytoshift.io.clones.pairs import CLONE_HEADERS
from cytoshift.io.composition.sample_names import may_go_unheaded
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.io.tables.read_table import read_table
from cytoshift.io.tables.table import Table

Section = TypeVar("Section", Fates, Expansion)


def read_fate_files(section: Fates, clones: PairsJob | None, called: Path | None = None) -> bias.FateInputs:
    """The assignments may come from the section `clones`, or from the calling step's folder of tables."""
    table = read_cell_files(section.cells, section, bias.wanted_columns(section), "sample")
    alterations = None
    if section.alterations:
        alterations = read_table(section.alterations, [section.clone_column, *CLONE_HEADERS, "alteration"])
    section, source = _source(section, clones, called)
    return bias.read_fate_inputs(table, source, alterations, section)


def read_expansion_files(
    section: Expansion, clones: PairsJob | None, called: Path | None = None
) -> expansion.CloneSizes:
    wanted = expansion.wanted_columns(section)
    samples = read_table(section.samples, wanted) if section.samples else None
    by_file = wanted[0] if may_go_unheaded(section.table_options, samples) else None
    table = read_cell_files(section.cells, section, wanted, by_file)
    own_clones = None if section.has_raw_counts else table.find(section.clone_column, *USUAL_CLONE_HEADERS)
    if own_clones and (clones or called):
        sizes = expansion.read_clone_sizes(table, None, samples, section)
        note = f"{table.source}: expansion follows the clones of its column {own_clones!r}, not the other section's."
        return replace(sizes, notes=[note, *sizes.notes])
    section, source = _source(section, clones, called)
    return expansion.read_clone_sizes(table, source, samples, section)


def _source(section: Section, clones: PairsJob | None, called: Path | None) -> tuple[Section, CloneSource]:
    if clones:
        return section, partial(_assigned_by, with_calls(clones, called))
    section = with_calls(section, called)
    return section, read_assignment_files(section.assignments, section)


def _assigned_by(section: PairsJob, cells: Table, barcode: str) -> Assignments:
    """Both the assignments and the cells are matched to the matrix, so the clones are those of its analysis."""
    matrix = open_matrix(section)
    inputs = read_clone_files(matrix, section)
    in_matrix, notes = match_cells(cells, barcode, matrix)
    row = np.full(matrix.shape[0], -1)
    row[in_matrix[in_matrix >= 0]] = np.flatnonzero(in_matrix >= 0)
    clone, cell = inputs.clones.clone, row[inputs.clones.cell]
    if lacking := len(np.unique(inputs.clones.cell[cell < 0])):
        notes.append(f"{cells.source}: it lacks {lacking:,} cells that are in a clone, which were left out.")
    header = "guide" if inputs.kind == "guides" else "clone"
    return replace(inputs.clones, clone=clone[cell >= 0], cell=cell[cell >= 0], notes=notes, header=header)
