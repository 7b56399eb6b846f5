"""Each cell's score for a gene: its residual (y - m) / (1 + m / theta), capped and rounded to a small whole number.

The cap is what gives power against increases. Without it, a single extreme cell anywhere in the experiment
makes a large sum likely by chance, however many of the clone's cells went up. Past a knee, an excess of x counts as
x / (1 + x / room), which keeps the cells' order and never exceeds the room.
"""

import math
from typing import NamedTuple

import numpy as np

from cytoshift.clones.test.kernels.lanes import LANES, Lanes, add, lane_array, load, spread, store
from cytoshift.clones.test.kernels.tile import COUNT, MEAN
from cytoshift.compiled import inner_kernel

BINS = 128
_KNEE_IN_SD = 3.0
_KNEE_IN_COUNTS = 1.0
_ROOM = 1.5
_FLOOR_IN_SD = 5.0


class Scores(NamedTuple):
    """The scores of one tile, and how they are distributed among each stratum's reference cells."""

    stratum: np.ndarray  # of each cell
    stratum_size: np.ndarray
    is_reference: np.ndarray
    of_cell: np.ndarray  # from 0 to BINS - 1
    below: np.ndarray  # strata x (BINS + 1): the number of lower scores
    powers: np.ndarray  # strata x 4: the sums of score^1 to score^4
    zero_spread: np.ndarray  # for each stratum, the variance of the score that a count of zero would get
    mean_sums: np.ndarray  # strata x 2: scratch space for the sums of the means and of their squares


def empty_scores(stratum: np.ndarray, reference: np.ndarray) -> Scores:
    size = np.bincount(stratum)
    strata = len(size)
    return Scores(
        stratum=stratum,
        stratum_size=size,
        is_reference=reference > 0,
        of_cell=lane_array(len(stratum), dtype=np.int8),
        below=lane_array(strata, BINS + 1, dtype=np.int32),
        powers=lane_array(strata, 4),
        zero_spread=lane_array(strata),
        mean_sums=lane_array(strata, 2),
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

    sums = scores.mean_sums
    for stratum in range(len(sums)):
        store(sums, (stratum, 0), 0.0)
        store(sums, (stratum, 1), 0.0)
    for cell in range(len(tile)):
        mean, stratum = load(tile, (cell, MEAN)), scores.stratum[cell]
        residual = (load(tile, (cell, COUNT)) - mean) * theta / (theta + mean)
        excess = max(residual - knee, 0.0)
        capped = min(residual, knee) + excess * room / (room + excess)
        store(scores.of_cell, cell, min(max((capped - low) * scale + 0.5, 0.0), BINS - 1.0))
        add(sums, (stratum, 0), mean)
        add(sums, (stratum, 1), mean * mean)

    # A zero's residual is -m / (1 + m / theta), whose slope in m carries the variance of m over.
    for stratum in range(len(sums)):
        cells = max(scores.stratum_size[stratum], 1)
        mean = load(sums, (stratum, 0)) / cells
        variance = max(load(sums, (stratum, 1)) / cells - mean * mean, 0.0)
        shrinkage = theta / (theta + mean)
        slope = scale * shrinkage * shrinkage
        store(scores.zero_spread, stratum, variance * slope * slope)
    return count_step * scale


@inner_kernel
def tabulate_scores(scores: Scores) -> None:
    """Fills `below` and `powers` from `of_cell`."""
    of_cell, below, powers = scores.of_cell, scores.below, scores.powers
    for stratum in range(len(below)):
        for score in range(BINS + 1):
            store(below, (stratum, score), 0.0)
    for cell in range(len(of_cell)):
        if scores.is_reference[cell]:
            own = np.uint32(scores.stratum[cell])
            for lane in range(LANES):
                below[own, np.uint8(of_cell[cell, lane] + 1), lane] += 1
    for stratum in range(len(below)):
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
