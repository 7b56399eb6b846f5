"""Runs one Markov chain, or carries on that of the attempt before if it was merely too short."""

from cytoshift.cli.steps import Input, OptionalInput, Output
from cytoshift.composition.fit.cmdstan import recorded_model
from cytoshift.composition.fit.sample import run_chain
from cytoshift.io.arrays import load_arrays, save_arrays
from cytoshift.io.output import read_json
from cytoshift.results.bundle import load_values


def run(
    model: Input,
    data: Input,
    attempt: int,
    chain: int,
    earlier_chain: OptionalInput,
    earlier_diagnosis: OptionalInput,
    output: Output,
    *,
    seed: int,
    draws: int | str,
) -> None:
    earlier = None
    if earlier_chain and earlier_diagnosis and load_values(earlier_diagnosis)["merely_short"]:
        earlier = load_arrays(earlier_chain)
    sampled = run_chain(
        recorded_model(read_json(model)).executable,
        read_json(data),
        seed=seed,
        chain=chain,
        attempt=attempt,
        draws=draws,
        earlier=earlier,
        scratch=output.parent,
    )
    save_arrays(output, sampled)
