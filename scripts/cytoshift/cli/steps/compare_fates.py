"""Tests which clones or guides favour a cell type."""

import logging

from cytoshift.cli.steps import OptionalInput, Output
from cytoshift.config.clones import PairsJob
from cytoshift.config.fates import Fates
from cytoshift.fates.bias.analysis import analyse, for_report
from cytoshift.fates.files import read_fate_files
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.results.fates import FATE_TABLES

log = logging.getLogger(__name__)


def run(
    called: OptionalInput,
    tables: Output,
    result: Output,
    *,
    section: Fates,
    clones: PairsJob | None,
    seed: int,
    fdr: float,
) -> None:
    analysis = analyse(read_fate_files(section, clones, called), section, seed, fdr)
    for note in analysis.facts["notes"]:
        log.info(note)
    for table in FATE_TABLES:
        if table.asked_by(section):
            write_tsv(tables / table.file, getattr(analysis, table.name))
    for_report(analysis).save(result)
