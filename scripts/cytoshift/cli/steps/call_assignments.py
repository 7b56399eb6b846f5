"""Calls each cell's guides, or its clone, from raw UMI counts."""

import logging

from cytoshift.cli.steps import Output
from cytoshift.clones.calling.quality import describe_calls
from cytoshift.clones.calling.sources import assignments_to_write, call_from_files, source_of
from cytoshift.config.calling import CallingJob
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.results import calling as declared
from cytoshift.results.bundle import save_parts

log = logging.getLogger(__name__)


def run(tables: Output, result: Output, *, inputs: CallingJob) -> None:
    matrix = open_matrix(inputs)
    source = source_of(matrix, inputs)
    tables.mkdir()
    if source is None:
        log.info("The matrix names the clones itself, so there is nothing to call.")
        save_parts(result, {})
        return
    calls, raw = call_from_files(matrix, inputs, source)
    for note in raw.notes:
        log.info(note)
    summary, cells = describe_calls(calls, raw.foreign_cells)
    written = {
        declared.ASSIGNMENTS: assignments_to_write(calls, inputs),
        declared.CALLED_CELLS: cells,
        declared.CALLED_LIBRARIES: summary.libraries,
        declared.CALLED_GUIDES if summary.kind == "guides" else declared.CALLED_CLONES: summary.groups,
        declared.CALLED_UMIS: summary.umis,
        declared.LEFT_OUT: summary.left_out,
    }
    for table, frame in written.items():
        write_tsv(tables / table.file, frame)
    summary.save(result)
