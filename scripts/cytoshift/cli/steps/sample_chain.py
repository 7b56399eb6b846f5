"""Runs one Markov chain."""

from cytoshift.cli.steps import Input, Output
from cytoshift.composition.fit.cmdstan import recorded_model
from cytoshift.composition.fit.sample import run_chain
from cytoshift.io.arrays import save_arrays
from cytoshift.io.output import read_json


def run(model: Input, data: Input, attempt: int, chain: int, output: Output, *, seed: int, draws: int | str) -> None:
    sampled = run_chain(
        recorded_model(read_json(model)),
        read_json(data),
        seed=seed,
        chain=chain,
        attempt=attempt,
        draws=draws,
        scratch=output.parent,
    )
    save_arrays(output, sampled)
