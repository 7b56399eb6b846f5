"""Simulates and tests composition studies with one number of samples a group."""

from cytoshift.cli.steps import OptionalInput, Output
from cytoshift.config.power import CompositionPower
from cytoshift.io.output import write_parquet
from cytoshift.power.composition import simulate_studies
from cytoshift.results.composition import CompositionResult
from cytoshift.simulate.composition import cell_types


def run(pilot: OptionalInput, samples: int, output: Output, *, power: CompositionPower, seed: int) -> None:
    types = cell_types(power, CompositionResult.load(pilot) if pilot else None)
    write_parquet(output, simulate_studies(types, power, samples, seed))
