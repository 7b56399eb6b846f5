"""The exact distribution of the number of a clone's cells that are of one type.

In each stratum, the clone and the cells that it is compared with form a pool. If the clone is a random draw from
that pool, its count of the type is hypergeometric. If its odds of the type are e^b times the others', the chance of
each count j is multiplied by e^(b j). Strata are independent, so the total count's distribution is their convolution.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.compiled import inner_kernel

# Outcomes this much rarer than the likeliest are dropped. A product of two that remain cannot underflow.
_NEGLIGIBLE = 1e-130
SMALLEST_P = 1e-100
_WELL_INSIDE = 1e-20
_TIED = 1 + 1e-7
_TAIL = 0.025
_LONGEST_STEP = 2.0


class Pools(NamedTuple):
    """An entry for each stratum that the clone occupies."""

    drawn: np.ndarray  # the clone's cells
    size: np.ndarray
    of_type: np.ndarray


@inner_kernel
def fill_distribution(pools: Pools, log_odds: float, chance: np.ndarray, scratch: np.ndarray) -> tuple[int, int]:
    """Puts the chance of each count at its index in `chance`. Returns the lowest and highest count that matter."""
    single, joined = scratch[0], scratch[1]
    odds = np.exp(log_odds)
    low = high = 0
    chance[0] = 1.0
    for row in range(len(pools.drawn)):
        if pools.of_type[row] == 0:
            continue
        first, last = _fill_one_stratum(pools.drawn[row], pools.size[row], pools.of_type[row], odds, single)
        for count in range(low + first, high + last + 1):
            joined[count] = 0.0
        for added in range(first, last + 1):
            weight = single[added]
            for count in range(low, high + 1):
                joined[np.uint64(count + added)] += weight * chance[np.uint64(count)]
        low, high = low + first, high + last
        total = 0.0
        for count in range(low, high + 1):
            total += joined[count]
        while joined[low] < _NEGLIGIBLE * total:
            low += 1
        while joined[high] < _NEGLIGIBLE * total:
            high -= 1
        for count in range(low, high + 1):
            chance[count] = joined[count] / total
    return low, high


@inner_kernel
def _fill_one_stratum(drawn: int, size: int, of_type: int, odds: float, weight: np.ndarray) -> tuple[int, int]:
    """Weights relative to the likeliest count, from the ratio of each count's chance to its neighbour's."""
    fewest, most = max(0, drawn - (size - of_type)), min(drawn, of_type)

    def rise(count: int) -> float:
        return odds * (drawn - count) * (of_type - count) / ((count + 1.0) * (size - of_type - drawn + count + 1))

    mode = fewest
    while mode < most and rise(mode) > 1:
        mode += 1
    weight[mode] = 1.0
    first = last = mode
    while last < most and weight[last] > _NEGLIGIBLE:
        weight[last + 1] = weight[last] * rise(last)
        last += 1
    while first > fewest and weight[first] > _NEGLIGIBLE:
        weight[first - 1] = weight[first] / rise(first - 1)
        first -= 1
    return first, last


@inner_kernel
def fill_pvalues(chance: np.ndarray, low: int, high: int, pvalue: np.ndarray) -> None:
    """Fisher's two-sided p-value of each count: the chance of all counts that are no likelier.

    The distribution has one peak, so the counts come in order of chance by closing in from both ends.
    """
    total = 0.0
    while low <= high:
        least = min(chance[low], chance[high]) * _TIED
        take_low, take_high = chance[low] <= least, high > low and chance[high] <= least
        if take_low:
            total += chance[low]
        if take_high:
            total += chance[high]
            pvalue[high] = min(max(total, SMALLEST_P), 1.0)
            high -= 1
        if take_low:
            pvalue[low] = min(max(total, SMALLEST_P), 1.0)
            low += 1


@inner_kernel
def log_odds_ratio(
    pools: Pools, observed: int, expected: float, chance: np.ndarray, low: int, high: int, scratch: np.ndarray
) -> tuple[float, float, float]:
    """The conditional maximum-likelihood estimate, and its mid-p 95% interval. `chance` comes with no bias in it."""
    fewest = most = 0
    for row in range(len(pools.drawn)):
        fewest += max(0, pools.drawn[row] - (pools.size[row] - pools.of_type[row]))
        most += min(pools.drawn[row], pools.of_type[row])

    # A count far out in a tail was cut off, or its neighbours were. Move the distribution over to it.
    moved, longest = 0.0, _LONGEST_STEP
    step = 0.0
    while not (low <= observed <= high and chance[observed] > _WELL_INSIDE):
        mean, variance = _moments(chance, low, high, low, 0.0)
        gap = observed - low - mean
        if gap * step < 0:
            longest /= 2
        step = min(max(gap / max(variance, 1e-9), -longest), longest)
        moved += step
        low, high = fill_distribution(pools, moved, chance, scratch)

    # The most extreme count has an infinite estimate. Up to half a cell towards the expected count makes it finite.
    target = 0.0
    if observed in (fewest, most):
        target = 0.5 * (expected - observed) / (abs(expected - observed) + 0.5)
    estimate, variance = 0.0, 1.0
    for _ in range(100):
        mean, variance = _moments(chance, low, high, observed, estimate)
        step = (target - mean) / variance
        estimate += min(max(step, -1.0), 1.0)
        if abs(step) < 1e-3:
            break

    reach = min(2 / np.sqrt(variance), _LONGEST_STEP)
    lower = -np.inf if observed == fewest else _bound(chance, low, high, observed, estimate - reach, 1)
    upper = np.inf if observed == most else _bound(chance, low, high, observed, estimate + reach, -1)
    return moved + estimate, moved + lower, moved + upper


@inner_kernel
def _sums(chance: np.ndarray, origin: int, end: int, side: int, ratio: float) -> tuple[float, float, float]:
    """Sums of distance^0 to distance^2 over the counts beyond `origin` on one side, each step weighted by `ratio`."""
    s0 = s1 = s2 = 0.0
    factor = 1.0
    for distance in range(1, side * (end - origin) + 1):
        factor *= ratio
        weight = chance[origin + side * distance] * factor
        s0, s1, s2 = s0 + weight, s1 + weight * distance, s2 + weight * distance * distance
    return s0, s1, s2


@inner_kernel
def _moments(chance: np.ndarray, low: int, high: int, origin: int, log_odds: float) -> tuple[float, float]:
    """The mean, measured from `origin`, and the variance, under a further bias of `log_odds`."""
    odds = np.exp(log_odds)
    above, below = _sums(chance, origin, high, 1, odds), _sums(chance, origin, low, -1, 1 / odds)
    total = chance[origin] + above[0] + below[0]
    mean = (above[1] - below[1]) / total
    return mean, (above[2] + below[2]) / total - mean * mean


@inner_kernel
def _bound(chance: np.ndarray, low: int, high: int, observed: int, log_odds: float, side: int) -> float:
    """The bias under which the counts beyond the observed one, and half of its own chance, make up 2.5%.

    By Newton's method on the log of that tail, whose slope is the mean within the tail less the overall mean.
    """
    for _ in range(100):
        odds = np.exp(log_odds)
        above, below = _sums(chance, observed, high, 1, odds), _sums(chance, observed, low, -1, 1 / odds)
        beyond = above if side > 0 else below
        total, tail = chance[observed] + above[0] + below[0], chance[observed] / 2 + beyond[0]
        slope = side * beyond[1] / tail - (above[1] - below[1]) / total
        step = np.log(_TAIL * total / tail) / slope
        log_odds += min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
        if abs(step) < 1e-3:
            break
    return log_odds
