"""Fetches CmdStan into the cache, unless it is there or the user has one. Only this step needs a network."""

from pathlib import Path

from cytoshift.cli.steps import Output
from cytoshift.composition.fit.cmdstan import provide_cmdstan
from cytoshift.io.output import write_json


def run(output: Output, *, cmdstan: str | None = None) -> None:
    write_json(output, {"cmdstan": str(provide_cmdstan(Path(cmdstan) if cmdstan else None))})
