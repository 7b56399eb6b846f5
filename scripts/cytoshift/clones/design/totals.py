"""Genes' counts, summed over sets of cells or cell by cell."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cytoshift.clones.design.membership import Membership
from cytoshift.clones.design.strata import CellLayout
from cytoshift.compiled import kernel
from cytoshift.io.matrices.store import Counts, CountStore
from cytoshift.io.matrices.transpose import read_entry, start_run
from cytoshift.threads import in_parallel

_GENES_AT_ONCE = 1000


def gene_counts(store: CountStore, gene: int, position: np.ndarray) -> np.ndarray:
    """One gene's counts, with each cell at its `position`. Cells at -1 are left out."""
    counts = np.zeros(position.max() + 1)
    words, offsets, (row,) = store.read(np.array([gene]))
    _add_counts(words, offsets, row, position, counts)
    return counts


@kernel
def _add_counts(words: np.ndarray, offsets: np.ndarray, gene: int, position: np.ndarray, counts: np.ndarray) -> None:
    for slab in range(offsets.shape[1]):
        cell, at, stop = start_run(words, offsets, gene, slab)
        while at < stop:
            cell, count, at = read_entry(words, at, cell)
            if position[cell] >= 0:
                counts[position[cell]] += count


def gene_means(store: CountStore, layout: CellLayout) -> np.ndarray:
    """Each gene's mean count in the cells that are analysed."""
    cells = len(layout.depth)
    if not store.depth[layout.position < 0].any():
        return store.gene_total / cells
    everyone = Membership(np.array([0, cells]), np.arange(cells, dtype=np.int32))
    return SetTotals(store, layout, everyone).counts(np.arange(len(store.gene_total)))[:, 0] / cells


class _Classes(NamedTuple):
    """Class c is in `sets[start[c]:start[c + 1]]`."""

    of_cell: np.ndarray
    start: np.ndarray
    sets: np.ndarray


class SetTotals:
    """Sums over sets of cells, which may overlap, at the cost of the non-zero counts. Genes must ascend."""

    def __init__(self, store: CountStore, layout: CellLayout, sets: Membership) -> None:
        self.store, self.sets = store, len(sets.sizes)
        shape, rows = (len(layout.position), self.sets), layout.matrix_rows[sets.cell]
        by_cell = sparse.csc_array((np.ones(len(sets.cell), bool), rows, sets.start), shape).tocsr()
        # Cells that are in just the same sets are summed together first. They are told by a 64-bit hash of those.
        hashes = by_cell.astype(np.uint64) @ np.random.default_rng(0).integers(2**64, size=self.sets, dtype=np.uint64)
        _, example, class_of_cell = np.unique(hashes, return_index=True, return_inverse=True)
        by_class = by_cell[example]
        self.classes = _Classes(*(own.astype(np.uint32) for own in (class_of_cell, by_class.indptr, by_class.indices)))

    def counts(self, genes: np.ndarray) -> np.ndarray:
        """Genes x sets."""
        return self._sums(genes, np.iinfo(np.int32).max)

    def detected(self, genes: np.ndarray) -> np.ndarray:
        """Genes x sets: the number of cells with a count."""
        return self._sums(genes, 1)

    def _sums(self, genes: np.ndarray, cap: int) -> np.ndarray:
        def of_block(block: np.ndarray) -> np.ndarray:
            sums = np.zeros((len(block), self.sets), np.int64)
            _sum_by_set(
                self.store.read(block), self.classes, cap, np.zeros(len(self.classes.start) - 1, np.int64), sums
            )
            return sums

        parts = in_parallel(of_block, self.store.blocks(genes, _GENES_AT_ONCE))
        return np.vstack([np.empty((0, self.sets)), *parts])


@kernel
def _sum_by_set(counts: Counts, classes: _Classes, cap: int, by_class: np.ndarray, sums: np.ndarray) -> None:
    words, offsets, genes = counts
    for row in range(len(genes)):
        for slab in range(offsets.shape[1]):
            cell, at, stop = start_run(words, offsets, genes[row], slab)
            while at < stop:
                cell, count, at = read_entry(words, at, cell)
                by_class[classes.of_cell[cell]] += min(np.int64(count), cap)
        for own in range(len(by_class)):
            if by_class[own]:
                for place in range(classes.start[own], classes.start[own + 1]):
                    sums[row, classes.sets[place]] += by_class[own]
                by_class[own] = 0
