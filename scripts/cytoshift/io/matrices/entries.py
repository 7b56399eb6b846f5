"""A slab of a count matrix's non-zero entries, which is how every matrix is passed on."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

SLAB_ENTRIES = 2_000_000


class Entries(NamedTuple):
    cell: np.ndarray
    gene: np.ndarray
    value: np.ndarray


def compressed_slabs(indptr: Any, indices: Any, data: Any, by_cell: bool) -> Iterator[Entries]:
    """Slabs of a CSR (`by_cell`) or CSC matrix of cells x genes, held in arrays or in HDF5 datasets."""
    starts = np.asarray(indptr[:], np.int64)
    cuts = np.unique(np.r_[0, np.searchsorted(starts, np.arange(0, starts[-1], SLAB_ENTRIES)), len(starts) - 1])
    for first, stop in pairwise(cuts):
        major = np.repeat(np.arange(first, stop, dtype=np.int32), np.diff(starts[first : stop + 1]))
        minor, values = indices[starts[first] : starts[stop]], data[starts[first] : starts[stop]]
        yield Entries(major, minor, values) if by_cell else Entries(minor, major, values)


def array_slabs(matrix: Any) -> Iterator[Entries]:
    """Slabs of cells x genes: a sparse matrix, or a dense one in memory or in HDF5."""
    if sparse.issparse(matrix):
        compressed = matrix if matrix.format == "csc" else matrix.tocsr()
        yield from compressed_slabs(compressed.indptr, compressed.indices, compressed.data, matrix.format != "csc")
        return
    rows = max(4 * SLAB_ENTRIES // max(matrix.shape[1], 1), 1)
    for first in range(0, matrix.shape[0], rows):
        block = sparse.coo_array(matrix[first : first + rows])
        yield Entries(block.row + first, block.col, block.data)
