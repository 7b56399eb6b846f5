"""Each cell's score for a gene: its residual (y - m) / (1 + m / theta), capped and rounded to a small whole number.

The cap is what gives power against increases. Without it, a single extreme cell anywhere in the experiment
makes a large sum likely by chance, however many of the clone's cells went up. Past a knee, an excess of x counts as
x / (1 + x / room), which keeps the cells' order and never exceeds the room.
"""

import math
from typing import NamedTuple

import numpy as np

from cytoshift.clones.test.kernels.lanes import LANES, Lanes, lane_array, load, spread, store
from cytoshift.clones.test.kernels.tile import COUNT, MEAN
from cytoshift.compiled import inner_kernel

BINS = 128
_KNEE_IN_SD = 3.0
_KNEE_IN_COUNTS = 1.0
_ROOM = 1.5
_FLOOR_IN_SD = 5.0


class Scores(NamedTuple):
    """The scores of one tile, and how they are distributed among each stratum's reference cells."""

    stratum: np.ndarray  # of each cell, ascending
    stratum_start: np.ndarray
    is_reference: np.ndarray
    of_cell: np.ndarray  # from 0 to BINS - 1
    below: np.ndarray  # strata x (BINS + 1): the number of lower scores
    powers: np.ndarray  # strata x 4: the sums of score^1 to score^4
    zero_spread: np.ndarray  # for each stratum, the variance of the score that a count of zero would get


def empty_scores(stratum: np.ndarray, reference: np.ndarray) -> Scores:
    strata = int(stratum[-1]) + 1
    return Scores(
        stratum=stratum,
        stratum_start=np.searchsorted(stratum, np.arange(strata + 1, dtype=stratum.dtype)),
        is_reference=reference > 0,
        of_cell=lane_array(len(stratum), dtype=np.int8),
        below=lane_array(strata, BINS + 1, dtype=np.int32),
        powers=lane_array(strata, 4),
        zero_spread=lane_array(strata),
    )


@inner_kernel
def fill_scores(tile: np.ndarray, theta: Lanes, scores: Scores) -> Lanes:
    """Fills `of_cell` and `zero_spread`. Returns the step in score from one count to the next."""
    variances = squares = spread(0.0)
    for cell in range(len(tile)):
        mean = load(tile, (cell, MEAN))
        variance = mean * theta / (theta + mean)
        variances += variance
        squares += variance * variance
    # The size-weighted mean, so that the range suits the groups in which the gene is expressed.
    typical = squares / variances
    count_step = 1.0 - typical / theta
    knee = _KNEE_IN_SD * math.sqrt(typical) + _KNEE_IN_COUNTS * count_step
    room = _ROOM * knee
    low = -min(min(_FLOOR_IN_SD * math.sqrt(typical), 3.0 * typical), theta)
    scale = (BINS - 1) / (knee + room - low)

    start = scores.stratum_start
    for stratum in range(len(start) - 1):
        means = squares = spread(0.0)
        for cell in range(start[stratum], start[stratum + 1]):
            mean = load(tile, (cell, MEAN))
            residual = (load(tile, (cell, COUNT)) - mean) * theta / (theta + mean)
            excess = max(residual - knee, 0.0)
            capped = min(residual, knee) + excess * room / (room + excess)
            store(scores.of_cell, cell, min(max((capped - low) * scale + 0.5, 0.0), BINS - 1.0))
            means += mean
            squares += mean * mean
        # A zero's residual is -m / (1 + m / theta), whose slope in m carries the variance of m over.
        cells = max(start[stratum + 1] - start[stratum], 1)
        mean = means / cells
        shrinkage = theta / (theta + mean)
        slope = scale * shrinkage * shrinkage
        store(scores.zero_spread, stratum, max(squares / cells - mean * mean, 0.0) * slope * slope)
    return count_step * scale


@inner_kernel
def tabulate_scores(scores: Scores) -> None:
    """Fills `below` and `powers` from `of_cell`."""
    _, start, is_reference, of_cell, below, powers, _ = scores
    for stratum in range(len(start) - 1):
        for score in range(BINS + 1):
            store(below, (stratum, score), 0.0)
        for cell in range(np.uint64(start[stratum]), np.uint64(start[stratum + 1])):
            if is_reference[cell]:
                for lane in range(LANES):
                    below[stratum, np.uint8(of_cell[cell, lane] + 1), lane] += 1
        so_far = first = second = third = fourth = spread(0.0)
        for score in range(BINS):
            cells, square = load(below, (stratum, score + 1)), score * score
            so_far += cells
            first += cells * score
            second += cells * square
            third += cells * (square * score)
            fourth += cells * (square * square)
            store(below, (stratum, score + 1), so_far)
        for power, total in enumerate((first, second, third, fourth)):
            store(powers, (stratum, power), total)
