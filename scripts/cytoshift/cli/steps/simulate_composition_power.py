"""Simulates composition studies like the pilot, or from parameters, and works out the power."""

from cytoshift.cli.steps import OptionalInput, Output
from cytoshift.config.power import CompositionPower
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.power.composition.analysis import power_of
from cytoshift.results.composition import CompositionResult
from cytoshift.results.power import COMPOSITION_POWER_TABLES


def run(
    pilot: OptionalInput, tables: Output, result: Output, *, power: CompositionPower, seed: int, fdr: float
) -> None:
    summary = power_of(CompositionResult.load(pilot) if pilot else None, power, seed, fdr)
    for table in COMPOSITION_POWER_TABLES:
        write_tsv(tables / table.file, summary.tables[table.name])
    summary.save(result)
