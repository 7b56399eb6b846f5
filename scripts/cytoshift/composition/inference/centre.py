"""Turns changes in log abundance, known only up to a common shift, into changes against the unchanged types.

An unchanged type's change is the shift plus its own error. A changed type's has a real change on top. Nobody knows
which are which, so the shift's posterior is worked out on a grid, from the mixture of the two, and for each type from
the other types alone. That gives the shift's mean, and its variance, which is large when two sets of types could each
be the unchanged one. The sampler's draws need a linear form of this: a mean of the other types, each weighted by its
precision and its chance of being unchanged, and then corrected and widened to have that mean and variance.

The types also scatter more or less than their errors say, because real types rise and fall in blocks. A common factor
on the errors is estimated along with the shift.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from cytoshift.composition.design.matrix import EFFECT_PRIOR_SD

_SHARES_CHANGED = np.array([0.05, 0.15, 0.35])[:, None, None, None]  # few, some or many, each as likely
_REAL_CHANGE_SD = 1.5  # about fourfold
# A few changes are vast, as when a type is all but lost. Unless they are expected, they drag the reference after them.
_SHARE_VAST = 0.1
_NEGLIGIBLE_SD = 0.05  # however large the study, types within 5% of each other are equally unchanged
_LOG_FACTOR_SD = 0.1
_LOG_FACTORS = np.linspace(-2.4, 2.4, 5) * _LOG_FACTOR_SD
_PLAIN_LOSS = 3  # in errors
_GRID_POINTS = 41
_IMPLAUSIBLE = 25  # in log posterior


class Centre(NamedTuple):
    weight: np.ndarray  # of each type in the others' reference
    widening: np.ndarray  # of each type's effect, for what is unknown about its reference
    correction: np.ndarray  # of each type's effect, for its own say in the others' weights

    def subtract(self, change: np.ndarray) -> np.ndarray:
        """Along the last axis: each type's change, less the weighted mean of the others'."""
        weighted = change * self.weight
        return change - (weighted.sum(-1, keepdims=True) - weighted) / (self.weight.sum() - self.weight)

    def variance(self, own: np.ndarray) -> np.ndarray:
        """Along the last axis: the variance of `subtract`, for independent changes with these variances."""
        weighted = own * self.weight**2
        return own + (weighted.sum(-1, keepdims=True) - weighted) / (self.weight.sum() - self.weight) ** 2


def find_centre(change: np.ndarray, variance: np.ndarray, lacking: np.ndarray) -> Centre:
    """Changes are natural logs, for a step like that between two groups.

    `lacking` marks the types of which one of the compared groups has no cell.
    """
    if len(change) <= 3:
        # Too few to tell a majority from the rest. These weights reproduce the median.
        error = np.sqrt(variance.mean()) / 4
        return Centre(1 / np.hypot(change - np.median(change), error), np.ones(len(change)), np.zeros(len(change)))

    blurred = variance + _NEGLIGIBLE_SD**2
    heeded = _have_a_say(change, blurred, lacking)
    shifts = _plausible_shifts(change[heeded], blurred[heeded])
    log_posterior, log_likelihood, unchanged = _mixture(change[heeded], blurred[heeded], shifts)
    chance_unchanged = np.zeros(len(change))
    chance_unchanged[heeded] = (softmax(log_posterior) * unchanged).sum((0, 1, 3))
    plain = Centre(np.maximum(chance_unchanged, 1e-4) / blurred, np.ones(len(change)), np.zeros(len(change)))

    own_part = np.zeros((*log_likelihood.shape[:2], len(change), len(shifts)))
    own_part[:, :, heeded] = log_likelihood
    from_others = softmax(log_posterior - own_part, axis=(0, 1, 3)).sum(0)
    of_shift, of_factor = from_others.sum(0), from_others.sum(2)
    shift = of_shift @ shifts
    shift_variance = (of_shift * (shifts - shift[:, None]) ** 2).sum(1)
    factor = np.exp(2 * _LOG_FACTORS @ of_factor)
    # A factor below one may only be undoing the blur, which is no reason to narrow an error.
    whole = np.minimum(blurred * factor, variance * np.maximum(factor, 1)) + shift_variance
    return Centre(plain.weight, np.sqrt(whole / plain.variance(variance)), change - shift - plain.subtract(change))


def _have_a_say(change: np.ndarray, variance: np.ndarray, lacking: np.ndarray) -> np.ndarray:
    """All but the types that a group has plainly lost, as long as that leaves three.

    The size of a loss comes from the prior, so lost types agree with each other and could pass for the unchanged ones.
    """
    lost = lacking & (np.abs(change - np.median(change)) > _PLAIN_LOSS * np.sqrt(variance))
    return ~lost if (~lost).sum() >= 3 else np.ones(len(change), bool)


def _plausible_shifts(change: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """A grid that is narrowed until it resolves the shift's posterior, or holds nothing implausible."""
    error = (1 / variance).sum() ** -0.5
    low, high = np.quantile(change, [0.1, 0.9]) + np.array([-4, 4]) * error
    while True:
        shifts, step = np.linspace(low, high, _GRID_POINTS, retstep=True)
        if step < 1.5 * error:
            return shifts
        log_posterior = _mixture(change, variance + step**2 / 4, shifts)[0].max((0, 1, 2))
        plausible = shifts[log_posterior > log_posterior.max() - _IMPLAUSIBLE]
        if np.ptp(plausible) > (high - low) / 2:
            return np.linspace(plausible[0] - step, plausible[-1] + step, 4 * _GRID_POINTS)
        low, high = plausible[0] - step, plausible[-1] + step


def _mixture(change: np.ndarray, variance: np.ndarray, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log posterior, each type's part in it, and its chance to be unchanged: shares x factors x types x shifts."""
    distance = (change[:, None] - shifts) ** 2
    error = np.exp(2 * _LOG_FACTORS)[:, None, None] * variance[:, None]

    def density(spread: np.ndarray) -> np.ndarray:
        return np.exp(-distance / (2 * spread)) / np.sqrt(spread)

    unchanged = (1 - _SHARES_CHANGED) * density(error)
    usual, vast = density(error + _REAL_CHANGE_SD**2), density(error + EFFECT_PRIOR_SD**2)
    either = unchanged + _SHARES_CHANGED * ((1 - _SHARE_VAST) * usual + _SHARE_VAST * vast + 1e-200)
    log_likelihood = np.log(either)
    log_prior = -((_LOG_FACTORS / _LOG_FACTOR_SD) ** 2)[:, None, None] / 2
    return log_likelihood.sum(2, keepdims=True) + log_prior, log_likelihood, unchanged / either
