"""Named arrays in one file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cytoshift.io.output import atomic


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic(path) as partial, partial.open("wb") as sink:
        np.savez(sink, **arrays)


def load_arrays(path: Path) -> dict[str, Any]:
    with np.load(path) as archive:
        return dict(archive)
