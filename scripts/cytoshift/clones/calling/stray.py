"""How many stray UMIs to expect in an entry: a rate for its cell times a rate for its tag.

Both follow one model: stray UMIs = exposure x (base + slope x real UMIs) x a gamma factor of its own. For cells, the
base is ambient RNA and the slope is chimeras. For tags, the slope is the tag's own RNA set free, and the factor lets
one tag contaminate the library.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.clones.calling.entries import EXPOSURE, REAL_UMIS, STRAY_SQUARED, STRAY_UMIS
from cytoshift.compiled import inline_kernel, kernel


class StrayRates(NamedTuple):
    base: float
    slope: float
    steadiness: float  # the shape of the gamma factor
    following: float  # the share of stray UMIs that the slope accounts for


@kernel
def refit_rates(sums: np.ndarray, following: float, burst: float, same_entry: float) -> StrayRates:
    """One Newton step of the Poisson regression, whose likelihood is concave in `following`.

    Two stray UMIs of different entries meet in one cell or tag 1 + 1 / steadiness times as often as the regression
    expects; `same_entry` is the chance that two fall in one entry. UMIs that come in bursts are weaker evidence.
    """
    stray, exposed, sourced, meetings = 1.0, 0.0, 1.0, 10.0
    for row in range(len(sums)):
        stray += sums[row, STRAY_UMIS]
        exposed += sums[row, EXPOSURE]
        sourced += sums[row, EXPOSURE] * sums[row, REAL_UMIS]
        meetings += sums[row, STRAY_UMIS] ** 2 - sums[row, STRAY_SQUARED]

    gradient = 0.5 / following - 0.5 / (1 - following)
    curvature = 0.5 / following**2 + 0.5 / (1 - following) ** 2
    for row in range(len(sums)):
        excess = sums[row, REAL_UMIS] * (exposed / sourced) - 1
        ratio = excess / (1 + following * excess)
        gradient += sums[row, STRAY_UMIS] * ratio
        curvature += sums[row, STRAY_UMIS] * ratio**2
    following = min(max(following + gradient / curvature, following / 4), 1 - (1 - following) / 4)
    base, slope = (1 - following) * stray / exposed, following * stray / sourced

    expected_meetings = 10.0
    for row in range(len(sums)):
        expected_meetings += (1 - same_entry) * (sums[row, EXPOSURE] * (base + slope * sums[row, REAL_UMIS])) ** 2
    variance = min(max(meetings / expected_meetings - 1, 0.005), 2.0)
    return StrayRates(base, slope, (2 * burst - 1) / variance, following)


@inline_kernel
def rate_from_others(rates: StrayRates, sums: np.ndarray, row: int, real_umis: float) -> float:
    """Without the gamma factor, and without an entry's own `real_umis`."""
    return rates.base + rates.slope * max(sums[row, REAL_UMIS] - real_umis, 0.0)


@inline_kernel
def factor_from_others(
    rates: StrayRates, sums: np.ndarray, row: int, rate: float, stray_umis: float, exposure: float
) -> float:
    """The posterior mean of the gamma factor, without an entry's own `stray_umis` and `exposure`."""
    seen, expected = sums[row, STRAY_UMIS] - stray_umis, rate * (sums[row, EXPOSURE] - exposure)
    return (rates.steadiness + max(seen, 0.0)) / (rates.steadiness + max(expected, 0.0))
