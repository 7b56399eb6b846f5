"""Everything that the tests need to know about one experiment."""

from dataclasses import dataclass

import numpy as np

from cytoshift.clones.kernels.null_model import fit_null, load_gene
from cytoshift.clones.membership import Membership
from cytoshift.clones.strata import CellLayout
from cytoshift.io.store import CountStore


@dataclass(frozen=True)
class Experiment:
    store: CountStore
    layout: CellLayout
    clones: Membership
    theta: np.ndarray

    def other_cells(self) -> np.ndarray:
        """For each clone, the number of cells that it is compared with."""
        return (self.layout.reference.sum() - self._clone_sums(self.layout.reference)).astype(np.int64)

    def clone_depths(self) -> np.ndarray:
        return self._clone_sums(self.layout.depth)

    def _clone_sums(self, values: np.ndarray) -> np.ndarray:
        return np.diff(np.r_[0, np.cumsum(values[self.clones.cell])][self.clones.start])

    def null_fit(self, gene: int) -> tuple[np.ndarray, np.ndarray]:
        """A gene's counts and their expected values without any clone, in the layout's order."""
        counts, expected = np.empty((2, len(self.layout.depth)))
        load_gene(self.store.entries(), self.store.offsets, int(gene), self.layout.position, counts)
        fit_null(counts, float(self.theta[gene]), self.layout, expected)
        return counts, expected
