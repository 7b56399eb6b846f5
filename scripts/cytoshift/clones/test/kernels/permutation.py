"""The permutation test, without permuting.

A clone's summed score is compared with that of as many cells drawn without replacement from each of its
strata. Three exact moments give the middle of that distribution, and a saddlepoint gives its tails.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.clones.test.kernels.scores import BINS, Scores
from cytoshift.compiled import inner_kernel

_SADDLEPOINT_FROM = 1.6
_SMALL_SHARE = 0.01  # up to this share of a stratum, drawing with replacement is as good, and never less safe
_LARGEST_TILT = 5.0
# A sum is seldom the very lowest of its step, so the half-step correction is eased by this log factor in p.
_TIE_ALLOWANCE = np.log(1.35)


class Pool(NamedTuple):
    """Scratch space: for each stratum that the clone occupies, the cells that it could have been."""

    stratum: np.ndarray
    drawn: np.ndarray
    size: np.ndarray
    histogram: np.ndarray
    tilted: np.ndarray


@inner_kernel
def permutation_z(
    cells: np.ndarray,
    scores: Scores,
    count_step: float,
    no_counts: bool,
    stratum: np.ndarray,
    reference: np.ndarray,
    pool: Pool,
) -> float:
    """The normal deviate with the same tail probability as the clone's sum. NaN if no cell could differ."""
    of_cell, _, _, moments, zero_spread = scores
    pool_stratum, pool_drawn, pool_size = pool.stratum, pool.drawn, pool.size
    strata = at = 0
    observed = mean = variance = third = smear = 0.0
    while at < len(cells):
        s = stratum[cells[at]]
        size, s1, s2, s3 = moments[s, 0], moments[s, 1], moments[s, 2], moments[s, 3]
        drawn = total = 0.0
        while at < len(cells) and stratum[cells[at]] == s:
            score, outside = float(of_cell[cells[at]]), 1.0 - reference[cells[at]]
            drawn, total = drawn + 1, total + score
            size, s1 = size + outside, s1 + outside * score
            s2, s3 = s2 + outside * score**2, s3 + outside * score**3
            at += 1
        if drawn == size:
            continue
        pool_stratum[strata], pool_drawn[strata], pool_size[strata] = s, drawn, size
        strata += 1
        inverse = 1.0 / size
        centre = s1 * inverse
        finite = drawn * (size - drawn) / (size - 1)
        observed, mean = observed + total, mean + drawn * centre
        variance += finite * (s2 * inverse - centre**2)
        third += finite * (size - 2 * drawn) / max(size - 2, 1) * ((s3 - 3 * centre * s2) * inverse + 2 * centre**3)
        smear += drawn * zero_spread[s]
    if strata == 0:
        return np.nan

    # Sums come in steps of one count, unless differences in depth smear the steps out.
    lattice = count_step * np.exp(-2 * np.pi**2 * smear / count_step**2)
    side = 1.0 if observed > mean else -1.0
    distance = abs(observed - mean)
    excess = distance - max(0.5, lattice / 2 - _TIE_ALLOWANCE * variance / max(distance, count_step))
    if excess <= 0 or variance < 1e-9:
        return 0.0
    sd = np.sqrt(variance)
    z = _gamma_deviate(excess / sd, side * third / (variance * sd))
    if z > _SADDLEPOINT_FROM or excess > 2 * _SADDLEPOINT_FROM * sd:
        if no_counts:  # there is no lower step, and the saddlepoint resolves the order within this one
            excess = distance - 0.5
        _fill_pool(cells, scores, stratum, reference, pool, strata)
        z = _saddlepoint(pool, strata, side, mean + side * excess, min(excess / variance, z / sd))
    return side * max(z, 0.0)


@inner_kernel
def tail_floor(cells: np.ndarray, scores: Scores, stratum: np.ndarray, reference: np.ndarray, upper: bool) -> float:
    """The chance that every cell is matched or outdone, which the tail probability cannot be below.

    It matters where a few cells all have the lowest or the highest score, and smooth approximations fail.
    """
    of_cell, below = scores.of_cell, scores.below
    chance, taken, previous = np.exp(-_TIE_ALLOWANCE), 0.0, -1
    for cell in cells:
        s, outside = stratum[cell], 1.0 - reference[cell]
        taken, previous = taken + 1 if s == previous else 0.0, s
        matching = below[s, BINS] - below[s, of_cell[cell]] if upper else below[s, of_cell[cell] + 1]
        chance *= max(matching - taken, 1.0) / (below[s, BINS] + len(cells) * outside)
    return chance


