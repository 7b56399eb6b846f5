"""Tests which clones grew or shrank between conditions."""

import logging

from cytoshift.cli.steps import OptionalInput, Output
from cytoshift.config.clones import PairsJob
from cytoshift.config.expansion import Expansion
from cytoshift.fates.expansion.analysis import analyse
from cytoshift.fates.files import read_expansion_files
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.results.expansion import EXPANSION_TABLES

log = logging.getLogger(__name__)


def run(
    called: OptionalInput,
    tables: Output,
    result: Output,
    *,
    section: Expansion,
    clones: PairsJob | None,
    seed: int,
    fdr: float,
) -> None:
    analysis = analyse(read_expansion_files(section, clones, called), section, seed, fdr)
    for note in analysis.facts["notes"]:
        log.info(note)
    for table in EXPANSION_TABLES:
        write_tsv(tables / table.file, getattr(analysis, table.name))
    analysis.save(result)
