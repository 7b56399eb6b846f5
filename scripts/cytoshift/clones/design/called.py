"""Makes the calls of guides or clones the analysis's `assignments`."""

from pathlib import Path
from typing import TypeVar

from cytoshift.config.base import Section
from cytoshift.results.calling import ASSIGNMENTS

Settings = TypeVar("Settings", bound=Section)


def with_calls(settings: Settings, called: Path | None) -> Settings:
    """`called` is the calling step's folder of tables, which is empty where the matrix names the clones itself."""
    if called is None or not (called / ASSIGNMENTS.file).exists():
        return settings
    return settings.model_copy(update={"assignments": called / ASSIGNMENTS.file, "clone_separator": "none"})
