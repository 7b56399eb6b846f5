"""Tells files apart by their content."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict

from cytoshift.errors import UserError
from cytoshift.io.output import sha256


class Checksum(TypedDict):
    sha256: str
    stat: list[int]  # while this stays the same, the file need not be read again


Checksums = dict[str, Checksum]  # by path


def checksums(paths: Iterable[Path], known: Mapping[str, Checksum]) -> Checksums:
    """Of those files that can be read. The check of the inputs has better words for the others."""
    found: Checksums = {}
    for path in paths:
        try:
            status = path.stat()
            # `cp -p` can keep a file's size and its time of modification, but never its time of change.
            stat = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            checksum = known.get(str(path))
            if not checksum or checksum["stat"] != stat:
                checksum = Checksum(sha256=sha256(path), stat=stat)
            found[str(path)] = checksum
        except OSError:
            continue
    return found


def contents(files: Mapping[str, Checksum]) -> dict[str, str]:
    return {path: checksum["sha256"] for path, checksum in files.items()}


def require_unchanged(expected: Mapping[str, Checksum]) -> None:
    now = contents(checksums(map(Path, expected), expected))
    for path, content in contents(expected).items():
        if now.get(path) != content:
            raise UserError(f"{path}: it changed while the run was going. Run the same command again.")
