"""Pairs of a set of cells and a gene, by their indices."""

from typing import NamedTuple

import numpy as np


class Pairs(NamedTuple):
    clone: np.ndarray  # among the comparison's sets, so that a screen's targets follow its guides
    gene: np.ndarray

    @classmethod
    def crossing(cls, clones: np.ndarray, genes: np.ndarray) -> "Pairs":
        return cls(np.tile(clones, len(genes)), np.repeat(genes, len(clones)))

    @property
    def keys(self) -> np.ndarray:
        """One number for each pair, which sorts by gene and then by clone."""
        return self.gene.astype(np.int64) << 32 | self.clone

    def take(self, rows: np.ndarray | slice) -> "Pairs":
        return Pairs(self.clone[rows], self.gene[rows])

    def places(self, others: "Pairs") -> np.ndarray:
        """Where each of the others is among these sorted pairs, or -1."""
        keys, wanted = np.r_[self.keys, np.iinfo(np.int64).max], others.keys
        place = np.searchsorted(keys, wanted)
        return np.where(keys[place] == wanted, place, -1)

    def of_genes(self, genes: np.ndarray) -> "Pairs":
        """Of sorted pairs, those from the first of these ascending genes to the last."""
        first, stop = np.searchsorted(self.gene, [genes[0], genes[-1] + 1]) if len(genes) else (0, 0)
        return self.take(slice(first, stop))


def distinct(*lists: Pairs) -> Pairs:
    """The pairs of all the lists, each once, sorted."""
    keys = np.unique(np.concatenate([pairs.keys for pairs in lists]))
    return Pairs(keys & 0xFFFFFFFF, keys >> 32)
