"""The distributions of stray and of real counts, each a blend of fixed shapes whose weights are learnt.

No single family fits every screen: stray UMIs may be Poisson or come in bursts, and real counts may be tight or
trail off towards one. A shape is a table over a count and its expected size, so a blend costs one look-up an entry.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from cytoshift.compiled import kernel

STEP = 0.125  # between two rows of a table, in the log of the expected size
SMALLEST_LOG_STRAY = -14.0
_LARGEST_LOG_SIZE = 10.0
STRAY_ROWS, REAL_ROWS = round((_LARGEST_LOG_SIZE - SMALLEST_LOG_STRAY) / STEP), round(_LARGEST_LOG_SIZE / STEP)
_TINY = 1e-150

# The counts at which shapes are worked out: every one up to 16, and then steps of a tenth.
COUNTS = np.concatenate([np.arange(1, 16), 16 * 1.1 ** np.arange(86)]).round()
WIDTHS = np.gradient(COUNTS)
LARGEST_COUNT = int(COUNTS[-1])
COLUMN_OF_COUNT = np.searchsorted((COUNTS[:-1] + COUNTS[1:]) / 2, np.arange(LARGEST_COUNT + 1)).astype(np.uint8)

_STRAY_THETAS = (1e4, 4, 1.5, 0.6, 0.25, 0.1)
# The mean UMIs of a burst, and the theta of those beyond its first.
_BURSTS = ((1.3, 1), (2, 1), (2, 8), (3.5, 1), (3.5, 8), (7, 1), (14, 1), (28, 1))
_REAL_LOG_SDS = (0.15, 0.35, 0.55, 0.8, 1.1)
_REAL_THETAS = (4.0, 1.5)


class Shapes(NamedTuple):
    chance: np.ndarray  # sizes x counts x shapes
    seen: np.ndarray  # sizes x shapes: the chance of a count that is not zero


def _negative_binomial(counts: np.ndarray, mean: np.ndarray, theta: float) -> np.ndarray:
    ways = gammaln(counts + theta) - gammaln(theta) - gammaln(counts + 1)
    return np.exp(ways + xlogy(counts, mean / (mean + theta)) - theta * np.log1p(mean / theta))


def burst_sizes() -> np.ndarray:
    """For each stray shape, the mean UMIs that one stray molecule gives."""
    return np.array([1.0] * len(_STRAY_THETAS) + [size for size, _ in _BURSTS])


@cache
def stray_shapes() -> Shapes:
    """A size is the mean count."""
    mean = np.exp(np.arange(SMALLEST_LOG_STRAY, _LARGEST_LOG_SIZE, STEP))[:, None]
    chance = [_negative_binomial(COUNTS, mean, theta) for theta in _STRAY_THETAS]
    nonzero = [-np.expm1(-theta * np.log1p(mean / theta)) for theta in _STRAY_THETAS]
    for size, theta in _BURSTS:
        any_burst = -np.expm1(-mean / size)
        chance.append(any_burst * _negative_binomial(COUNTS - 1, mean / any_burst - 1, theta))
        nonzero.append(any_burst)
    return Shapes(np.stack(chance, axis=-1) + _TINY, np.hstack(nonzero))


@cache
def real_shapes() -> Shapes:
    """Poisson counts about a log-normal or gamma rate, given that they are at least two.

    A size is the mean log of such counts. Tables that are ruled by it agree with a plain linear model of log
    counts, even where counts are so low that many are lost.
    """
    log_rates = np.arange(-5, _LARGEST_LOG_SIZE + 1, STEP / 2)
    nearly_poisson = 200.0  # a true Poisson would fall between two of the large counts
    counting = _negative_binomial(COUNTS, np.exp(log_rates)[:, None], nearly_poisson)
    widths = np.where(COUNTS > 1, WIDTHS, 0)
    offset = log_rates - log_rates[:, None]
    log_densities = [-0.5 * (offset / sd) ** 2 for sd in _REAL_LOG_SDS]
    log_densities += [theta * (offset - np.expm1(offset)) for theta in _REAL_THETAS]
    sizes = np.arange(0, _LARGEST_LOG_SIZE, STEP)
    shapes = []
    for log_density in log_densities:
        chance = np.exp(np.maximum(log_density, -300)) @ np.maximum(counting, _TINY)
        chance /= (chance @ widths)[:, None]
        mean_log = chance @ (widths * np.log(COUNTS))
        shapes.append(chance[np.abs(mean_log - sizes[:, None]).argmin(axis=1)])
    return Shapes(np.stack(shapes, axis=-1), np.ones((len(sizes), len(shapes))))


@kernel
def refit_blend(weights: np.ndarray, shapes: Shapes, entries: np.ndarray, steps: int) -> None:
    """Improves a blend's weights in place, from the number of `entries` at each size and count.

    Zeros are never seen, so the log-likelihood is sum(entries * log(w . chance / w . seen)). Its gradient in a weight
    is gain - loss, and multiplying each weight by gain / loss climbs it. One made-up entry keeps a shape alive,
    unless its weight is zero.
    """
    n_shapes = len(weights)
    rows, columns = np.nonzero(entries > 0.05)
    gain, loss = np.empty(n_shapes), np.empty(n_shapes)
    for _ in range(steps):
        gain[:], loss[:] = 0, 1
        for place in range(len(rows)):
            row, column, chance, seen = rows[place], columns[place], 0.0, 0.0
            for shape in range(n_shapes):
                chance += weights[shape] * shapes.chance[row, column, shape]
                seen += weights[shape] * shapes.seen[row, shape]
            for shape in range(n_shapes):
                gain[shape] += shapes.chance[row, column, shape] * (entries[row, column] / chance)
                loss[shape] += shapes.seen[row, shape] * (entries[row, column] / seen)
        total = 0.0
        for shape in range(n_shapes):
            if weights[shape] > 0:
                weights[shape] = (weights[shape] * gain[shape] + 1 / n_shapes) / loss[shape]
                total += weights[shape]
        for shape in range(n_shapes):
            weights[shape] /= total
