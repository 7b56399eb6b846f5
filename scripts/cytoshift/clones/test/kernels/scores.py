"""Each cell's score for one gene: its residual, capped and rounded to a small whole number.

The cap is what gives power against increases. Without it, a single extreme cell anywhere in the experiment
makes a large sum likely by chance, however many of the clone's cells went up.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.clones.design.strata import CellLayout
from cytoshift.compiled import kernel

BINS = 128
_KNEE_IN_SD = 3.0
_KNEE_IN_COUNTS = 1.0
_ROOM = 1.5
_FLOOR_IN_SD = 5.0


class Scores(NamedTuple):
    of_cell: np.ndarray
    histogram: np.ndarray  # strata x BINS, over reference cells
    below: np.ndarray  # strata x (BINS + 1): the histogram's running sum
    moments: np.ndarray  # strata x 4: sums of score^0 to score^3, over reference cells
    zero_spread: np.ndarray  # for each stratum, the variance of the score that a count of zero would get


@kernel
def empty_scores(cells: int, strata: int) -> Scores:
    histogram, below = np.empty((strata, BINS)), np.zeros((strata, BINS + 1))
    return Scores(np.empty(cells, np.int32), histogram, below, np.empty((strata, 4)), np.empty(strata))


@kernel
def fill_scores(y: np.ndarray, m: np.ndarray, theta: float, layout: CellLayout, scores: Scores) -> float:
    """Returns the step in score from one count to the next."""
    of_cell, histogram, below, moments, zero_spread = scores
    reference, stratum = layout.reference, layout.stratum
    variance = square = 0.0
    for i in range(len(y)):
        own = m[i] * theta / (theta + m[i])
        variance += own
        square += own * own
    # The size-weighted mean, so that the range suits the groups in which the gene is expressed.
    typical = square / variance
    count_step = 1 - typical / theta
    knee = _KNEE_IN_SD * np.sqrt(typical) + _KNEE_IN_COUNTS * count_step
    room = _ROOM * knee
    high = knee + room
    low = -min(_FLOOR_IN_SD * np.sqrt(typical), 3 * typical, theta)
    scale = (BINS - 1) / (high - low)
    for i in range(len(y)):
        residual = (y[i] - m[i]) * theta / (theta + m[i])
        beyond = max(residual - knee, 0.0)
        residual += beyond / (1 + beyond / room) - beyond
        of_cell[i] = np.int32(min(max((residual - low) * scale + 0.5, 0.0), BINS - 1.0))

    histogram[:] = 0.0
    for i in range(len(y)):
        histogram[np.uint32(stratum[i]), np.uint32(of_cell[i])] += reference[i]
    first = 0
    for s in range(len(moments)):
        n = s1 = s2 = s3 = 0.0
        for b in range(BINS):
            cells = histogram[s, b]
            below[s, b + 1] = n + cells
            n, s1, s2, s3 = n + cells, s1 + cells * b, s2 + cells * b * b, s3 + cells * b * b * b
        moments[s, 0], moments[s, 1], moments[s, 2], moments[s, 3] = n, s1, s2, s3
        stop = int(np.searchsorted(stratum, s + 1))
        zero_spread[s] = _zero_variance(m[first:stop], theta) * scale * scale
        first = stop
    return count_step * scale


@kernel
def _zero_variance(m: np.ndarray, theta: float) -> float:
    total = square = 0.0
    for i in range(len(m)):
        total += m[i]
        square += m[i] * m[i]
    mean = total / len(m)
    return max(square / len(m) - mean * mean, 0.0) * (theta / (theta + mean)) ** 4
