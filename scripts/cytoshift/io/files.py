"""Opens input files, gzipped or not, and turns damage to them into a message."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from isal import igzip

from cytoshift.errors import UserError


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    if not path.exists():
        raise UserError(f"{path}: no such file. Correct the path; a relative one starts from the working directory.")
    try:
        yield
    except UserError:
        raise
    except MemoryError:
        raise UserError(
            f"{path}: it does not fit in the memory that this process may use. Allow more, or make the file smaller."
        ) from None
    except Exception as error:  # each reader has errors of its own for a damaged file
        if isinstance(error, PermissionError | IsADirectoryError):
            raise UserError(f"{path}: cannot be opened as {kind} ({error.strerror}). Check the path.") from error
        raise UserError(
            f"{path}: cannot be read as {kind}; it is truncated, damaged or of another kind "
            f"({str(error)[:200]}). Copy or export it again."
        ) from error


def is_anndata(path: Path) -> bool:
    return path.suffix.lower() in (".h5ad", ".h5mu", ".zarr")


def is_matrix(path: Path) -> bool:
    """Whether it is counts in a tool's own format, and no table of text."""
    return path.is_dir() or is_anndata(path) or path.suffix.lower() == ".h5" or ".mtx" in path.name


def files_within(path: Path) -> list[Path]:
    """The file itself, or all those of a .zarr, which is a folder."""
    if path.suffix.lower() == ".zarr" and path.is_dir():
        return sorted(own for own in path.rglob("*") if own.is_file())
    return [path]


def name_of_several(sources: Sequence[str]) -> str:
    return sources[0] if len(sources) == 1 else f"{sources[0]} and {len(sources) - 1} more"


def open_bytes(path: Path) -> BinaryIO:
    return igzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def distinguishing_names(paths: Sequence[Path]) -> list[str]:
    """The last part in which all the paths differ, without its file endings; or else their numbers."""
    for parts in zip(*(path.parts[::-1] for path in paths), strict=False):
        names = [re.sub(r"(\.(csv|tsv|txt|xlsx|h5|h5ad|h5mu|zarr|mtx))?(\.gz)?$", "", part) for part in parts]
        if len(set(names)) == len(paths):
            return names
    return [str(number + 1) for number in range(len(paths))]
