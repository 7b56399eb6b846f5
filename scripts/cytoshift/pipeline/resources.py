"""The memory and time that a rule asks a scheduler for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from cytoshift.pipeline.inputs import megabytes

_GZIP_RATIO = 4


def request(
    base: float,
    per_input_mb: float = 0,
    most: float = 1e9,
    of: str = "",
    times: Callable[[Any], float] = lambda wildcards: 1,
) -> Callable[..., int]:
    """Megabytes or minutes that follow the size of a job's inputs, or `of` a named one, and double on each retry."""

    def amount(wildcards: Any, input: Any, attempt: int) -> int:
        paths = [Path(own) for own in (input[of] if of else input)]
        size = sum(megabytes([path]) * (_GZIP_RATIO if path.suffix == ".gz" else 1) for path in paths)
        return round(min(base + per_input_mb * (size * times(wildcards)), most) * 2 ** (attempt - 1))

    return amount
