"""Simulates and tests one experiment of the clones' power analysis."""

from cytoshift.cli.steps import Input, Output
from cytoshift.config.clones import Testing
from cytoshift.config.power import ClonePower
from cytoshift.io.arrays import load_arrays
from cytoshift.io.output import write_parquet
from cytoshift.power.clones import simulate_scenario
from cytoshift.simulate.counts import CountModel


def run(model: Input, scenario: int, output: Output, *, power: ClonePower, options: Testing, seed: int) -> None:
    write_parquet(output, simulate_scenario(CountModel(**load_arrays(model)), power, options, scenario, seed))
