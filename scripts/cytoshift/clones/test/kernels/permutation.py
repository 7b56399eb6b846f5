"""The permutation test, without permuting.

A clone's summed score is compared with that of as many cells drawn without replacement from each of its strata. A
stratum's pool is its reference cells and the clone's own. For n drawn from N, whose scores have the central moments
m2, m3 and m4, and with f = n (N - n) / (N - 1), the sum has the exact central moments

    f m2,    f m3 (N - 2n) / (N - 2),    f [(N^2 + N - 6n (N - n)) m4 + 3N (N - n - 1) (n - 1) m2^2] / (N - 2) (N - 3).

Strata are independent, so their cumulants add. Those give the middle of the distribution, and as much of the tails
as is nearly normal. `saddlepoint.py` gives the rest.
"""

import math

import numpy as np

from cytoshift.clones.test.kernels.lanes import LANES, Lanes, Mask, in_lane, load, spread
from cytoshift.clones.test.kernels.saddlepoint import Pool, fill_pool, saddlepoint_deviate
from cytoshift.clones.test.kernels.scores import BINS, Scores
from cytoshift.compiled import inner_kernel

_TAIL_FROM = 1.6
_NEARLY_NORMAL = 0.25  # see `_departure`
_FEW_CELLS = 100
# A sum is seldom the very lowest of its step, so the half-step correction is eased by this log factor in p.
_TIE_ALLOWANCE = math.log(1.35)


@inner_kernel
def permutation_test(
    cells: np.ndarray,
    scores: Scores,
    count_step: Lanes,
    no_counts: Mask,
    wanted: Mask,
    pool: Pool,
    z: np.ndarray,
    floor: np.ndarray,
) -> None:
    """Fills the wanted lanes of `z` with the normal deviate that has the same tail probability as the cells' sum.

    `floor` gets a probability that the tail's cannot be below, where that may matter. Nothing is filled in if no cell
    could differ.
    """
    strata, observed, means, variances, thirds, fourths, smears = _cumulants(cells, scores)
    for lane in range(LANES):
        if strata == 0 or not in_lane(wanted, lane):
            continue
        mean, variance, step = in_lane(means, lane), in_lane(variances, lane), in_lane(count_step, lane)
        side = 1.0 if in_lane(observed, lane) > mean else -1.0
        distance = side * (in_lane(observed, lane) - mean)
        excess = distance - _continuity_correction(distance, variance, step, in_lane(smears, lane))
        if excess <= 0 or variance < 1e-9:
            z[lane] = 0.0
            continue
        sd = math.sqrt(variance)
        skew, kurtosis = side * in_lane(thirds, lane) / (variance * sd), in_lane(fourths, lane) / (variance * variance)
        deviate = _gamma_deviate(excess / sd, skew)
        if _departure(excess / sd, skew, kurtosis) < _NEARLY_NORMAL and not in_lane(no_counts, lane):
            # Cornish and Fisher's term for the kurtosis, less what the gamma distribution has.
            deviate -= (kurtosis - 1.5 * skew * skew) * deviate * (deviate * deviate - 3) / 24
        elif deviate > _TAIL_FROM or excess > 2 * _TAIL_FROM * sd:
            if in_lane(no_counts, lane):  # there is no lower step, and the saddlepoint resolves the order in this one
                excess = distance - 0.5
            rows = fill_pool(cells, scores, lane, pool)
            deviate = saddlepoint_deviate(pool, rows, side, mean + side * excess, min(excess / variance, deviate / sd))
        z[lane] = side * deviate if deviate > 0 else 0.0
        if deviate > 1 and len(cells) <= _FEW_CELLS:
            floor[lane] = _tail_floor(cells, scores, lane, side > 0)


