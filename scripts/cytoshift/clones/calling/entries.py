"""The entries of one library that the mixture judges, and their sums by cell and by tag."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cytoshift.clones.calling.shapes import COLUMN_OF_COUNT, LARGEST_COUNT
from cytoshift.compiled import inline_kernel, kernel

_SAMPLED_SINGLES = 4000

# The columns of the sums. Each entry counts as real by its probability, and as stray by the rest.
REAL, REAL_SQUARED, REAL_UMIS, STRAY_UMIS, STRAY_SQUARED, RESIDUAL, RESIDUAL_SQUARED, EXPOSURE, _SUMS = range(9)


class Entries(NamedTuple):
    """Most entries hold one UMI. Those are stray, so they are summed once, and only a sample is kept one by one."""

    starts: np.ndarray  # of each cell's entries
    tag: np.ndarray  # numbered among the tags that the library shows
    umis: np.ndarray
    column: np.ndarray  # of the count, in the tables of shapes
    other_singles_by_cell: np.ndarray
    other_singles_by_tag: np.ndarray
    singles_per_sampled: float


def select_entries(counts: sparse.csr_array) -> tuple[Entries, np.ndarray]:
    """Also gives the place of each among the stored entries of `counts`."""
    single = counts.data == 1
    n_singles = int(np.count_nonzero(single))
    stride = max(n_singles // _SAMPLED_SINGLES, 1)
    chosen = ~single
    chosen[::stride] = True
    places = np.flatnonzero(chosen)
    starts = np.searchsorted(places, counts.indptr)
    tag, umis = counts.indices[places], counts.data[places]
    entries_by_tag = np.bincount(counts.indices)
    shown = entries_by_tag > 0
    entries = Entries(
        starts,
        (np.cumsum(shown, dtype=np.int32) - 1)[tag],
        umis.astype(np.float32),
        COLUMN_OF_COUNT[np.minimum(umis, LARGEST_COUNT)],
        np.diff(counts.indptr - starts),
        (entries_by_tag - np.bincount(tag, minlength=len(shown)))[shown],
        n_singles / max(int(np.count_nonzero(umis == 1)), 1),
    )
    return entries, places


@inline_kernel
def effect_of_others(sums: np.ndarray, row: int, real: float, residual: float, shrinkage: float) -> float:
    """The mean residual of the other real entries of a cell or tag, shrunk towards zero."""
    return (sums[row, RESIDUAL] - real * residual) / (sums[row, REAL] - real + shrinkage)


@inline_kernel
def _add(sums: np.ndarray, row: int, real: float, umis: float, residual: float) -> None:
    sums[row, REAL] += real
    sums[row, REAL_SQUARED] += real * real
    sums[row, REAL_UMIS] += real * umis
    sums[row, STRAY_UMIS] += (1 - real) * umis
    sums[row, STRAY_SQUARED] += ((1 - real) * umis) ** 2
    sums[row, RESIDUAL] += real * residual
    sums[row, RESIDUAL_SQUARED] += (real * residual) ** 2


@kernel
def _sums_of_singles(singles: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(singles), _SUMS))
    for row in range(len(singles)):
        sums[row, STRAY_UMIS] = sums[row, STRAY_SQUARED] = singles[row]
    return sums


@kernel
def sum_by_tag(entries: Entries, real: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """`residuals` holds, for each column of counts, its log less the mean log of the real counts."""
    sums = _sums_of_singles(entries.other_singles_by_tag)
    for entry in range(len(real)):
        _add(sums, entries.tag[entry], real[entry], entries.umis[entry], residuals[entries.column[entry]])
    return sums


@kernel
def sum_by_cell(
    entries: Entries, real: np.ndarray, residuals: np.ndarray, by_tag: np.ndarray, tag_shrinkage: float
) -> np.ndarray:
    """Here a residual is what the tag's effect leaves.

    Stray UMIs cannot be seen under a real count, so a cell's exposure is the share of them that falls on other tags.
    """
    sums = _sums_of_singles(entries.other_singles_by_cell)
    per_stray_umi = 1 / (by_tag[:, STRAY_UMIS].sum() + 1)
    for cell in range(len(sums)):
        sums[cell, EXPOSURE] = 1
        for entry in range(entries.starts[cell], entries.starts[cell + 1]):
            tag, own, residual = entries.tag[entry], real[entry], residuals[entries.column[entry]]
            residual -= effect_of_others(by_tag, tag, own, residual, tag_shrinkage)
            _add(sums, cell, own, entries.umis[entry], residual)
            sums[cell, EXPOSURE] -= own * by_tag[tag, STRAY_UMIS] * per_stray_umi
    return sums


@kernel
def expose_tags(entries: Entries, real: np.ndarray, cell_rate: np.ndarray, by_tag: np.ndarray) -> None:
    """A tag's exposure is the sum of the stray rates of the cells that do not carry it."""
    by_tag[:, EXPOSURE] = cell_rate.sum() * 1.02  # a little is left, even if every cell carries the tag
    for cell in range(len(cell_rate)):
        for entry in range(entries.starts[cell], entries.starts[cell + 1]):
            by_tag[entries.tag[entry], EXPOSURE] -= real[entry] * cell_rate[cell]
