"""Geweke's diagnostic, as R's coda computes it."""

import math

import numpy as np


def geweke_z(draws: np.ndarray, first: float = 0.1, last: float = 0.5) -> np.ndarray:
    """For draws x parameters: the mean of the first tenth minus that of the last half, in standard errors."""
    span = len(draws) - 1
    early, late = draws[: math.ceil(1 + first * span)], draws[math.floor(len(draws) - last * span) - 1 :]
    variance = _spectrum_at_zero(early) / len(early) + _spectrum_at_zero(late) / len(late)
    return (early.mean(0) - late.mean(0)) / np.sqrt(variance)


def _spectrum_at_zero(draws: np.ndarray) -> np.ndarray:
    """From an autoregression fitted by Yule-Walker, of the order that AIC prefers."""
    count = len(draws)
    centred = draws - draws.mean(0)
    orders = min(count - 2, math.floor(10 * math.log10(count)))
    covariance = np.array([np.einsum("ij,ij->j", centred[lag:], centred[: count - lag]) for lag in range(orders + 1)])
    covariance /= count

    # Levinson's recursion, for every parameter at once.
    coefficients, innovation = np.empty((0, draws.shape[1])), covariance[0]
    best, spectrum = np.full(draws.shape[1], np.inf), np.zeros(draws.shape[1])
    with np.errstate(all="ignore"):
        for order in range(orders + 1):
            if order:
                partial = (covariance[order] - (coefficients * covariance[order - 1 : 0 : -1]).sum(0)) / innovation
                coefficients = np.vstack([coefficients - partial * coefficients[::-1], partial])
                innovation = innovation * (1 - partial**2)
            aic = count * np.log(innovation) + 2 * order
            own = innovation * count / (count - order - 1) / (1 - coefficients.sum(0)) ** 2
            spectrum, best = np.where(aic < best, own, spectrum), np.fmin(aic, best)
    return spectrum
