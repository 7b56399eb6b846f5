"""The negative-binomial fit of one pair, at the cost of the clone's size.

Each group of cells has its own rate, and the clone's cells have that rate times a fold change. What the
other cells contribute is the gene's total over all reference cells, minus the clone's part. Those totals are
smooth in the rate: with w = 1 / (theta + m), 1 / (theta + m (1 + e)) = w * sum of (-m w e)^k. So one pass
over the cells gives power series that serve every clone.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.test.kernels.null_model import step_factor
from cytoshift.compiled import inner_kernel, kernel

TERMS = 6
_SERIES_REACH = 0.08  # the first term left out is then below 3e-7 of the sum
# Rows of a group's series: sums over reference cells of y w, m w and y^2 w / m, each times (m w)^k.
_COUNT, _MEAN, _SQUARE = 0, 1, 2
# Columns of a group's totals over its reference cells.
CELLS, COUNTS, EXPECTED, PEARSON, _LARGEST_SHARE = range(5)


class Gene(NamedTuple):
    y: np.ndarray
    m: np.ndarray
    series: np.ndarray  # groups x 3 x TERMS
    totals: np.ndarray  # groups x 5


class Clone(NamedTuple):
    """Scratch space for the clone at hand: its cells, in a run for each group where it has a comparison."""

    y: np.ndarray
    m: np.ndarray
    reference: np.ndarray
    run_start: np.ndarray
    run_group: np.ndarray
    rate: np.ndarray
    own_step: np.ndarray
    coupling: np.ndarray


@kernel
def expand(gene: Gene, theta: float, layout: CellLayout) -> None:
    for group in range(len(gene.totals)):
        cells = slice(layout.group_start[group], layout.group_start[group + 1])
        y, m, reference = gene.y[cells], gene.m[cells], layout.reference[cells]
        # Written out term by term, so that the sums stay in vector registers.
        a0 = a1 = a2 = a3 = a4 = a5 = b0 = b1 = b2 = b3 = b4 = b5 = c0 = c1 = c2 = c3 = c4 = c5 = 0.0
        number = counts = expected = 0.0
        for i in range(len(y)):
            w = reference[i] / (theta + m[i])
            a, p = y[i] * w, m[i] * w
            c = a * y[i] / m[i]
            p2 = p * p
            p3, p4 = p2 * p, p2 * p2
            p5 = p4 * p
            a0, a1, a2, a3, a4, a5 = a0 + a, a1 + a * p, a2 + a * p2, a3 + a * p3, a4 + a * p4, a5 + a * p5
            b0, b1, b2, b3, b4, b5 = b0 + p, b1 + p2, b2 + p3, b3 + p4, b4 + p5, b5 + p5 * p
            c0, c1, c2, c3, c4, c5 = c0 + c, c1 + c * p, c2 + c * p2, c3 + c * p3, c4 + c * p4, c5 + c * p5
            number += reference[i]
            counts += reference[i] * y[i]
            expected += reference[i] * m[i]
        sums = ((a0, a1, a2, a3, a4, a5), (b0, b1, b2, b3, b4, b5), (c0, c1, c2, c3, c4, c5))
        for row in range(3):
            for k in range(TERMS):
                gene.series[group, row, k] = sums[row][k]
        totals = gene.totals[group]
        totals[CELLS], totals[COUNTS], totals[EXPECTED] = number, counts, expected
        totals[_LARGEST_SHARE] = min(b5 ** (1 / TERMS), 1.0)  # a norm, so no m w exceeds it
        # The null model is fitted to all cells, so control cells may have a rate of their own.
        rate = counts / expected if number < len(y) else 1.0
        totals[PEARSON] = 0.0
        for _ in range(30 if counts else 0):
            score, information, _, totals[PEARSON] = _reference_sums(gene, layout, group, rate, theta)
            if abs(score) < 1e-4 * information:
                break
            rate *= step_factor(score / information)


@inner_kernel
def _sums(
    y: np.ndarray, m: np.ndarray, weight: np.ndarray, first: int, stop: int, rate: float, theta: float
) -> tuple[float, float, float, float]:
    """Score, observed information, expected information and Pearson's sum of some cells at a rate."""
    score = observed = expected = pearson = 0.0
    for i in range(np.uint64(first), np.uint64(stop)):
        mean = m[i] * rate
        inverse = 1.0 / (theta + mean)
        w = weight[i] * inverse
        score += (y[i] - mean) * w
        observed += (y[i] + theta) * mean * inverse * w
        expected += mean * w
        pearson += (y[i] - mean) ** 2 * w / mean
    return theta * score, theta * observed, theta * expected, theta * pearson


