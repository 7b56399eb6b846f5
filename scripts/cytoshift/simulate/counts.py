"""The model that counts are simulated from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cytoshift.io.matrices.entries import Entries
from cytoshift.seeds import generator
from cytoshift.simulate.draw import draw_nonzero

_SLAB_DRAWS = 4_000_000


@dataclass(frozen=True)
class CountModel:
    """A count's mean is its cell's depth times its gene's share, times any changes."""

    depth: np.ndarray
    shares: np.ndarray
    theta: np.ndarray
    lfc: sparse.csr_array | None = None  # cells x genes
    batch: np.ndarray | None = None
    batch_factor: np.ndarray | None = None  # batches x genes
    member: sparse.csr_array | None = None  # cells x clones
    clone_sd: float = 0

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.depth), len(self.shares)

    def slabs(self, seed: int) -> Iterator[Entries]:
        """Cells in order, a few at a time."""
        rng, step = generator(seed, "counts"), max(_SLAB_DRAWS // self.shape[1], 1)
        for first in range(0, self.shape[0], step):
            cell, gene, count = draw_nonzero(rng, self._means(slice(first, first + step), seed), self.theta)
            yield Entries(cell + np.int32(first), gene.copy(), count.copy())

    def matrix(self, seed: int) -> sparse.csr_matrix:
        cell, gene, count = map(np.concatenate, zip(*self.slabs(seed), strict=True))
        return sparse.csr_matrix((count, gene, np.searchsorted(cell, np.arange(self.shape[0] + 1))), self.shape)

    def _means(self, cells: slice, seed: int) -> np.ndarray:
        means = np.outer(self.depth[cells], self.shares)
        if self.batch is not None and self.batch_factor is not None:
            means *= self.batch_factor[self.batch[cells]]
        if self.lfc is not None:
            changed = self.lfc[cells].tocoo()
            means[changed.row, changed.col] *= np.exp2(changed.data)
        if self.member is not None and self.clone_sd:
            for cell, clone in zip(*self.member[cells].nonzero(), strict=True):
                means[cell] *= np.exp(generator(seed, "inherited", clone).normal(0, self.clone_sd, self.shape[1]))
        return means
