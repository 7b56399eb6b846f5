"""Sorts a slab of matrix entries by gene."""

import numpy as np

from cytoshift.compiled import kernel


@kernel
def sort_by_gene(
    cell: np.ndarray,
    gene: np.ndarray,
    count: np.ndarray,
    depth: np.ndarray,
    detected: np.ndarray,
    gene_total: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of cell and count, and where each gene's start. Adds to the three totals."""
    start = np.zeros(len(gene_total) + 1, np.int64)
    for entry in range(len(gene)):
        start[gene[entry] + 1] += 1
    start = np.cumsum(start)
    free = start[:-1].copy()
    entries = np.empty((len(gene), 2), np.int32)
    for entry in range(len(gene)):
        at = free[gene[entry]]
        free[gene[entry]] = at + 1
        entries[at, 0] = cell[entry]
        entries[at, 1] = count[entry]
        depth[cell[entry]] += count[entry]
        detected[cell[entry]] += count[entry] > 0
        gene_total[gene[entry]] += count[entry]
    return entries, start