@inner_kernel
def _series_sums(series: np.ndarray, group: int, rate: float, theta: float) -> tuple[float, float, float, float]:
    """What `_sums` gives for a group's reference cells, from its series."""
    count = mean = square = slope = 0.0
    for k in range(TERMS - 1, -1, -1):
        slope = slope * (1 - rate) + count - rate * mean
        count = count * (1 - rate) + series[group, _COUNT, k]
        mean = mean * (1 - rate) + series[group, _MEAN, k]
        square = square * (1 - rate) + series[group, _SQUARE, k]
    score, pearson = count - rate * mean, square / rate - 2 * count + rate * mean
    return theta * score, theta * rate * (mean + slope), theta * rate * mean, theta * pearson


@inner_kernel
def _reference_sums(
    gene: Gene, layout: CellLayout, group: int, rate: float, theta: float
) -> tuple[float, float, float, float]:
    if abs(rate - 1) * gene.totals[group, _LARGEST_SHARE] < _SERIES_REACH:
        return _series_sums(gene.series, group, rate, theta)
    first, stop = layout.group_start[group], layout.group_start[group + 1]
    return _sums(gene.y, gene.m, layout.reference, first, stop, rate, theta)


@inner_kernel
def fit_pair(
    gene: Gene,
    clone: Clone,
    runs: int,
    ones: np.ndarray,
    theta: float,
    layout: CellLayout,
    fold: float,
    free: bool,
) -> tuple[float, float, float, float, float]:
    """Newton's method from `fold` and `clone.rate`, for the rates and, if it is `free`, the fold change.

    Returns the fold change, its information, that information's asymmetry, the change in Pearson's sum
    from the null model, and the clone's expected total at a fold change of one.
    """
    y, m, inside, run_start, run_group, rates, own_step, coupling = clone
    totals = gene.totals
    information = asymmetry = pearson = exposure = 0.0
    for _ in range(100):
        score = curvature = information = asymmetry = pearson = exposure = 0.0
        for run in range(runs):
            first, stop, group, rate = run_start[run], run_start[run + 1], run_group[run], rates[run]
            own = _sums(y, m, ones, first, stop, rate * fold, theta)
            part = _sums(y, m, inside, first, stop, rate, theta)
            whole = _reference_sums(gene, layout, group, rate, theta)
            rest_score, rest_observed = whole[0] - part[0], max(whole[1] - part[1], 1e-12)
            rest_expected = max(whole[2] - part[2], 1e-12)

            inverse = 1.0 / (own[1] + rest_observed)
            own_step[run], coupling[run] = (own[0] + rest_score) * inverse, own[1] * inverse
            score += own[0] - own[1] * own_step[run]
            curvature += rest_observed * coupling[run]

            share = own[2] / (own[2] + rest_expected)
            own_skew = 1 - 2 * own[2] / (theta * (stop - first))
            rest_skew = 1 - 2 * whole[2] / (theta * totals[group, CELLS])
            information += rest_expected * share
            asymmetry += own[2] * own_skew * (1 - share) ** 3 - rest_expected * rest_skew * share**3
            pearson += own[3] + whole[3] - part[3] - totals[group, PEARSON]
            for i in range(np.uint64(first), np.uint64(stop)):
                exposure += m[i] * rate

        step = score / curvature if free else 0.0
        largest = abs(step)
        damping = 1.0 / max(1.0, largest / 3)
        fold *= step_factor(step * damping)
        for run in range(runs):
            rate_step = own_step[run] - coupling[run] * step * damping
            if rates[run] > 1e-9 or rate_step > 0:
                rates[run] *= step_factor(rate_step)
                largest = max(largest, abs(rate_step))
        if largest < 1e-4:
            break
    return fold, information, asymmetry / (3 * information), pearson, exposure
