"""A slab of a count matrix's non-zero entries, which is how every matrix is passed on.

No gene and cell has two entries: where a file repeats one, the values are added up, as SciPy and R do.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

SLAB_ENTRIES = 2_000_000
# Smaller slabs stay in the processor's cache, but each one adds a column to the store's index.
_SMALL_SLAB_ENTRIES, _MOST_SMALL_SLABS = 500_000, 200


class Entries(NamedTuple):
    cell: np.ndarray
    gene: np.ndarray
    value: np.ndarray

    def take(self, which: np.ndarray | slice) -> "Entries":
        return Entries(self.cell[which], self.gene[which], self.value[which])

    def keys(self) -> np.ndarray:
        """One number for each gene and cell."""
        return (self.cell.astype(np.int64) << 32) + self.gene


def joined(slabs: Iterable[Entries]) -> Entries:
    return Entries(*map(np.concatenate, zip(*slabs, strict=True)))


def in_slabs(entries: Entries) -> Iterator[Entries]:
    for first in range(0, len(entries.value), SLAB_ENTRIES):
        yield entries.take(slice(first, first + SLAB_ENTRIES))


def summed(slab: Entries) -> Entries:
    """With repeated entries added up."""
    keys = slab.keys()
    if np.diff(np.sort(keys)).all():
        return slab
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    return Entries(slab.cell[first], slab.gene[first], np.bincount(place, slab.value))


def summed_within_runs(slab: Entries, by_cell: bool) -> Entries:
    """`summed`, for entries in runs of one cell or gene. Runs are nearly always sorted, which rules repeats out."""
    run, within = (slab.cell, slab.gene) if by_cell else (slab.gene, slab.cell)
    starts = run[1:] != run[:-1]
    if (starts | (within[1:] > within[:-1])).all() or (starts | (within[1:] < within[:-1])).all():
        return slab
    return summed(slab)


def compressed_slabs(indptr: Any, indices: Any, data: Any, by_cell: bool) -> Iterator[Entries]:
    """Slabs of a CSR (`by_cell`) or CSC matrix of cells x genes, held in arrays or on disk."""
    starts = np.asarray(indptr[:], np.int64)
    if starts[-1] > indices.shape[0]:
        raise ValueError("it has fewer entries than it says")
    size = min(max(starts[-1] // _MOST_SMALL_SLABS, _SMALL_SLAB_ENTRIES), SLAB_ENTRIES)
    cuts = np.unique(np.r_[0, np.searchsorted(starts, np.arange(0, starts[-1], size)), len(starts) - 1])
    for first, stop in pairwise(cuts):
        major = np.repeat(np.arange(first, stop, dtype=np.int32), np.diff(starts[first : stop + 1]))
        span = slice(int(starts[first]), int(starts[stop]))
        minor, values = indices[span], _widened(data[span])
        yield summed_within_runs(Entries(major, minor, values) if by_cell else Entries(minor, major, values), by_cell)


def array_slabs(matrix: Any) -> Iterator[Entries]:
    """Slabs of cells x genes: a sparse matrix, or a dense one in memory or on disk."""
    if sparse.issparse(matrix):
        compressed = matrix if matrix.format == "csc" else matrix.tocsr()
        yield from compressed_slabs(compressed.indptr, compressed.indices, compressed.data, matrix.format != "csc")
        return
    rows = max(4 * SLAB_ENTRIES // max(matrix.shape[1], 1), 1)
    for first in range(0, matrix.shape[0], rows):
        block = np.ascontiguousarray(matrix[first : first + rows])
        places = np.flatnonzero(block != 0)  # several times faster than the rows and columns of np.nonzero
        row = places.astype(np.int32) // block.shape[1]
        yield Entries(row + first, places.astype(np.int32) - row * block.shape[1], _widened(block.take(places)))


def _widened(values: np.ndarray) -> np.ndarray:
    """Neither SciPy nor numba takes half precision."""
    return values.astype(np.float32) if values.dtype == np.float16 else values