@inner_kernel
def _gamma_deviate(x: float, skew: float) -> float:
    """Wilson and Hilferty's normal deviate for a standardised gamma variable."""
    if abs(skew) < 1e-6:
        return x
    return 6 / skew * (np.cbrt(1 + skew * x / 2) - 1) + skew / 6


@inner_kernel
def _fill_pool(
    cells: np.ndarray, scores: Scores, stratum: np.ndarray, reference: np.ndarray, pool: Pool, strata: int
) -> None:
    at = 0
    for row in range(strata):
        s = pool.stratum[row]
        for b in range(BINS):
            pool.histogram[row, b] = scores.histogram[s, b]
        while at < len(cells) and stratum[cells[at]] <= s:
            if stratum[cells[at]] == s:
                pool.histogram[row, scores.of_cell[cells[at]]] += 1.0 - reference[cells[at]]
            at += 1


@inner_kernel
def _saddlepoint(pool: Pool, strata: int, side: float, target: float, start: float) -> float:
    """Barndorff-Nielsen's r* for the tail beyond `target`, on the given side of the mean."""
    low, high, tilt = 0.0, _LARGEST_TILT, min(max(start, 1e-6), 0.5)
    for _ in range(60):
        mean, variance, _, _ = _cumulants(pool, strata, side * tilt, False)
        gap = side * (target - mean)
        if gap * gap < 1e-4 * variance or high - low < 1e-9:
            break
        low, high = (tilt, high) if gap > 0 else (low, tilt)
        newton = tilt + gap / max(variance, 1e-300)
        tilt = newton if low < newton < min(high, 3 * tilt) else min((low + high) / 2, 3 * tilt)
    _, variance, generating, log_adjustment = _cumulants(pool, strata, side * tilt, True)
    w = np.sqrt(max(2 * (side * tilt * target - generating), 1e-12))
    log_v = np.log(2 * np.sinh(tilt / 2)) + 0.5 * np.log(max(variance, 1e-300)) + log_adjustment
    # Chernoff's bound, exp(-w^2 / 2), holds always. It takes over at the edge of what can occur.
    bound = np.sqrt(max(w * w - np.log(2 * np.pi * w * w), 0.0)) if w > 2 else 0.0
    return max(w + (log_v - np.log(w)) / w, bound)


@inner_kernel
def _cumulants(pool: Pool, strata: int, tilt: float, complete: bool) -> tuple[float, float, float, float]:
    """Mean and variance of the tilted sum; if `complete`, its generating function and Skovgaard's term."""
    histogram, tilted, pool_drawn, pool_size = pool.histogram, pool.tilted, pool.drawn, pool.size
    middle = BINS // 2
    ratio = np.exp(tilt)
    tilted[0] = np.exp(-tilt * middle)
    for b in range(1, BINS):
        tilted[b] = tilted[b - 1] * ratio

    mean = variance = generating = log_adjustment = 0.0
    for row in range(strata):
        drawn, size = pool_drawn[row], pool_size[row]
        s0 = s1 = s2 = 0.0
        for b in range(BINS):
            weight = histogram[row, b] * tilted[b]
            s0, s1, s2 = s0 + weight, s1 + weight * b, s2 + weight * b * b
        if drawn - 1 <= _SMALL_SHARE * size:
            mean += drawn * s1 / s0
            variance += drawn * (s2 / s0 - (s1 / s0) ** 2)
            if complete:
                generating += drawn * (np.log(s0 / size) + tilt * middle)
            continue

        # Each cell is taken by its own coin, with odds set so that the expected number is the clone's.
        odds, taken_sum = drawn / s0 * size / (size - drawn), 0.0
        for _ in range(200):
            taken = taken_sum = s0 = s1 = s2 = 0.0
            for b in range(BINS):
                left = 1.0 / (1.0 + odds * tilted[b])
                expected = histogram[row, b] * odds * tilted[b] * left
                weight = expected * left
                taken, taken_sum = taken + expected, taken_sum + expected * b
                s0, s1, s2 = s0 + weight, s1 + weight * b, s2 + weight * b * b
            if abs(drawn - taken) < 1e-4 * s0 + 1e-12 * drawn:
                taken_sum += (drawn - taken) * s1 / s0
                break
            odds *= np.exp(min(max((drawn - taken) / s0, -2.0), 2.0))
        mean += taken_sum
        variance += s2 - s1 * s1 / s0
        if complete:
            share = drawn / size
            generating += drawn * (np.log(share / (1 - share) / odds) + tilt * middle) + size * np.log1p(-share)
            for b in range(BINS):
                if histogram[row, b] > 0:
                    generating += histogram[row, b] * np.log1p(odds * tilted[b])
            log_adjustment += 0.5 * np.log(s0 / (drawn * (1 - share)))
    return mean, variance, generating, log_adjustment
