"""Everything that the tests need to know about one experiment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cytoshift.clones.design.membership import Membership
from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.design.totals import gene_counts, gene_means
from cytoshift.clones.test.kernels.null_model import fit_null
from cytoshift.io.matrices.store import CountStore


@dataclass(frozen=True)
class Experiment:
    store: CountStore
    layout: CellLayout
    clones: Membership
    theta: np.ndarray

    @cached_property
    def gene_mean(self) -> np.ndarray:
        return gene_means(self.store, self.layout)

    def other_cells(self) -> np.ndarray:
        """For each clone, the number of cells that it is compared with."""
        return (self.layout.reference.sum() - self.clones.sums(self.layout.reference)).astype(np.int64)

    def null_fit(self, gene: int) -> tuple[np.ndarray, np.ndarray]:
        """A gene's counts and their expected values without any clone, in the layout's order."""
        counts, expected = gene_counts(self.store, gene, self.layout.position), np.empty(len(self.layout.depth))
        fit_null(counts, float(self.theta[gene]), self.layout, expected)
        return counts, expected
