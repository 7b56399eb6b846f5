"""Copies the finished run into the results folder."""

from pathlib import Path

from cytoshift.cli.steps import Inputs, Output
from cytoshift.io.output import write_json
from cytoshift.pipeline.outdir.publishing import publish
from cytoshift.pipeline.paths import RunPaths


def run(outputs: Inputs, manifest: Output, *, outdir: str, places: list[str]) -> None:
    write_json(manifest, publish(RunPaths(Path(outdir)), outputs, places))
