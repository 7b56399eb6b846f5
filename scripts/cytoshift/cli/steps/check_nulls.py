"""Runs the test where nothing should be found."""

from cytoshift.cli.steps import Input, Inputs, Output
from cytoshift.clones.results.checks import null_checks
from cytoshift.clones.stored import open_experiment
from cytoshift.config.clones import TestOptions
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.results.clones import NULL_CHECK_PAIRS, NULL_CHECKS


def run(
    store: Inputs, plan: Input, dispersions: Input, tables: Output, result: Output, *, options: TestOptions, seed: int
) -> None:
    checks = null_checks(*open_experiment(store, plan, dispersions), options, seed)
    write_tsv(tables / NULL_CHECKS.file, checks.verdicts)
    write_tsv(tables / NULL_CHECK_PAIRS.file, checks.pairs)
    checks.save(result)
