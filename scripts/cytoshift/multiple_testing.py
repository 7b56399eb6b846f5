"""Adjusted p-values, as R's p.adjust gives them."""

import numpy as np
from scipy.special import digamma

# The chance to find a change that every statement of power, and of what was detectable, is made for.
TARGET_POWER = 0.8


def adjust(pvalues: np.ndarray, method: str = "BH", untested: int = 0) -> np.ndarray:
    """Adjust one family. NaNs stay NaN; `untested` more tests count towards the family's size."""
    adjusted = np.array(pvalues, dtype=float)
    missing = np.isnan(adjusted)
    present = len(adjusted) - np.count_nonzero(missing)
    tests = present + untested
    if method == "none":
        return adjusted
    if method == "bonferroni":
        return np.minimum(adjusted * tests, 1)

    adjusted[missing] = np.inf  # NumPy's fast sort gives up on NaN
    order = np.argsort(adjusted)[:present]
    adjusted[missing] = np.nan
    scaled = adjusted[order]
    if method in ("BH", "BY"):
        scaled /= np.arange(1, present + 1)
        scaled *= tests * (digamma(tests + 1) + np.euler_gamma if method == "BY" else 1)
    else:
        scaled *= np.arange(tests, untested, -1)
    if method == "holm":
        np.maximum.accumulate(scaled, out=scaled)
    else:
        np.minimum.accumulate(scaled[::-1], out=scaled[::-1])
    adjusted[order] = np.minimum(scaled, 1, out=scaled)
    return adjusted
