"""Writes steps' settings. A command line could not hold those of a study with thousands of files."""

import json
from pathlib import Path

for path, settings in snakemake.params.files.items():  # noqa: F821
    Path(path).write_text(json.dumps(settings, indent=1) + "\n")
