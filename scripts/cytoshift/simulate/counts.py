"""The model that counts are simulated from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from cytoshift.errors import UserError
from cytoshift.io.entries import Entries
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


def simulate_counts(depth: Any, shares: Any, lfc: Any = 0, theta: Any = 100, seed: int = 1) -> sparse.csr_matrix:
    """Cells x genes of negative-binomial counts with mean depth x share x 2^lfc.

    `depth` has a value for each cell and `shares` for each gene. `theta` is a number or has a value for each
    gene. `lfc` is a number, or has a value for each gene, or for each cell and gene, sparse or dense.
    """
    depth, shares = np.asarray(depth, float), np.asarray(shares, float)
    try:
        theta = np.broadcast_to(theta, shares.shape).astype(float)
        if np.ndim(lfc) < 2 and not sparse.issparse(lfc):
            shares, lfc = shares * np.exp2(lfc), None
        elif (lfc := sparse.csr_array(lfc)).shape != (len(depth), len(shares)):
            raise ValueError("lfc must be cells x genes")
    except ValueError as error:
        raise UserError(f"simulate_counts: the sizes of the arguments do not agree ({error}).") from None
    if (
        not all(
            own.ndim == 1 and own.size and np.isfinite(own).all() and own.min() >= 0 for own in (depth, shares, theta)
        )
        or not theta.all()
    ):
        raise UserError("simulate_counts: depth and shares must be vectors that are not negative, and theta positive.")
    return CountModel(depth, shares, theta, lfc).matrix(seed)
