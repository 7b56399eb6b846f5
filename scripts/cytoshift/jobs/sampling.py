"""The job that runs one chain. It stands apart so that it imports little."""

import shutil
from pathlib import Path
from typing import Any

from cytoshift.composition.fit.cmdstan import provide_model
from cytoshift.composition.fit.sample import run_chain
from cytoshift.io.arrays import save_arrays
from cytoshift.io.output import read_json
from cytoshift.layout import Layout


def chain(out: Layout, settings: dict[str, Any], attempt: int, number: int) -> None:
    named = read_json(out.work / "model.json")["named"]
    target = out.chain(settings["analysis"], attempt, number)
    scratch = target.with_suffix(".scratch")
    shutil.rmtree(scratch, ignore_errors=True)  # what a killed job left
    scratch.mkdir(parents=True, exist_ok=True)
    draws = run_chain(
        provide_model(named and Path(named)),
        read_json(out.stan_data(settings["analysis"])),
        seed=settings["seed"],
        chain=number,
        attempt=attempt,
        draws=settings["draws"],
        scratch=scratch,
    )
    shutil.rmtree(scratch, ignore_errors=True)
    save_arrays(target, draws)
