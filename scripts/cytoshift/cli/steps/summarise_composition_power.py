"""Turns the simulated composition studies into power."""

import pandas as pd

from cytoshift.cli.steps import Inputs, Output
from cytoshift.config.power import CompositionPower
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.power.composition import summarise_composition_power
from cytoshift.results.power import COMPOSITION_POWER_TABLES


def run(simulations: Inputs, tables: Output, result: Output, *, power: CompositionPower, fdr: float) -> None:
    summary = summarise_composition_power([pd.read_parquet(path) for path in simulations], power.paired, fdr)
    for table in COMPOSITION_POWER_TABLES:
        write_tsv(tables / table.file, summary.tables[table.name])
    summary.save(result)
