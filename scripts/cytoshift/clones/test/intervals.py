"""P-values from deviates, and 95% intervals for the log fold change that agree with them."""

import numpy as np
from scipy import special

_LEVEL = 0.05


def tail(alternative: str) -> float:
    return _LEVEL / 2 if alternative == "two-sided" else _LEVEL


def pvalues(z: np.ndarray, alternative: str, df: np.ndarray | None = None) -> np.ndarray:
    """From the normal distribution, or from t where `df` is given."""
    low = {"two-sided": -np.abs(z), "less": z, "greater": -z}[alternative]
    probability = special.ndtr(low) if df is None else special.stdtr(df, low)
    return np.maximum(probability * (_LEVEL / tail(alternative)), 1e-300)


def likelihood_widths(se: np.ndarray, asymmetry: np.ndarray, critical: float) -> tuple[np.ndarray, np.ndarray]:
    """Distances down and up to the likelihood-ratio bounds, from the curvature and its rate of change."""
    bend = np.where(np.abs(asymmetry) < 1e-6, 1e-6, asymmetry)
    reach = critical * se * bend
    return -np.log1p(np.maximum(-reach, -0.99)) / bend, np.log1p(np.maximum(reach, -0.99)) / bend


def knockout_bound(exposure: np.ndarray, cells: np.ndarray, theta: np.ndarray, probability: float) -> np.ndarray:
    """The log fold change at which seeing no count at all has just this probability."""
    size = cells * theta
    return np.log(size * np.expm1(np.minimum(-np.log(probability) / size, 50)) / exposure)


def agreeing_width(size: np.ndarray, width: np.ndarray, z: np.ndarray, critical: float) -> np.ndarray:
    """Moves the bound that faces zero, so that it excludes zero just when the test does.

    `size` is the effect's distance from zero, `width` the model's distance to that bound, and `z` the test's
    deviate, positive in the effect's direction. Far from the threshold the model's bound is what remains.
    """
    trust = critical / np.maximum(z, critical)
    by_test = size * trust
    significant = np.minimum(by_test, width * (by_test / width) ** trust)
    return np.where(z > critical, significant, np.maximum(width, size + width * (1 - np.maximum(z, 0) / critical)))


def one_sided(lower: np.ndarray, upper: np.ndarray, alternative: str) -> tuple[np.ndarray, np.ndarray]:
    return lower - (np.inf if alternative == "less" else 0), upper + (np.inf if alternative == "greater" else 0)
