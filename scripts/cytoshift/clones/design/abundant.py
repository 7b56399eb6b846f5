"""The genes that weigh in a cell's total, and so say most about its depth and its batch."""

import numpy as np

from cytoshift.io.matrices.store import CountStore

_BY_TOTAL = 100
_BY_PEAK = 50  # such as an immunoglobulin, which fills the cells of one small clone


def abundant_genes(store: CountStore) -> np.ndarray:
    by_total = np.argsort(-store.gene_total, kind="stable")
    others = by_total[_BY_TOTAL:]
    genes = np.r_[by_total[:_BY_TOTAL], others[np.argsort(-store.gene_peak[others], kind="stable")[:_BY_PEAK]]]
    return np.sort(genes[store.gene_total[genes] > 0])
