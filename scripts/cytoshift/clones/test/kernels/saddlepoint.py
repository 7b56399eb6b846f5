"""The far tail of a sum of scores that are drawn without replacement, by Skovgaard's double saddlepoint.

Drawing n of N cells is tossing a coin for each, given that n come up. Tilt the coins, so that a cell with the score s
has the odds o exp(t s). Choose each stratum's o so that n are expected, and t so that the expected sum is the one that
was seen. With K the log generating function of the sum there, and V its variance given the numbers drawn,

    w = sqrt(2 (t sum - K)),    v = 2 sinh(t / 2) sqrt(V) * product of sqrt(tilted / plain variance of n),

and Barndorff-Nielsen's r* = w + log(v / w) / w is the normal deviate of the tail.
"""

import math
from typing import NamedTuple

import numpy as np

from cytoshift.clones.test.kernels.scores import BINS, Scores
from cytoshift.compiled import inner_kernel

_SMALL_SHARE = 0.01  # up to this share of a stratum, drawing with replacement is as good, and never less safe
_LARGEST_TILT = 5.0
_MIDDLE = BINS // 2  # tilts are about this score, so that they do not overflow


class Pool(NamedTuple):
    """Scratch space: a row for each stratum that the clone occupies, with the cells that it could have been."""

    drawn: np.ndarray
    size: np.ndarray
    start: np.ndarray  # rows of `score` and `cells`
    score: np.ndarray  # those that occur
    cells: np.ndarray  # how many have each
    odds: np.ndarray
    weight: np.ndarray  # a row's sum of tilts or, without replacement, the variance of the number drawn
    surplus: np.ndarray  # how many too many the odds are expected to draw
    joining: np.ndarray  # for each score, the clone's cells that are not reference cells
    tilted: np.ndarray  # for each score


def empty_pool(scores: Scores) -> Pool:
    strata = len(scores.powers)
    return Pool(
        drawn=np.empty(strata),
        size=np.empty(strata),
        start=np.zeros(strata + 1, np.uint64),
        score=np.empty(strata * BINS + 1, np.uint8),
        cells=np.empty(strata * BINS + 1),
        odds=np.empty(strata),
        weight=np.empty(strata),
        surplus=np.empty(strata),
        joining=np.zeros(BINS, np.int32),
        tilted=np.empty(BINS),
    )


@inner_kernel
def fill_pool(cells: np.ndarray, scores: Scores, lane: int, pool: Pool) -> int:
    """Returns the number of rows. A stratum that the clone fills offers no choice, and has none."""
    below, joining = scores.below, pool.joining
    rows = at = 0
    while at < len(cells):
        stratum, first = scores.stratum[cells[at]], at
        size = below[stratum, BINS, lane]
        while at < len(cells) and scores.stratum[cells[at]] == stratum:
            if not scores.is_reference[cells[at]]:
                joining[scores.of_cell[cells[at], lane]] += 1
                size += 1
            at += 1
        place = pool.start[rows]
        for score in range(BINS):
            number = below[stratum, score + 1, lane] - below[stratum, score, lane] + joining[score]
            pool.score[place], pool.cells[place], joining[score] = score, number, 0
            place += np.uint64(number > 0)
        if at - first < size:
            pool.drawn[rows], pool.size[rows], pool.start[rows + 1] = at - first, size, place
            rows += 1
    return rows


@inner_kernel
def saddlepoint_deviate(pool: Pool, rows: int, side: float, target: float, start: float) -> float:
    """r* for the tail beyond `target`, on the given side of the mean. `start` is a guess at the tilt's size."""
    low, high, tilt = 0.0, _LARGEST_TILT, min(max(start, 1e-6), 0.5)
    mean, variance = _tilted_sum(pool, rows, side * tilt)
    for _ in range(60):  # Newton's method, kept within a bracket
        gap = side * (target - mean)
        if gap * gap < 1e-4 * variance or high - low < 1e-9:
            break
        if gap > 0:
            low = tilt
        else:
            high = tilt
        newton = tilt + gap / max(variance, 1e-300)
        tilt = newton if low < newton < min(high, 3 * tilt) else min((low + high) / 2, 3 * tilt)
        mean, variance = _tilted_sum(pool, rows, side * tilt)
    generating, log_spread_ratio = _generating_function(pool, rows, side * tilt)
    w = math.sqrt(max(2 * (side * tilt * target - generating), 1e-12))
    log_v = math.log(2 * math.sinh(tilt / 2)) + 0.5 * math.log(max(variance, 1e-300)) + log_spread_ratio
    # Chernoff's bound, exp(-w^2 / 2), holds always. It takes over at the edge of what can occur.
    bound = math.sqrt(max(w * w - math.log(2 * math.pi * w * w), 0.0)) if w > 2 else 0.0
    return max(w + (log_v - math.log(w)) / w, bound)


