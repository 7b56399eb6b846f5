"""Reads the files of the `fates` and `expansion` sections, and the clones of a `clones` section beside them."""

from dataclasses import replace
from functools import partial

import numpy as np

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
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.io.tables.read_table import read_table
from cytoshift.io.tables.table import Table


def read_fate_files(section: Fates, clones: PairsJob | None) -> bias.FateInputs:
    """`clones` is the section to take the assignments from, if any."""
    table = read_cell_files(section.cells, section, bias.wanted_columns(section), "sample")
    alterations = None
    if section.alterations:
        alterations = read_table(section.alterations, [section.clone_column, *CLONE_HEADERS, "alteration"])
    return bias.read_fate_inputs(table, _source(section, clones), alterations, section)


def read_expansion_files(section: Expansion, clones: PairsJob | None) -> expansion.CloneSizes:
    wanted = expansion.wanted_columns(section)
    table = read_cell_files(section.cells, section, wanted, wanted[0])
    has_own_clones = table.find(section.clone_column, *USUAL_CLONE_HEADERS) is not None
    samples = read_table(section.samples, wanted) if section.samples else None
    return expansion.read_clone_sizes(table, _source(section, None if has_own_clones else clones), samples, section)


def _source(section: Fates | Expansion, clones: PairsJob | None) -> CloneSource:
    return partial(_assigned_by, clones) if clones else read_assignment_files(section.assignments, section)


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
