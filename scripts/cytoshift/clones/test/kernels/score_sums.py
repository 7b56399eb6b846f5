"""The permutation test for any scores, with nothing of genes or counts."""

import numpy as np
from scipy import special

from cytoshift.clones.design.membership import Membership
from cytoshift.clones.test.kernels.lanes import LANES, spread
from cytoshift.clones.test.kernels.permutation import permutation_test
from cytoshift.clones.test.kernels.saddlepoint import Pool, empty_pool
from cytoshift.clones.test.kernels.scores import Scores, empty_scores, tabulate_scores
from cytoshift.compiled import kernel


def score_sum_deviates(score: np.ndarray, sets: Membership, stratum: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """For each set, z of its summed score against sets drawn alike from its strata. NaN if none could differ.

    Each unit has a whole `score` from 0 to BINS - 1, and a `reference` of 1 if sets are compared with it. Units are
    sorted by `stratum`.
    """
    scores = empty_scores(stratum.astype(np.int32), reference)
    scores.of_cell[:] = score[:, None]
    z, floor = np.full((2, len(sets.sizes), LANES), np.nan)
    _test_sets(sets.start.astype(np.int64), sets.cell.astype(np.int32), scores, empty_pool(scores), z, floor)
    most = np.maximum(-special.ndtri(np.nan_to_num(floor[:, 0])), 0)
    return np.clip(z[:, 0], -most, most)


@kernel
def _test_sets(
    start: np.ndarray,
    units: np.ndarray,
    scores: Scores,
    pool: Pool,
    z: np.ndarray,
    floor: np.ndarray,
) -> None:
    tabulate_scores(scores)
    step = spread(1.0)
    every_lane, no_lane = step > 0.0, step < 0.0
    for own in range(len(z)):
        permutation_test(
            units[start[own] : start[own + 1]], scores, step, no_lane, every_lane, pool, z[own], floor[own]
        )
