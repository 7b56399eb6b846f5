"""Calls each cell's guides, or its clone, from raw UMI counts."""

import logging
from pathlib import Path

from cytoshift.cli.steps import Output
from cytoshift.clones.calling.calls import Calls
from cytoshift.clones.calling.quality import describe_calls
from cytoshift.clones.calling.sources import RawCounts, assignments_to_write, call_from_files, source_of
from cytoshift.config.calling import CallingJob, CallingSettings, TableCallingJob
from cytoshift.fates.calling import call_for_table
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.results import calling as declared
from cytoshift.results.bundle import save_parts

log = logging.getLogger(__name__)


def run(tables: Output, result: Output, *, for_matrix: CallingJob | None, for_table: TableCallingJob | None) -> None:
    """One of the two settings is given, by where the study's cells are listed."""
    tables.mkdir()
    if for_table:
        _write(*call_for_table(for_table), for_table, tables, result)
    elif for_matrix and (source := source_of(matrix := open_matrix(for_matrix), for_matrix)):
        _write(*call_from_files(matrix, for_matrix, source), for_matrix, tables, result)
    else:
        log.info("The matrix names the clones itself, so there is nothing to call.")
        save_parts(result, {})


def _write(calls: Calls, raw: RawCounts, settings: CallingSettings, tables: Path, result: Path) -> None:
    for note in raw.notes:
        log.info(note)
    summary, cells = describe_calls(calls, raw.foreign_cells)
    written = {
        declared.ASSIGNMENTS: assignments_to_write(calls, settings),
        declared.CALLED_CELLS: cells,
        declared.CALLED_LIBRARIES: summary.libraries,
        declared.CALLED_GUIDES if summary.kind == "guides" else declared.CALLED_CLONES: summary.groups,
        declared.CALLED_UMIS: summary.umis,
        declared.LEFT_OUT: summary.left_out,
    }
    for table, frame in written.items():
        write_tsv(tables / table.file, frame)
    summary.save(result)
