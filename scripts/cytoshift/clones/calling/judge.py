"""Judges each library's entries by itself, and refuses counts that hold no signal."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cytoshift.clones.calling.mixture import real_probabilities
from cytoshift.errors import UserError
from cytoshift.io.clones.libraries import Libraries

_FEWEST_CELLS = 100  # smaller libraries are judged together
_SURE = 0.9
# Noise of some kinds is also split in two by the mixture, but then its "real" counts are tiny, or mostly doubtful.
_LEAST_MEDIAN_UMIS, _LEAST_SURE_SHARE, _LEAST_UMI_SHARE = 3, 0.6, 0.01
_FEW_TAGS, _FULL, _LEAST_ENRICHMENT = 8, 0.5, 1.2
_FALSE_SHARE = 0.012
_LIKELY, _ALWAYS_ENOUGH = 0.5, 0.8


class Judgement(NamedTuple):
    real: np.ndarray  # the probability of each stored entry
    accepted: np.ndarray
    usable: np.ndarray  # of each library


def judge_entries(
    umis: sparse.csr_array, libraries: Libraries, min_umis: int | None, what: str, source: str
) -> Judgement:
    """`what` is "guide" or "barcode". With `min_umis`, that decides, and the probabilities are only reported."""
    real, accepted = np.zeros(umis.nnz, np.float32), np.zeros(umis.nnz, bool)
    sizes = np.bincount(libraries.of_cell, minlength=len(libraries.names))
    pool = np.where(sizes < _FEWEST_CELLS, sizes.argmin(), np.arange(len(sizes)))
    pool_of_cell = pool[libraries.of_cell]
    cells_by_pool = np.split(np.argsort(pool_of_cell, kind="stable"), np.cumsum(np.bincount(pool_of_cell))[:-1])
    usable = np.zeros(len(sizes), bool)
    for number, cells in enumerate(cells_by_pool):
        own, places = _rows(umis, cells)
        if not own.nnz:
            continue
        probability = real_probabilities(own, clonal=what == "barcode")
        if min_umis or (_has_signal(own.data, probability) and not _is_one_soup(own, probability)):
            usable[number], real[places] = True, probability
            accepted[places] = own.data >= min_umis if min_umis else _accept(probability)
    if not accepted.any():
        raise UserError(f"{source}: {_why_nothing(umis, min_umis, what)}")
    return Judgement(real, accepted, usable[pool])


def _rows(umis: sparse.csr_array, cells: np.ndarray) -> tuple[sparse.csr_array, np.ndarray | slice]:
    """Those rows, and the places of their entries."""
    if len(cells) == umis.shape[0]:
        return umis, slice(None)
    own = umis[cells]
    return own, np.arange(own.nnz) + np.repeat(umis.indptr[cells] - own.indptr[:-1], np.diff(own.indptr))


def _has_signal(umis: np.ndarray, real: np.ndarray) -> bool:
    """Counts with no single UMI among them were filtered before, so that small ones are not suspect."""
    likely = umis[real > _LIKELY]
    return bool(
        likely.sum() > _LEAST_UMI_SHARE * umis.sum()
        and (umis.min() > 1 or 2 * np.count_nonzero(likely >= _LEAST_MEDIAN_UMIS) >= len(likely))
        and np.count_nonzero(real > _SURE) >= _LEAST_SURE_SHARE * real.sum()
    )


def _is_one_soup(umis: sparse.csr_array, real: np.ndarray) -> bool:
    """Whether most cells show most of many tags, and the likely counts are no more than their tag's share."""
    cell_totals, tag_totals = umis.sum(axis=1), umis.sum(axis=0)
    n_tags = np.count_nonzero(tag_totals)
    if n_tags <= _FEW_TAGS or umis.nnz < _FULL * n_tags * np.count_nonzero(cell_totals):
        return False
    likely = sparse.csr_array((real > _LIKELY, umis.indices, umis.indptr), umis.shape)
    by_chance = cell_totals @ (likely @ (tag_totals / tag_totals.sum()))
    return bool(umis.data[real > _LIKELY].sum() < _LEAST_ENRICHMENT * by_chance)


def _accept(real: np.ndarray) -> np.ndarray:
    """Accepting whatever is likelier real than not makes the fewest errors. But a wrong call costs more than a missed
    one, so the bar is raised, up to a point, until few of the accepted entries are expected to be stray.
    """
    likely = real[real > _LIKELY]
    sure = likely[likely > _ALWAYS_ENOUGH]
    doubtful = np.sort(likely[likely <= _ALWAYS_ENOUGH])[::-1]
    expected_false = (1 - sure).sum() + np.cumsum(1 - doubtful)
    affordable = doubtful[expected_false <= _FALSE_SHARE * (len(sure) + 1 + np.arange(len(doubtful)))]
    return real >= affordable[-1] if len(affordable) else real > _ALWAYS_ENOUGH


def _why_nothing(umis: sparse.csr_array, min_umis: int | None, what: str) -> str:
    if not umis.nnz:
        return f"no cell has a {what} UMI. Check that these are the {what}s' counts, from the same cells as the matrix."
    if min_umis:
        return f"no count reaches min_umis, {min_umis:,}; the largest is {umis.data.max():,}. Lower or remove min_umis."
    return (
        f"the {what} UMIs hold no usable signal: no counts stand out clearly from the stray ones. "
        f"{np.mean(umis.data == 1):.0%} of the counts are a single UMI, and the largest is {umis.data.max():,}. Check "
        f"that these are raw UMI counts of the {what}s, and that their capture worked. To accept every count from a "
        "fixed size all the same, set min_umis."
    )
