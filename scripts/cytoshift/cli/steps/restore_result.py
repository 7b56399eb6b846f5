"""Copies one result into the results folder, from the file or folder that its step made."""

import glob
import shutil

from cytoshift.cli.steps import Input, Output


def run(origin: Input, output: Output) -> None:
    if origin.is_dir():
        (origin,) = origin.rglob(glob.escape(output.name))
    shutil.copyfile(origin, output)