@inner_kernel
def _cumulants(cells: np.ndarray, scores: Scores) -> tuple[int, Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]:
    """Over the strata that offer a choice: their number, the cells' sum, its four cumulants, and the zeros' spread."""
    stratum_of, _, is_reference, of_cell, below, powers, zero_spread, _ = scores
    strata = at = 0
    observed = mean = variance = third = fourth = smear = spread(0.0)
    while at < len(cells):
        stratum, first = stratum_of[cells[at]], at
        size = float(below[stratum, BINS, 0])
        sum1, sum2 = load(powers, (stratum, 0)), load(powers, (stratum, 1))
        sum3, sum4 = load(powers, (stratum, 2)), load(powers, (stratum, 3))
        total = spread(0.0)
        while at < len(cells) and stratum_of[cells[at]] == stratum:
            score = load(of_cell, cells[at])
            total += score
            if not is_reference[cells[at]]:
                square = score * score
                size += 1
                sum1 += score
                sum2 += square
                sum3 += square * score
                sum4 += square * square
            at += 1
        drawn = float(at - first)
        if drawn == size:
            continue
        inverse, left = 1.0 / size, size - drawn
        centre = sum1 * inverse
        square = centre * centre
        m2 = sum2 * inverse - square
        m3 = sum3 * inverse - centre * (3.0 * m2 + square)
        m4 = sum4 * inverse - 4.0 * centre * m3 - square * (6.0 * m2 + square)
        finite = drawn * left / (size - 1)
        of_m3, of_m4, of_square = left - drawn, 1.0, 0.0
        if size > 3:
            divisor = 1.0 / ((size - 2) * (size - 3))
            of_m3 *= (size - 3) * divisor
            of_m4 = (size * size + size - 6 * drawn * left) * divisor
            of_square = 3 * size * (left - 1) * (drawn - 1) * divisor
        strata += 1
        observed += total
        mean += drawn * centre
        variance += finite * m2
        third += finite * of_m3 * m3
        fourth += finite * of_m4 * m4 + finite * (of_square - 3 * finite) * m2 * m2
        smear += drawn * load(zero_spread, stratum)
    return strata, observed, mean, variance, third, fourth, smear


@inner_kernel
def _continuity_correction(distance: float, variance: float, count_step: float, smear: float) -> float:
    """Half a step. Sums come in steps of one count, unless differences in depth smear the steps out."""
    smoothing = 2 * math.pi * math.pi * smear / (count_step * count_step)
    if smoothing > 10:
        return 0.5
    lattice = count_step * math.exp(-smoothing)
    return max(0.5, lattice / 2 - _TIE_ALLOWANCE * variance / max(distance, count_step))


@inner_kernel
def _gamma_deviate(x: float, skew: float) -> float:
    """Wilson and Hilferty's normal deviate for a standardised gamma variable."""
    if abs(skew) < 1e-6:
        return x
    return 6 / skew * (np.cbrt(1 + skew * x / 2) - 1) + skew / 6


@inner_kernel
def _departure(x: float, skew: float, kurtosis: float) -> float:
    """The order of what four cumulants leave out of the log tail probability at x standard deviations.

    That logarithm is x^2 times a series whose terms shrink by about the larger of skew * x and sqrt(kurtosis) * x.
    Four cumulants give its first three terms. Lumpy sums have a large ratio, and are kept out even near the middle.
    """
    reach = max(x, _TAIL_FROM)
    ratio = max(abs(skew), math.sqrt(abs(kurtosis))) * reach
    return reach * reach * ratio * ratio * ratio / 8


@inner_kernel
def _tail_floor(cells: np.ndarray, scores: Scores, lane: int, upper: bool) -> float:
    """The chance that every cell is matched or outdone, which the tail probability cannot be below.

    It matters where a few cells all have the lowest or the highest score, and smooth approximations fail.
    """
    below = scores.below
    chance, taken, previous = math.exp(-_TIE_ALLOWANCE), 0.0, -1
    for cell in cells:
        stratum, score = scores.stratum[cell], scores.of_cell[cell, lane]
        taken = taken + 1 if stratum == previous else 0.0
        previous = stratum
        size = below[stratum, BINS, lane]
        matching = size - below[stratum, score, lane] if upper else below[stratum, score + 1, lane]
        joining = 0 if scores.is_reference[cell] else len(cells)
        chance *= max(matching - taken, 1.0) / (size + joining)
    return chance
