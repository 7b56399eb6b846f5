"""What is needed to repeat a run."""

import platform
from importlib.metadata import version
from typing import Any

from cytoshift.results.files import FORMAT_VERSION

_PACKAGES = ("arviz", "numpy", "scipy", "pandas", "numba", "anndata", "pyarrow", "matplotlib")


def provenance(config: dict[str, Any], checksums: dict[str, str], versions: dict[str, str]) -> dict[str, Any]:
    """`versions` holds those that cannot be looked up where a job runs."""
    return {
        "format_version": FORMAT_VERSION,
        "seed": config["seed"],
        "config": config,
        "inputs": {path: {"sha256": checksum} for path, checksum in checksums.items()},
        "versions": versions | {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
        "platform": f"{platform.system()} {platform.machine()}",
    }
