"""The memory and time that a rule asks a scheduler for."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from cytoshift.pipeline.inputs import megabytes

_GZIP_RATIO = 4
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx"}
_MOST_LOCAL_TABLE_MEGABYTES = 50


def fits_head_node(files: Sequence[Path]) -> bool:
    """Whether reading these takes little memory. Matrices are streamed, but tables are read whole."""
    tables = [path for path in files if _TABLE_SUFFIXES & set(path.suffixes)]
    return _unpacked_megabytes(tables) < _MOST_LOCAL_TABLE_MEGABYTES


def _unpacked_megabytes(paths: Iterable[Path]) -> float:
    return sum(megabytes([path]) * (_GZIP_RATIO if path.suffix == ".gz" else 1) for path in paths)


def request(
    base: float,
    per_input_mb: float = 0,
    most: float = 1e9,
    of: str = "",
    times: Callable[[Any], float] = lambda wildcards: 1,
) -> Callable[..., int]:
    """Megabytes or minutes that follow the size of a job's inputs, or `of` a named one, and double on each retry."""

    def amount(wildcards: Any, input: Any, attempt: int) -> int:
        size = _unpacked_megabytes(map(Path, input[of] if of else input))
        return round(min(base + per_input_mb * (size * times(wildcards)), most) * 2 ** (attempt - 1))

    return amount
