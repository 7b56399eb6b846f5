"""The shape of an effect's posterior: a normal whose SD is itself uncertain.

With few samples that uncertainty decides the p-value, and it lies further out than any draws reach. An effect's
variance is a sum of parts, one for each SD of the model. So u, the error in the log of the effect's SD, is the sum
of their errors, each times its part's share. What is known of u has two sources. The type's own residuals give a
chi-square likelihood, -d (u + exp(-2 u) / 2) for d degrees of freedom, which alone would make the effect Student's t.
The other types and the priors give a normal. The effect's tail is the normal tail averaged over their product.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from cytoshift.composition.fit.approximation import Approximation
from cytoshift.composition.fit.pooling import Pooled
from cytoshift.composition.fit.priors import LEARNT

_GRID = np.linspace(-4, 7, 23)  # of u, in its own SDs
# Types rise and fall in blocks, so however many there are, they say no more of their typical SD than this many would.
_INDEPENDENT_TYPES = 15
_SMALLEST = 1e-300


class Tails(NamedTuple):
    """Types x grid points."""

    stretch: np.ndarray  # exp(u), with a geometric mean of one
    chance: np.ndarray

    @classmethod
    def of(cls, degrees: np.ndarray, prior_precision: np.ndarray) -> "Tails":
        error = _GRID / np.sqrt(2 * degrees + prior_precision)[:, None]
        log_chance = -degrees[:, None] * (error + np.expm1(-2 * error) / 2) - prior_precision[:, None] * error**2 / 2
        chance = special.softmax(log_chance, axis=1)
        return cls(np.exp(error - (chance * error).sum(1, keepdims=True)), chance)

    @classmethod
    def mixed(cls, parts: Sequence["Tails"]) -> "Tails":
        """Any one of them, each as likely."""
        stretches, chances = zip(*parts, strict=True)
        return cls(np.hstack(stretches), np.hstack(chances) / len(parts))

    @property
    def variance(self) -> np.ndarray:
        """By how much the uncertain SD multiplies the effect's variance."""
        return (self.chance * self.stretch**2).sum(1)

    def pvalue(self, z: np.ndarray) -> np.ndarray:
        """Twice the probability of lying beyond z."""
        beyond = special.ndtr(-np.abs(z)[:, None] / self.stretch)
        return np.clip(2 * (self.chance * beyond).sum(1), _SMALLEST, 1)

    def joint_pvalue(self, chi_square: np.ndarray, effects: int) -> np.ndarray:
        """The same for the sum of squares of several independent effects that share one SD."""
        beyond = special.chdtrc(effects, chi_square[:, None] / self.stretch**2)
        return np.clip((self.chance * beyond).sum(1), _SMALLEST, 1)

    def critical(self, pvalue: float | np.ndarray) -> np.ndarray:
        """The z that has this p-value, by bisection of its logarithm."""
        low, high = np.full(len(self.chance), -5.0), np.full(len(self.chance), 7.0)
        for _ in range(18):
            middle = (low + high) / 2
            too_small = self.pvalue(np.exp(middle)) > pvalue
            low, high = np.where(too_small, middle, low), np.where(too_small, high, middle)
        return np.exp((low + high) / 2)


def effect_tails(fit: Approximation, row: np.ndarray) -> Tails:
    """For the effect `row` @ beta."""
    influence = fit.solution.influence @ row
    by_sample = influence**2 * fit.unexplained_variance
    parts = [(by_sample.sum(1), fit.log_sigma)]
    parts += zip((by_sample @ fit.regressors.spread_matrix).T, fit.log_ratios, strict=True)
    total = (influence**2 / fit.weight).sum(1)
    for effect, log_tau in zip(fit.regressors.random, fit.log_taus, strict=True):
        by_levels = (effect.sums(influence) ** 2).sum(1) * np.exp(2 * log_tau.value)
        parts.append((by_levels, log_tau))
        total += by_levels

    from_data, from_prior = np.zeros(len(total)), np.full(len(total), 1e-12)
    for part, log_sd in parts:
        share = part / np.maximum(total, np.abs(part) + 1e-300)
        variance = 1 / (log_sd.information + 1 / log_sd.prior_variance)
        from_data += (share * variance) ** 2 * log_sd.information
        borrowed = variance / log_sd.prior_variance
        from_prior += (share * borrowed) ** 2 * (log_sd.prior_variance + _shared_variance(log_sd))
    variance_of_u = from_data + from_prior
    return Tails.of(from_data / variance_of_u**2 / 2, from_prior / variance_of_u**2)


def _shared_variance(log_sd: Pooled) -> float:
    """Of the error that all types' log SDs have in common, as the model takes types to vary independently."""
    return 1 / (_INDEPENDENT_TYPES * log_sd.information.mean() + LEARNT.samples.typical.sd**-2)
