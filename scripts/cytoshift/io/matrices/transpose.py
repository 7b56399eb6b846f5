"""Sorts a slab of matrix entries by gene."""

import numpy as np

from cytoshift.compiled import kernel


@kernel
def sort_by_gene(
    cell: np.ndarray, gene: np.ndarray, count: np.ndarray, entries: np.ndarray, by_cell: np.ndarray, by_gene: np.ndarray
) -> np.ndarray:
    """Fills `entries` with cell and count in turns, and returns where each gene's start.

    Updates the rows of `by_cell` (total and number of genes) and of `by_gene` (total and largest count).
    Indices are unsigned, which spares numba's test for negative ones.
    """
    start = np.zeros(len(by_gene) + 1, np.uint32)
    for entry in range(len(gene)):
        start[np.uint32(gene[entry] + 1)] += 1
    for own in range(len(by_gene)):
        start[own + 1] += start[own]
    free = start[:-1] * np.uint32(2)
    for entry in range(len(gene)):
        at = free[np.uint32(gene[entry])]
        free[np.uint32(gene[entry])] = at + 2
        entries[at], entries[np.uint32(at + 1)] = cell[entry], count[entry]
    for own in range(len(by_gene)):
        total, peak = 0, by_gene[own, 1]
        for place in range(np.uint64(start[own]), np.uint64(start[own + 1])):
            row, value = np.uint32(entries[np.uint32(2 * place)]), entries[np.uint32(2 * place + 1)]
            total, peak = total + value, max(peak, value)
            by_cell[row, 0] += value
            by_cell[row, 1] += value > 0
        by_gene[own, 0] += total
        by_gene[own, 1] = peak
    return start
