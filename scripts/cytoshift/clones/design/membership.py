"""The cells of every clone, in the kernels' order."""

from typing import NamedTuple

import numpy as np

from cytoshift.clones.design.strata import CellLayout


class Membership(NamedTuple):
    """Clone c holds `cell[start[c]:start[c + 1]]`. Sorted, so cells of one stratum or group stand together."""

    start: np.ndarray
    cell: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.start)

    def cells_of(self, clone: int) -> np.ndarray:
        return self.cell[self.start[clone] : self.start[clone + 1]]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each clone's total of a value that every cell has."""
        return np.diff(np.r_[0, np.cumsum(values[self.cell])][self.start])


def membership(clone: np.ndarray, position: np.ndarray, clones: int) -> Membership:
    """From a row for each cell of each clone. Repeats count once, and cells that are left out not at all."""
    keys = np.unique((clone.astype(np.int64) << 32 | position)[position >= 0])
    return Membership(np.searchsorted(keys >> 32, np.arange(clones + 1)), (keys & 0xFFFFFFFF).astype(np.int32))


def matched_random_sets(clones: Membership, layout: CellLayout, rng: np.random.Generator) -> Membership:
    """For every clone, as many random cells from each of its strata."""
    stratum_start = np.searchsorted(layout.stratum, np.arange(len(layout.stratum_group) + 1))
    owner = np.repeat(np.arange(len(clones.sizes)), clones.sizes)
    strata = layout.stratum[clones.cell]
    first = np.flatnonzero(np.diff(owner, prepend=-1) | np.diff(strata, prepend=-1))
    drawn = [
        stratum_start[stratum] + rng.choice(stratum_start[stratum + 1] - stratum_start[stratum], count, False)
        for stratum, count in zip(strata[first], np.diff(first, append=len(owner)), strict=True)
    ]
    return membership(owner, np.concatenate([clones.cell[:0], *drawn]), len(clones.sizes))
