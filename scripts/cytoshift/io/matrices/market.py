"""Streams a Matrix Market file."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from scipy.io import mmread
from threadpoolctl import threadpool_limits

from cytoshift.errors import UserError
from cytoshift.io.files import open_bytes, reading
from cytoshift.io.matrices.entries import Entries, in_slabs, joined, summed, summed_within_runs

_CHUNK_BYTES = 24_000_000
_LONGEST_LINE, _MOST_COMMENTS = 100_000, 1_000


def market_shape(path: Path) -> tuple[int, int]:
    with reading(path, "a Matrix Market file"), open_bytes(path) as stream:
        return _size_line(stream, path)[:2]


def market_slabs(path: Path) -> Iterator[Entries]:
    """Columns as cells and rows as genes, with repeated entries added up.

    In a file that is sorted by either, repeats stand close together. Any other has to be held in memory.
    """
    chunks, passed_on = _chunks(path), 0
    held, held_lines, by_cell = None, 0, True  # the last run of a chunk may go on in the next
    for chunk in chunks:
        if held is None:
            by_cell = _ascends(chunk.cell)
        slab = chunk if held is None else joined([held, chunk])
        run = slab.cell if by_cell else slab.gene
        if not _ascends(run):
            rest = summed(joined([slab, *chunks]))
            _refuse_repeats_of_earlier(path, rest, passed_on)
            yield from in_slabs(rest)
            return
        last_run = int(np.searchsorted(run, run[-1]))
        held_lines += len(chunk.value)
        if last_run:
            yield summed_within_runs(slab.take(slice(last_run)), by_cell)
            passed_on, held_lines = passed_on + held_lines - (len(run) - last_run), len(run) - last_run
        held = summed(slab.take(np.arange(last_run, len(run))))
    if held is not None:
        yield held


def _ascends(values: np.ndarray) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def _refuse_repeats_of_earlier(path: Path, rest: Entries, passed_on: int) -> None:
    """The first `passed_on` entries of the file have left already, so nothing can be added to them."""
    if not passed_on:
        return
    keys = np.sort(rest.keys())
    for chunk in _chunks(path):
        earlier = chunk.keys()[:passed_on]
        if (keys[np.searchsorted(keys, earlier) % len(keys)] == earlier).any():
            raise UserError(
                f"{path}: it starts in order, and far below lists the same genes and cells again, as when two files "
                "are pasted together. Add the two matrices up in R or Python, and save the sum."
            )
        passed_on -= len(earlier)
        if not passed_on:
            return


def _size_line(stream: BinaryIO, path: Path) -> tuple[int, int, int]:
    banner = stream.readline(1000).decode("utf-8-sig").lower().split()
    if banner[:3] + banner[4:] != ["%%matrixmarket", "matrix", "coordinate", "general"] or banner[3] == "pattern":
        raise UserError(
            f"{path}, line 1: expected '%%MatrixMarket matrix coordinate integer general'. Export it again."
        )
    lines = (stream.readline(_LONGEST_LINE) for _ in range(_MOST_COMMENTS))
    size = next((line for line in lines if not line.startswith(b"%") and not line.isspace()), b"")
    rows, columns, entries = map(int, size.split())
    return rows, columns, entries


def _chunks(path: Path) -> Iterator[Entries]:
    """SciPy reads only whole files, so each run of lines is given a header of its own."""
    with reading(path, "a Matrix Market file"), open_bytes(path) as stream, threadpool_limits(1):
        rows, columns, promised = _size_line(stream, path)
        found = 0
        while found <= promised and (chunk := (stream.read(_CHUNK_BYTES) + stream.readline(_LONGEST_LINE)).strip()):
            lines = chunk.count(b"\n") + 1
            header = f"%%MatrixMarket matrix coordinate real general\n{rows} {columns} {lines}\n"
            part = mmread(io.BytesIO(b"".join([header.encode(), chunk, b"\n"])), spmatrix=False)
            found += lines
            yield Entries(part.col, part.row, part.data)
        if found != promised:
            raise UserError(
                f"{path}: its header promises {promised:,} entries but it holds "
                f"{'more' if found > promised else f'{found:,}'}, so it is truncated or damaged. Copy it again."
            )
