"""Random intercepts and slopes, and sums over the samples of each level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


def level_sums(level: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Adds up the rows of `values` that share a level."""
    sums = np.zeros((level.max() + 1, *values.shape[1:]))
    np.add.at(sums, level, values)
    return sums


@dataclass(frozen=True)
class RandomEffect:
    """Adds loading[i] * effect[level[i]] to sample i. An intercept's loading is 1, and a slope's is a covariate."""

    name: str
    level: np.ndarray  # every level from 0 up has a sample
    loading: np.ndarray

    @cached_property
    def levels(self) -> int:
        return int(self.level.max()) + 1

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.level, kind="stable")
        return order, np.searchsorted(self.level[order], np.arange(self.levels))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For types x samples x anything, each level's sum of the values times their loadings."""
        order, starts = self._runs
        loading = self.loading.reshape(-1, *[1] * (values.ndim - 2))
        return np.add.reduceat((values * loading)[:, order], starts, axis=1)

    def columns(self) -> np.ndarray:
        """Samples x levels."""
        return (self.level[:, None] == np.arange(self.levels)) * self.loading[:, None]

    def of_samples(self, samples: np.ndarray) -> "RandomEffect":
        return RandomEffect(self.name, np.unique(self.level[samples], return_inverse=True)[1], self.loading[samples])
