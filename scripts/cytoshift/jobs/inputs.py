"""The job that checks the inputs before any other starts."""

import hashlib
import logging
from pathlib import Path
from typing import Any

from cytoshift.config.run import Config
from cytoshift.io.output import write_json
from cytoshift.layout import Layout
from cytoshift.pipeline.check import check_config

log = logging.getLogger(__name__)


def check(out: Layout, settings: dict[str, Any]) -> None:
    for line in check_config(Config.parse(settings["config"] | {"outdir": out.root}, "config"), read_counts=False):
        log.info(line)
    checksums = {}
    for name in settings["files"]:
        with Path(name).open("rb") as stream:
            checksums[name] = hashlib.file_digest(stream, "sha256").hexdigest()
    write_json(out.work / "checksums.json", checksums)
