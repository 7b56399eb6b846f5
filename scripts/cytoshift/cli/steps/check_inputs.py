"""Reads every input, lists all their problems, and records their checksums."""

import logging

from cytoshift.cli.steps import Input, Output
from cytoshift.config.run import Config
from cytoshift.io.output import read_json, write_json
from cytoshift.pipeline.check import check_config
from cytoshift.pipeline.checksums import checksums, contents
from cytoshift.pipeline.inputs import input_files

log = logging.getLogger(__name__)


def run(known_checksums: Input, output: Output, *, config: Config) -> None:
    for line in check_config(config, read_counts=False):
        log.info(line)
    write_json(output, contents(checksums(input_files(config), read_json(known_checksums)["files"])))
