"""Sets of cells, such as clones, in the kernels' order."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cytoshift.clones.design.strata import CellLayout


class Membership(NamedTuple):
    """Set s holds `cell[start[s]:start[s + 1]]`. Sorted, so cells of one stratum or group stand together."""

    start: np.ndarray
    cell: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.start)

    @property
    def owner(self) -> np.ndarray:
        """The set of each entry of `cell`."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def cells_of(self, clone: int) -> np.ndarray:
        return self.cell[self.start[clone] : self.start[clone + 1]]

    def first(self, sets: int) -> "Membership":
        return Membership(self.start[: sets + 1], self.cell[: self.start[sets]])

    def only(self, chosen: np.ndarray) -> "Membership":
        return Membership(np.r_[0, np.cumsum(self.sizes[chosen])], self.cell[chosen[self.owner]])

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each set's total of a value that every cell has."""
        return np.diff(np.r_[0, np.cumsum(values[self.cell])][self.start])

    def sums_by_group(self, values: np.ndarray, layout: CellLayout) -> sparse.csr_array:
        """Sets x groups."""
        shape = (len(self.sizes), layout.groups)
        return sparse.csr_array((values[self.cell], (self.owner, layout.group[self.cell])), shape)


def membership(clone: np.ndarray, position: np.ndarray, clones: int) -> Membership:
    """From a row for each cell of each clone. Repeats count once, and cells that are left out not at all."""
    keys = np.sort((clone.astype(np.int64) << 32 | position)[position >= 0])
    keys = keys[np.diff(keys, prepend=-1) > 0]  # ten times faster than np.unique
    return Membership(np.searchsorted(keys >> 32, np.arange(clones + 1)), (keys & 0xFFFFFFFF).astype(np.int32))


def joined_sets(first: Membership, second: Membership) -> Membership:
    return Membership(np.r_[first.start, first.start[-1] + second.start[1:]], np.r_[first.cell, second.cell])


def matched_random_sets(clones: Membership, layout: CellLayout, rng: np.random.Generator) -> Membership:
    """For every clone, as many random reference cells from each of its strata, but never over half of them."""
    reference = np.flatnonzero(layout.reference)
    pools = np.split(reference, np.searchsorted(layout.stratum[reference], np.arange(1, len(layout.stratum_group))))
    keys, counts = np.unique(clones.owner * len(pools) + layout.stratum[clones.cell], return_counts=True)
    owner, stratum = np.divmod(keys, len(pools))
    counts = np.minimum(counts, np.array([(len(pool) + 1) // 2 for pool in pools])[stratum])
    drawn = [rng.choice(pools[own], count, replace=False) for own, count in zip(stratum, counts, strict=True)]
    return membership(np.repeat(owner, counts), np.concatenate([clones.cell[:0], *drawn]), len(clones.sizes))
