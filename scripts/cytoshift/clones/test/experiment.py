"""Everything that the tests need to know about one experiment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cytoshift.clones.design.comparison import Comparison
from cytoshift.clones.design.membership import Membership
from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.test.kernels.pairs import fit_nulls
from cytoshift.clones.test.kernels.tile import in_runs_of_sets
from cytoshift.io.matrices.store import CountStore


@dataclass(frozen=True)
class Experiment:
    store: CountStore
    comparison: Comparison
    theta: np.ndarray

    @property
    def layout(self) -> CellLayout:
        return self.comparison.layout

    @property
    def sets(self) -> Membership:
        return self.comparison.sets

    @cached_property
    def for_kernels(self) -> tuple[CellLayout, Membership]:
        return in_runs_of_sets(self.layout, self.sets)

    def null_fit(self, gene: int) -> tuple[np.ndarray, np.ndarray]:
        """A gene's counts and their expected values without any clone, in the layout's order."""
        (fit,) = fit_nulls(self.store, np.array([gene]), self.theta, self.layout)
        return fit.counts, fit.means
