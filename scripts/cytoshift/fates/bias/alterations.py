"""Tests an alteration that several clones carry, with the clones as the replicates.

Sister cells share their fate, so a clone of n cells says less than n cells do. With a correlation rho between
sisters, its count of a type has 1 + (n - 1) rho times the variance. Each clone's excess of a type is scaled so that
small and large clones vary alike, and the carriers' sum is compared with that of other clones of like size from the
same sample.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cytoshift.clones.design.membership import Membership, membership
from cytoshift.clones.design.strata import lay_out_cells
from cytoshift.clones.test.intervals import pvalues
from cytoshift.clones.test.kernels.score_sums import score_sum_deviates
from cytoshift.clones.test.kernels.scores import BINS
from cytoshift.fates.bias.comparison import Comparison, TypedCells, only_cells, tally
from cytoshift.fates.intervals import CRITICAL

FEWEST_CARRIERS = 2
_CONFINED = 0.8  # a clone with this share of its cells in one stratum is compared with that stratum's clones


class CloneLevelTests(NamedTuple):
    """Each array is alterations, or alterations x types."""

    carriers: np.ndarray
    cells: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    log_odds_ratio: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    pvalue: np.ndarray


def clone_level_tests(
    cells: TypedCells, comparison: Comparison, alteration: np.ndarray, carrier: np.ndarray
) -> CloneLevelTests:
    """`alteration` and `carrier` have a row for each clone of each alteration."""
    clones = only_cells(cells.clones, comparison.counts.sum(1)[cells.stratum] > 0)
    in_strata = tally(clones, cells.stratum, len(comparison.counts))
    observed = tally(clones, cells.cell_type, len(cells.types)).toarray()
    shares = comparison.shares
    expected, variance = in_strata @ shares, in_strata @ (shares * (1 - shares))
    size = clones.sizes
    weight = 1 / (1 + np.maximum(size - 1, 0)[:, None] * _sister_correlation(observed - expected, variance, size))

    compared_with = (cells.control if cells.control.any() else np.ones(len(size), bool)) & (size > 0)
    home = np.where(in_strata.max(axis=1).toarray() >= _CONFINED * size, in_strata.argmax(axis=1), -1)
    layout = lay_out_cells(size, home, reference=compared_with)
    sets = membership(alteration, layout.position[carrier], alteration.max() + 1)
    placed = np.flatnonzero(layout.position >= 0)
    in_order = placed[np.argsort(layout.position[placed])]
    carries = tally(sets, in_order, len(size))

    per_cell = 1 / np.maximum(size, 1)[:, None]
    excess = (observed - expected) * np.sqrt(weight * per_cell)
    scores = np.rint((excess - excess.min(0)) / np.maximum(np.ptp(excess, axis=0), 1e-12) * (BINS - 1)).astype(int)
    z = np.column_stack([score_sum_deviates(own, sets, layout.stratum, layout.reference) for own in scores[in_order].T])
    most = _normal_deviates(excess, variance * per_cell, carries, compared_with)
    z = np.clip(z, -most, most)
    z[sets.sizes < FEWEST_CARRIERS] = np.nan
    z[(carries @ (observed + expected)) == 0] = np.nan
    estimate, se = _weighted_odds_ratios(clones, cells, carries, compared_with, weight)
    estimate[np.isnan(z)] = np.nan
    width = CRITICAL * se
    return CloneLevelTests(
        sets.sizes,
        (carries @ size).astype(int),
        (carries @ observed).astype(int),
        carries @ expected,
        estimate,
        estimate - width,
        estimate + width,
        pvalues(z, "two-sided"),
    )


def _sister_correlation(excess: np.ndarray, variance: np.ndarray, size: np.ndarray) -> np.ndarray:
    """For each type, by moments: a clone's squared excess is expected to be variance * (1 + (n - 1) rho)."""
    several = size >= 2
    pairs = (size * (size - 1.0))[several, None]
    shared = ((excess**2 - variance)[several] / pairs).sum(0)
    possible = (variance[several] / size[several, None]).sum(0)
    # A rare type shows its own correlation poorly, so none is taken to be below that of all types together.
    together = shared.sum() / max(possible.sum(), 1e-12)
    return np.clip(np.maximum(shared / np.maximum(possible, 1e-12), together), 0, 1)


def _normal_deviates(
    excess: np.ndarray, variance: np.ndarray, carries: sparse.csr_array, compared_with: np.ndarray
) -> np.ndarray:
    """The distance of the carriers' mean from the others', in standard errors.

    Of the clones that lack a rare type, the largest fall shortest. A permutation sees only that order, so by itself
    it would call an alteration that makes clones large, however small their shortfall.
    """
    own = np.maximum(carries.sum(1), 1)[:, None]
    compared = carries * compared_with
    rest = np.maximum(compared_with.sum() - compared.sum(1), 1)[:, None]
    difference = carries @ excess / own - (compared_with @ excess - compared @ excess) / rest
    spread = carries @ variance / own**2 + (compared_with @ variance - compared @ variance) / rest**2
    return np.abs(difference) / np.sqrt(np.maximum(spread, 1e-12))


def _weighted_odds_ratios(
    clones: Membership, cells: TypedCells, carries: sparse.csr_array, compared_with: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mantel and Haenszel's log odds ratio over the strata, and its standard error, from the cells' worth."""
    strata = cells.stratum.max() + 1
    in_strata = tally(clones, cells.stratum, strata)
    estimate, se = np.empty((2, carries.shape[0], len(cells.types)))
    for kind in range(len(cells.types)):
        of_type = tally(only_cells(clones, cells.cell_type == kind), cells.stratum, strata)
        worth = sparse.diags_array(weight[:, kind])
        sides = worth @ of_type, worth @ (in_strata - of_type)
        a, b = ((carries @ side).toarray() for side in sides)
        c, d = (compared_with @ side - ((carries * compared_with) @ side).toarray() for side in sides)
        total = np.maximum(a + b + c + d, 1e-12)
        # One more cell, split as the pool is, keeps the ratio finite and pulls it towards 1.
        share = ((a + b) * (a + c) / total).sum(1) / np.maximum((a + b).sum(1), 1e-12)
        spare = np.maximum(share * (1 - share), 1e-12)
        estimate[:, kind] = np.log(((a * d / total).sum(1) + spare) / ((b * c / total).sum(1) + spare))
        shared_strata = (a + b > 0) & (c + d > 1e-9)
        se[:, kind] = np.sqrt(sum(1 / ((part * shared_strata).sum(1) + 0.5) for part in (a, b, c, d)))
    return estimate, se
