"""Tests each clone's change in size: a likelihood-ratio test, averaged over the clone's possible dispersions."""

from typing import NamedTuple

import numpy as np
from scipy import special

from cytoshift.fates.expansion.dispersion import DISPERSIONS, dispersion_weights
from cytoshift.fates.expansion.layout import Layout
from cytoshift.fates.expansion.negative_binomial import RIDGE, Regression, fit_clones
from cytoshift.fates.expansion.typical import typical_depths
from cytoshift.fates.intervals import CRITICAL

_POISSON = np.array([1e-7])
_GRID = np.r_[_POISSON, DISPERSIONS]
# Variances, and the inverse of the test statistic, are nearly linear in the dispersion, so a few fits give them all.
_FITTED = np.r_[_POISSON, 0.06, 0.5, 4, DISPERSIONS[-1]]
_BETWEEN_FITS = np.array([np.interp(_GRID, _FITTED, node) for node in np.eye(len(_FITTED))])
_NO_CELL = 0.05  # the ridge keeps a fitted mean just above zero
_LOOSE = 0.01  # a coefficient that the counts would let run off keeps several times this share of the ridge's variance
# Clones without replicates borrow the others' dispersions, if there are this many others or this share of all.
_ENOUGH_CLONES, _ENOUGH_SHARE = 50, 0.2


class Changes(NamedTuple):
    """For each clone, in natural logs. NaN where its samples cannot show the contrast."""

    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    pvalue: np.ndarray


class SizeTest:
    """`counts` are clones x the layout's replicates, and `small` the replicates' cells in all other clones."""

    def __init__(self, counts: np.ndarray, small: np.ndarray, layout: Layout) -> None:
        self.counts, self.layout = counts, layout
        self.depths = typical_depths(counts, small, layout)
        self.typical_log_share = self.depths.log_depth - np.log(np.maximum(counts.sum(0) + small, 1))
        full = self._regression(layout.design)
        self.fitted = fit_clones(counts, full, _POISSON).means

        replicated = layout.replicated(counts)
        self.counting_only = ~replicated
        if replicated.sum() >= min(_ENOUGH_CLONES, _ENOUGH_SHARE * len(counts)):
            self.counting_only[:] = False
        self.weights = np.zeros((len(counts), len(_GRID)))
        self.weights[self.counting_only, 0] = 1
        if (varying := ~self.counting_only).any():
            self.weights[varying, 1:] = dispersion_weights(counts[varying], full, replicated[varying])

    def typical_dispersion(self) -> float | None:
        """The median over clones, weighted by their counting precision, which is what lets it show."""
        precision = np.minimum(self.counts.mean(1), 1 / 0.05) * ~self.counting_only
        if not precision.any():
            return None
        return float(_GRID[np.searchsorted(np.cumsum(precision @ self.weights), precision.sum() / 2)])

    def changes(self, contrast: np.ndarray) -> Changes:
        design, scale = self.layout.ending_in(contrast)
        full, unchanged = self._regression(design), self._regression(design[:, :-1])
        counts = self._half_a_cell_towards(fit_clones(self.counts, unchanged, _POISSON).means)
        fits = fit_clones(counts, full, _FITTED)
        statistic = 2 * (fits.log_likelihood - fit_clones(counts, unchanged, _FITTED).log_likelihood)
        estimates = scale * fits.last @ _BETWEEN_FITS

        # The typical clone's own change is known only so well, which matters most to the largest clones.
        of_typical = contrast**2 @ self.depths.variance
        inverse = (1 / np.maximum(statistic, 1e-12)) @ _BETWEEN_FITS + of_typical / np.maximum(estimates**2, 1e-12)
        pvalue = np.maximum((self.weights * 2 * special.ndtr(-(inverse**-0.5))).sum(1), 1e-100)
        estimate = (self.weights * estimates).sum(1)
        variance = (self.weights * (scale**2 * fits.last_variance @ _BETWEEN_FITS)).sum(1) + of_typical
        width = CRITICAL * np.sqrt(variance)
        changes = Changes(estimate, estimate - width, estimate + width, np.minimum(pvalue, 1))
        # With no cell on one side of the contrast, no change is too large, unless the other side pins down a slope.
        least_weight = 1e-6 * np.abs(contrast).max()
        loose = fit_clones(self.counts, full, _POISSON).last_variance[:, 0] * RIDGE > _LOOSE
        changes.lower[loose & (self.fitted @ (contrast > least_weight) < _NO_CELL)] = -np.inf
        changes.upper[loose & (self.fitted @ (contrast < -least_weight) < _NO_CELL)] = np.inf
        for values in changes:
            values[fits.last_variance[:, 0] * RIDGE > 0.1] = np.nan  # only the ridge holds the coefficient
        return changes

    def _regression(self, design: np.ndarray) -> Regression:
        return Regression(np.ascontiguousarray(design), self.depths.log_depth, self.layout.block_start)

    def _half_a_cell_towards(self, unchanged: np.ndarray) -> np.ndarray:
        """The continuity correction. Without it, 0 cells against 10 would get a tenth of the exact p-value."""
        moved_cells = np.abs(self.fitted - unchanged).sum(1, keepdims=True) / 2
        return self.counts + (unchanged - self.counts) * 0.5 / np.maximum(moved_cells, 0.5)
