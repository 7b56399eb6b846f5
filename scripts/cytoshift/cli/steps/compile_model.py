"""Compiles the Stan model, unless the cache holds it."""

from pathlib import Path

from cytoshift.cli.steps import Input, Output
from cytoshift.composition.fit.cmdstan import cmdstan_version, provide_model
from cytoshift.io.output import read_json, write_json


def run(cmdstan: Input, model: Output) -> None:
    home = Path(read_json(cmdstan)["cmdstan"])
    compiled = provide_model(home if home.exists() else None)  # the cache may have been emptied since
    described = {"cmdstan": str(compiled.cmdstan), "executable": str(compiled.executable)}
    write_json(model, described | {"version": cmdstan_version(compiled.cmdstan)})
