"""Genes' counts, summed over sets of cells or cell by cell."""

import numpy as np
from scipy import sparse

from cytoshift.clones.design.membership import Membership
from cytoshift.clones.design.strata import CellLayout
from cytoshift.compiled import kernel
from cytoshift.io.matrices.store import CountStore
from cytoshift.io.matrices.transpose import read_entry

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
        at, stop = np.uint64(offsets[gene, slab]), np.uint64(offsets[gene + 1, slab])
        while at < stop:
            cell, count, at = read_entry(words, at)
            if position[cell] >= 0:
                counts[position[cell]] += count


def gene_means(store: CountStore, layout: CellLayout) -> np.ndarray:
    """Each gene's mean count in the cells that are analysed."""
    cells = len(layout.depth)
    if not store.depth[layout.position < 0].any():
        return store.gene_total / cells
    everyone = Membership(np.array([0, cells]), np.arange(cells, dtype=np.int32))
    return SetTotals(store, layout, everyone).counts(np.arange(len(store.gene_total)))[:, 0] / cells


class SetTotals:
    """Sums over sets of cells, which may overlap, at the cost of the non-zero counts. Genes must ascend."""

    def __init__(self, store: CountStore, layout: CellLayout, sets: Membership) -> None:
        self.store, self.sets = store, len(sets.sizes)
        shape, rows = (len(layout.position), self.sets), layout.matrix_rows[sets.cell]
        by_cell = sparse.csc_array((np.ones(len(sets.cell), bool), rows, sets.start), shape).tocsr()
        self.cell_start, self.cell_sets = by_cell.indptr.astype(np.uint32), by_cell.indices.astype(np.uint32)

    def counts(self, genes: np.ndarray) -> np.ndarray:
        """Genes x sets."""
        return self._sums(genes, np.iinfo(np.int32).max)

    def detected(self, genes: np.ndarray) -> np.ndarray:
        """Genes x sets: the number of cells with a count."""
        return self._sums(genes, 1)

    def _sums(self, genes: np.ndarray, cap: int) -> np.ndarray:
        parts = [
            _sum_by_set(*self.store.read(block), self.cell_start, self.cell_sets, self.sets, cap)
            for block in self.store.blocks(genes, _GENES_AT_ONCE)
        ]
        return np.vstack([np.empty((0, self.sets)), *parts])


@kernel
def _sum_by_set(
    words: np.ndarray,
    offsets: np.ndarray,
    genes: np.ndarray,
    cell_start: np.ndarray,
    cell_sets: np.ndarray,
    sets: int,
    cap: int,
) -> np.ndarray:
    out = np.zeros((len(genes), sets))
    for row, gene in enumerate(genes):
        sums = out[row]
        for slab in range(offsets.shape[1]):
            at, stop = np.uint64(offsets[gene, slab]), np.uint64(offsets[gene + 1, slab])
            while at < stop:
                cell, count, at = read_entry(words, at)
                for own in range(cell_start[cell], cell_start[cell + 1]):
                    sums[cell_sets[own]] += min(count, cap)
    return out