@inner_kernel
def _with_replacement(drawn: float, size: float) -> bool:
    return drawn - 1 <= _SMALL_SHARE * size


@inner_kernel
def _tilted_sum(pool: Pool, rows: int, tilt: float) -> tuple[float, float]:
    """The sum's mean and variance at a tilt. Fills `tilted`, `odds`, `weight` and `surplus`."""
    scores, cells, tilted = pool.score, pool.cells, pool.tilted
    ratio, power = math.exp(tilt), math.exp(-tilt * _MIDDLE)
    for score in range(BINS):
        tilted[score] = power
        power *= ratio

    mean = variance = 0.0
    for row in range(rows):
        drawn, size, first, stop = pool.drawn[row], pool.size[row], pool.start[row], pool.start[row + 1]
        sum0 = sum1 = sum2 = squares = 0.0
        for at in range(first, stop):
            score = scores[at]
            weight = cells[at] * tilted[score]
            sum0, sum1, sum2 = sum0 + weight, sum1 + weight * score, sum2 + weight * score * score
            squares += weight * tilted[score]
        if _with_replacement(drawn, size):
            pool.weight[row] = sum0
            mean += drawn * sum1 / sum0
            variance += drawn * (sum2 - sum1 * sum1 / sum0) / sum0
            continue

        # The odds are exact for equal tilts, and right to second order in the share drawn for unequal ones.
        odds = drawn / sum0 * (1 + drawn * (squares / sum0 / sum0) * size / (size - drawn))
        taken = taken_sum = 0.0
        for _ in range(200):
            taken = taken_sum = sum0 = sum1 = sum2 = 0.0
            for at in range(first, stop):
                score = scores[at]
                left = 1.0 / (1.0 + odds * tilted[score])
                expected = cells[at] * odds * tilted[score] * left
                weight = expected * left
                taken, taken_sum = taken + expected, taken_sum + expected * score
                sum0, sum1, sum2 = sum0 + weight, sum1 + weight * score, sum2 + weight * score * score
            if abs(taken - drawn) < 3e-3 * sum0 + 1e-12 * drawn:
                break
            odds *= math.exp(min(max((drawn - taken) / sum0, -2.0), 2.0))
        pool.odds[row], pool.weight[row], pool.surplus[row] = odds, sum0, taken - drawn
        mean += taken_sum - (taken - drawn) * sum1 / sum0
        variance += sum2 - sum1 * sum1 / sum0
    return mean, variance


@inner_kernel
def _generating_function(pool: Pool, rows: int, tilt: float) -> tuple[float, float]:
    """K, and the logarithm of the product in v, at the tilt that `_tilted_sum` last had."""
    generating = log_spread_ratio = 0.0
    for row in range(rows):
        drawn, size, weight, odds = pool.drawn[row], pool.size[row], pool.weight[row], pool.odds[row]
        generating += drawn * tilt * _MIDDLE
        if _with_replacement(drawn, size):
            generating += drawn * math.log(weight / size)
            continue
        share = drawn / size
        generating += drawn * math.log(share / (1 - share) / odds) + size * math.log(1 - share)
        for at in range(pool.start[row], pool.start[row + 1]):
            generating += pool.cells[at] * math.log(1 + odds * pool.tilted[pool.score[at]])
        generating -= pool.surplus[row] * pool.surplus[row] / (2 * weight)  # K is a minimum over the odds
        log_spread_ratio += 0.5 * math.log(weight / (drawn * (1 - share)))
    return generating, log_spread_ratio
