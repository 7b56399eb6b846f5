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
    """By an analysis of variance of each abundant gene's residuals."""
    kept = depth > 0
    position = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)
    depth, group, finer = depth[kept], *(np.unique(own[kept], return_inverse=True)[1] for own in (group, finer))
    if not kept.any() or finer.max() == group.max():
        return 0
    between, within = finer.max() - group.max(), max(len(depth) - finer.max() - 1, 1)
    differing = 0
    for gene in abundant_genes(store):
        counts = gene_counts(store, gene, position)
        mean = depth * (np.bincount(group, counts) / np.bincount(group, depth))[group] + 1e-9
        residual = (counts - mean) / np.sqrt(mean + mean**2 / _TYPICAL_THETA)
        coarse, fine = ((np.bincount(own, residual) ** 2 / np.bincount(own)).sum() for own in (group, finer))
        ratio = (fine - coarse) / between / max(((residual**2).sum() - fine) / within, 0.1)
        differing += special.fdtrc(between, within, ratio) < _DIFFERS_BELOW
        if differing == _DIFFERING_GENES:
            break
    return differing
