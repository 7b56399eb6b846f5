"""The user's files that a config names."""

from collections.abc import Iterator
from pathlib import Path

from cytoshift.config.base import Section
from cytoshift.io.matrices.folder_files import matrix_files

# These keys hold paths, but of nothing that is analysed.
_NO_INPUTS = ("outdir", "cmdstan")


def input_files(section: Section, *keys: str) -> list[Path]:
    """The files that these keys of a section name, or that any of its keys does, at any depth."""
    keys = keys or tuple(key for key in type(section).model_fields if key not in _NO_INPUTS)
    return list(dict.fromkeys(path for key in keys for path in _files(getattr(section, key))))


def files_read_as(section: Section, kind: type[Section]) -> list[Path]:
    """The files of those keys that belong to `kind`."""
    return input_files(section, *kind.model_fields)


def megabytes(files: list[Path]) -> float:
    return sum(path.stat().st_size for path in files if path.is_file()) / 1e6


def _files(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        is_matrix = value.is_dir() or ".mtx" in value.name  # and so made of several files
        yield from matrix_files(value) if is_matrix else [value]
    elif isinstance(value, Section):
        yield from input_files(value)
    elif isinstance(value, dict | list):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _files(entry)
