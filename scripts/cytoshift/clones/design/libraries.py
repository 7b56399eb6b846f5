"""Makes batches of the sequencing libraries, where those differ in expression."""

from dataclasses import replace

import numpy as np
from scipy import special

from cytoshift import limits
from cytoshift.clones.design.abundant import abundant_genes
from cytoshift.clones.design.totals import gene_counts
from cytoshift.io.clones.cell_covariates import CellCovariates
from cytoshift.io.matrices.store import CountStore

# Fewer genes than this can be a real effect in a clone that fills much of one library.
_DIFFERING_GENES = 3
_DIFFERS_BELOW = 1e-4
_TYPICAL_THETA = 10


def within_libraries(store: CountStore, covariates: CellCovariates) -> CellCovariates:
    """`covariates` itself where the libraries are alike, or are told apart already."""
    if not covariates.library.any():
        return covariates
    finer = np.unique(covariates.group * (covariates.library.max() + 1) + covariates.library, return_inverse=True)[1]
    if _differing_genes(store, covariates.depths(store.depth), covariates.group, finer) < _DIFFERING_GENES:
        return covariates
    limits.enforce("covariate combinations", finer.max() + 1, "covariates and libraries", "Use fewer covariates.")
    return replace(covariates, group=finer)


def _differing_genes(store: CountStore, depth: np.ndarray, group: np.ndarray, finer: np.ndarray) -> int:
    """By an analysis of variance of each abundant gene's residuals. `finer` is numbered in the order of `group`."""
    kept = np.flatnonzero(depth > 0)
    order = kept[np.argsort(finer[kept], kind="stable")]
    position = np.full(len(depth), -1, np.int32)
    position[order] = np.arange(len(order))
    _, group_start, group_size = np.unique(group[order], return_index=True, return_counts=True)
    _, finer_start, finer_size = np.unique(finer[order], return_index=True, return_counts=True)
    between, within = len(finer_size) - len(group_size), max(len(order) - len(finer_size), 1)
    if not between:
        return 0
    share_of_group = depth[order] / np.repeat(np.add.reduceat(depth[order], group_start), group_size)
    differing = 0
    for gene in abundant_genes(store):
        counts = gene_counts(store, gene, position)
        mean = share_of_group * np.repeat(np.add.reduceat(counts, group_start), group_size) + 1e-9
        residual = (counts - mean) / np.sqrt(mean + mean**2 / _TYPICAL_THETA)
        coarse = (np.add.reduceat(residual, group_start) ** 2 / group_size).sum()
        fine = (np.add.reduceat(residual, finer_start) ** 2 / finer_size).sum()
        ratio = (fine - coarse) / between / max(((residual**2).sum() - fine) / within, 0.1)
        differing += special.fdtrc(between, within, ratio) < _DIFFERS_BELOW
        if differing == _DIFFERING_GENES:
            break
    return differing
