"""Tests the pairs within each cell type, and across types adjusted for type."""

from cytoshift.cli.steps import Input, Inputs, Output
from cytoshift.clones.results.cell_types import compare_within_types
from cytoshift.clones.stored import open_experiment
from cytoshift.config.clones import Testing
from cytoshift.io.output import write_parquet
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.results.clones import BY_TYPE, SIGNIFICANT_BY_TYPE


def run(
    store: Inputs, plan: Input, dispersions: Input, tables: Output, result: Output, *, options: Testing, fdr: float
) -> None:
    table, summary = compare_within_types(*open_experiment(store, plan, dispersions), options, fdr)
    write_parquet(tables / BY_TYPE.file, table)
    write_tsv(tables / SIGNIFICANT_BY_TYPE.file, table[table["significant"]])
    summary.save(result)
