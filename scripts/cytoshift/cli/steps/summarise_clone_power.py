"""Turns the clones' simulated experiments into power."""

import pandas as pd

from cytoshift.cli.steps import Inputs, Output
from cytoshift.config.power import ClonePower
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.power.clones import summarise_clone_power
from cytoshift.results.power import CLONE_POWER_TABLES


def run(simulations: Inputs, tables: Output, result: Output, *, power: ClonePower, fdr: float) -> None:
    summary = summarise_clone_power([pd.read_parquet(path) for path in simulations], power, fdr)
    for table in CLONE_POWER_TABLES:
        write_tsv(tables / table.file, summary.tables[table.name])
    summary.save(result)
