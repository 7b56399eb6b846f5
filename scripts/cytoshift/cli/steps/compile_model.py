"""Provides CmdStan and the compiled model, through the cache."""

from pathlib import Path

from cytoshift.cli.steps import Output
from cytoshift.composition.fit.cmdstan import cmdstan_version, provide_model
from cytoshift.io.output import write_json


def run(model: Output, *, cmdstan: str | None = None) -> None:
    compiled = provide_model(Path(cmdstan) if cmdstan else None)
    described = {"cmdstan": str(compiled.cmdstan), "executable": str(compiled.executable)}
    write_json(model, described | {"version": cmdstan_version(compiled.cmdstan)})
