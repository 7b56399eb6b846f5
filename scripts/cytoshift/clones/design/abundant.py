"""The genes that weigh in a cell's total, and so say most about its depth and its batch."""

import numpy as np

from cytoshift.io.matrices.store import CountStore

_BY_PEAK = 50  # such as an immunoglobulin, which fills the cells of one small clone


def abundant_genes(store: CountStore, by_total: int = 100) -> np.ndarray:
    """The genes with the highest totals, and some others with the highest single counts."""
    ranked = np.argsort(-store.gene_total, kind="stable")
    others = ranked[by_total:]
    genes = np.r_[ranked[:by_total], others[np.argsort(-store.gene_peak[others], kind="stable")[:_BY_PEAK]]]
    return np.sort(genes[store.gene_total[genes] > 0])
