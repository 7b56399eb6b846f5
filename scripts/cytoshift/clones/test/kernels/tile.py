"""A tile: the counts and expected counts of eight genes in every cell, a cache line for each cell."""

from typing import NamedTuple

import numpy as np

from cytoshift.clones.design.membership import Membership
from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.test.kernels.lanes import LANES, lane_array, store
from cytoshift.compiled import inner_kernel
from cytoshift.io.matrices.transpose import read_entry, start_run

# A cell's two rows.
COUNT, MEAN = 0, 1
NO_GENE = -1


class GroupedCells(NamedTuple):
    """Group g holds `cell[start[g]:start[g + 1]]`."""

    start: np.ndarray
    cell: np.ndarray


def in_runs_of_sets(layout: CellLayout, sets: Membership) -> tuple[CellLayout, Membership]:
    """For the kernels alone: the same cells, renumbered within their groups so that each set's lie together.

    Reading a set's cells is then a third faster. Each set still lists its cells by stratum, and a cell of several
    sets lies with the first.
    """
    cells = len(layout.depth)
    first_listed = np.full(cells, len(sets.cell))
    np.minimum.at(first_listed, sets.cell, np.arange(len(sets.cell)))
    order = np.lexsort((first_listed, layout.stratum_group[layout.stratum]))
    number = np.empty(cells, np.int32)
    number[order] = np.arange(cells)
    renumbered = layout._replace(
        position=np.where(layout.position >= 0, number[layout.position], layout.position),
        depth=layout.depth[order],
        numeric=layout.numeric.take(order, axis=1),
        reference=layout.reference[order],
        stratum=layout.stratum[order],
    )
    return renumbered, Membership(sets.start, number[sets.cell])


def empty_tile(layout: CellLayout) -> np.ndarray:
    """Single precision holds every count exactly. All arithmetic is in double precision.

    A last row takes the counts of the cells that are left out, at -1, which is faster than telling them apart.
    """
    return lane_array(len(layout.depth) + 1, 2, dtype=np.float32)


def grouped_cells(layout: CellLayout, chosen: np.ndarray) -> GroupedCells:
    cell = np.flatnonzero(chosen)
    return GroupedCells(np.searchsorted(cell, layout.group_start), cell.astype(np.int32))


@inner_kernel
def load_genes(words: np.ndarray, offsets: np.ndarray, genes: np.ndarray, layout: CellLayout, tile: np.ndarray) -> None:
    """Fills the tile with a gene for each lane, or NO_GENE. The means start as the depths."""
    position, depth = layout.position, layout.depth
    for cell in range(len(depth)):
        store(tile, (cell, COUNT), 0.0)
        store(tile, (cell, MEAN), depth[cell])
    # Slab by slab, as a slab's cells fit in the processor's cache.
    for slab in range(offsets.shape[1]):
        for lane in range(LANES):
            gene = genes[lane]
            if gene == NO_GENE:
                continue
            cell, at, stop = start_run(words, offsets, gene, slab)
            while at < stop:
                cell, count, at = read_entry(words, at, cell)
                tile[position[cell], COUNT, lane] = np.int32(count)
