"""Maximum-likelihood dispersions, from sums over cells of nearly equal depth.

In alpha = 1 / theta, a count y with the mean m has the log-likelihood

    sum over k < y of log(1 + k alpha)  -  (y + 1 / alpha) log(1 + alpha m)  +  a constant.

The first part needs only how many counts exceed each k. The second is linear in y, so cells of one mean need only
their number and their total. A gene therefore costs one pass over its non-zero counts.
"""

import math
from typing import NamedTuple

import numpy as np

from cytoshift.compiled import inner_kernel, kernel
from cytoshift.io.matrices.store import Counts
from cytoshift.io.matrices.transpose import read_entry, start_run

_LOWEST, _HIGHEST = 1e-5, 1e3
_TOLERANCE = 1e-3  # of the last step, relative to alpha; the error that it leaves is about its square


class DepthBins(NamedTuple):
    """Cells of one group and of nearly equal depth."""

    of_cell: np.ndarray  # in the matrix's order; -1 for a cell that is left out
    cells: np.ndarray
    share: np.ndarray  # one cell's share of its group's depth
    group_start: np.ndarray


def raw_dispersions(counts: Counts, peaks: np.ndarray, bins: DepthBins) -> np.ndarray:
    """Each gene's alpha around its Poisson fit. `peaks` are their largest counts."""
    alpha, size = np.empty(len(peaks)), len(bins.cells)
    _fit_genes(
        counts, peaks, bins, np.empty(peaks.max() + 1, np.int64), np.empty(size, np.int64), np.empty(size), alpha
    )
    return alpha


@kernel
def _fit_genes(
    counts: Counts,
    peaks: np.ndarray,
    bins: DepthBins,
    frequency: np.ndarray,
    total: np.ndarray,
    mean: np.ndarray,
    alpha: np.ndarray,
) -> None:
    for row in range(len(alpha)):
        exceeding = frequency[: peaks[row] + 1]
        _tally(counts, counts.genes[row], bins.of_cell, exceeding, total)
        for group in range(len(bins.group_start) - 1):
            group_total = 0
            for own in range(bins.group_start[group], bins.group_start[group + 1]):
                group_total += total[own]
            for own in range(bins.group_start[group], bins.group_start[group + 1]):
                mean[own] = group_total * bins.share[own]
        alpha[row] = _maximise(exceeding, bins.cells, total, mean)


@inner_kernel
def _tally(counts: Counts, gene: int, bin_of_cell: np.ndarray, exceeding: np.ndarray, total: np.ndarray) -> None:
    """Fills in how many counts exceed each number, and each bin's total."""
    words, offsets, _ = counts
    for k in range(len(exceeding)):
        exceeding[k] = 0
    for own in range(len(total)):
        total[own] = 0
    for slab in range(offsets.shape[1]):
        cell, at, stop = start_run(words, offsets, gene, slab)
        while at < stop:
            cell, count, at = read_entry(words, at, cell)
            if bin_of_cell[cell] >= 0:
                total[np.uint32(bin_of_cell[cell])] += np.int64(count)
                exceeding[count] += 1
    above = 0
    for k in range(len(exceeding) - 1, -1, -1):
        exceeding[k], above = above, above + exceeding[k]


@inner_kernel
def _maximise(exceeding: np.ndarray, cells: np.ndarray, total: np.ndarray, mean: np.ndarray) -> float:
    """Newton's method from the moment estimate, which is its first step from zero, kept within a bracket."""
    score = information = counts = 0.0
    for k in range(len(exceeding)):
        score += exceeding[k] * k
    for own in range(len(cells)):
        score -= total[own] * mean[own]
        information += cells[own] * mean[own] * mean[own] / 2
        counts += total[own]
    alpha = (score + information) / max(information, 1e-300)
    if alpha <= 0:
        # Less variable than Poisson, by chance. Cutting these off at zero would bias the smoothed trend.
        return alpha

    low, high, typical_mean = _LOWEST, _HIGHEST, 2 * information / counts
    alpha = min(max(alpha, low), high)
    for _ in range(50):
        score, slope = _score_and_slope(alpha, exceeding, cells, total, mean)
        if score > 0:
            low = alpha
        else:
            high = alpha
        # The score times (1 + alpha m)^2 has the same root, and is nearly a straight line.
        step = -score / (slope + 2 * score * typical_mean / (1 + alpha * typical_mean))
        if not low <= alpha + step <= high:
            step = math.sqrt(low * high) - alpha
        alpha += step
        if abs(step) < _TOLERANCE * alpha:
            break
    return alpha


@inner_kernel
def _score_and_slope(
    alpha: float, exceeding: np.ndarray, cells: np.ndarray, total: np.ndarray, mean: np.ndarray
) -> tuple[float, float]:
    theta, score, slope = 1 / alpha, 0.0, 0.0
    for k in range(len(exceeding)):
        term = k / (1 + k * alpha)
        score += exceeding[k] * term
        slope -= exceeding[k] * term * term
    for own in range(len(cells)):
        term = mean[own] / (1 + alpha * mean[own])
        of_zeros = cells[own] * theta * (theta * math.log1p(alpha * mean[own]) - term)
        score += of_zeros - total[own] * term
        slope += (total[own] + cells[own] * theta) * term * term - 2 * theta * of_zeros
    return score, slope
