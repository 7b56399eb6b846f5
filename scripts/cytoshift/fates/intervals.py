"""Intervals that agree with their tests."""

import numpy as np
from scipy import special

from cytoshift.clones.test.intervals import agreeing_width

CRITICAL = special.ndtri(0.975)


def log2_effects(
    estimate: np.ndarray, lower: np.ndarray, upper: np.ndarray, pvalue: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From natural logs. Where an interval and its test disagree about zero, the end that faces zero gives way."""
    lower, upper = lower.copy(), upper.copy()
    up = estimate >= 0
    near = np.where(up, lower, -upper)
    disagree = ~np.isnan(pvalue) & np.isfinite(near) & ((near > 0) != (pvalue < 0.05))
    size = np.abs(estimate[disagree])
    z = -special.ndtri(pvalue[disagree] / 2)
    near[disagree] = size - agreeing_width(size, size - near[disagree], z, CRITICAL)
    lower[up], upper[~up] = near[up], -near[~up]
    return estimate / np.log(2), lower / np.log(2), upper / np.log(2)
