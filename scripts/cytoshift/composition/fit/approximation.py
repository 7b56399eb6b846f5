"""An approximation to the posterior of stan/composition.stan, in milliseconds.

It gives the sampler its coordinates, and stands in for the sampler wherever many fits are needed. The log rate of
sample i and type j is  offset[i] + x[i] * beta[j] + random effects + e[i, j].  Four steps repeat until nothing moves:

1. Counts become normal. Where the log rate has posterior mean m and variance v, the expected rate is
   r = exp(m + v / 2), and a Poisson count y says what a normal observation m + (y - r) / r of precision r would.
2. Each type's coefficients and random effects follow by weighted least squares, and each offset is the weighted mean
   of its sample's residuals.
3. e is not normal, so each observation is replaced by the normal one that has the same pull and firmness, given what
   all the others predict for it (expectation propagation). A wild sample thus gets little weight.
4. Each SD is compared with the residuals that it should explain, and is pooled over types (`pooling.py`).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from cytoshift.composition.design.matrix import Design
from cytoshift.composition.design.random_effects import RandomEffect
from cytoshift.composition.fit.least_squares import LeastSquares, Solution
from cytoshift.composition.fit.pooling import Evidence, Pooled, pool
from cytoshift.composition.fit.priors import LEARNT, Priors, type_traits

_MOST_ITERATIONS = 40
_TOLERANCE = 0.01
# The hyperbolic distribution is a normal whose variance is itself random. These are the three-point Gauss rule for
# the log of that variance, where its mean is one.
_VARIANCES = np.array([0.1555, 0.6552, 2.255])[:, None, None]
_LOG_CHANCES = np.log([0.1296, 0.615, 0.2554])[:, None, None]
# Three normals can have a negative curvature between them, which the hyperbolic never has.
_LEAST_FIRMNESS = 0.1
# A hyperbolic sample holds this share of the information about its SD that a normal one does.
_SCALE_EFFICIENCY = 0.62


class Regressors(NamedTuple):
    """A design as numbers, with a row for each sample."""

    matrix: np.ndarray
    prior_sd: np.ndarray
    random: Sequence[RandomEffect]
    spread_matrix: np.ndarray  # contrasts of variability between groups
    overdispersed: bool

    @property
    def group(self) -> np.ndarray:
        """Samples with the same number share a variability."""
        return np.unique(self.spread_matrix, axis=0, return_inverse=True)[1].ravel()

    @classmethod
    def of(cls, design: Design, samples: np.ndarray | None = None) -> "Regressors":
        """For all samples, or for those whose positions are given."""
        if samples is None:
            samples = np.arange(design.samples)
        random = [effect.of_samples(samples) for effect in design.random_effects]
        return cls(design.matrix[samples], design.prior_sd, random, design.spread_matrix[samples], design.overdispersed)


@dataclass(frozen=True)
class Approximation:
    """Arrays have the cell types first, then the samples."""

    regressors: Regressors
    solution: Solution
    offset: np.ndarray
    response: np.ndarray  # the log rate that each count points to
    count_precision: np.ndarray  # how firmly it does so
    weight: np.ndarray  # the same, allowing for variation between samples
    sample_variance: np.ndarray  # of e
    sd_score: np.ndarray  # the slope of each observation's log likelihood in the log SD of e
    sd_information: np.ndarray  # that slope's expected square
    log_sigma: Pooled
    log_ratios: list[Pooled]  # for each column of the spread matrix
    log_taus: list[Pooled]  # for each random effect

    @property
    def unexplained_variance(self) -> np.ndarray:
        """Of each observation, beyond its counting noise. A wild sample has more than its e would."""
        return np.maximum(1 / self.weight - 1 / self.count_precision, 0)

    def covariance_with(self, weight: np.ndarray) -> np.ndarray:
        """Of each type's coefficients, had its samples these weights."""
        matrix, prior_sd, random, *_ = self.regressors
        tau = np.exp(_values(self.log_taus, len(weight)))
        solution = LeastSquares(matrix, prior_sd, random).solve(self.response, weight, np.zeros(len(prior_sd)), tau)
        return solution.covariance


class _Pull(NamedTuple):
    """Derivatives of each observation's log likelihood, given the others."""

    slope: np.ndarray  # by its predicted log rate
    firmness: np.ndarray  # minus the second derivative
    sd_score: np.ndarray  # by the log SD of e


class _Residuals(NamedTuple):
    """What each observation's residual can say about the log SD of e."""

    signal: np.ndarray  # e's share of its variance
    efficiency: np.ndarray  # against a normal e
    free: np.ndarray  # its degrees of freedom

    @classmethod
    def of(cls, sample_variance: np.ndarray, rate: np.ndarray, free: np.ndarray, own_share: np.ndarray) -> Self:
        signal = own_share * sample_variance / (sample_variance + 1 / rate)
        return cls(signal, 1 - (1 - _SCALE_EFFICIENCY) * signal, free / own_share)

    @property
    def information(self) -> np.ndarray:
        return 2 * self.signal**2 * self.efficiency * self.free


def approximate_posterior(counts: np.ndarray, regressors: Regressors, priors: Priors = LEARNT) -> Approximation:
    """`counts` is samples x types. Every sample needs a cell."""
    traits = type_traits(counts, regressors.group)
    counts = np.ascontiguousarray(counts.T, float)
    types = len(counts)
    least_squares = LeastSquares(regressors.matrix, regressors.prior_sd, regressors.random)
    sigma_prior = priors.of_samples(bool(regressors.random))
    log_sigma = Pooled.start(sigma_prior, types)
    log_ratios = [Pooled.start(priors.groups, types) for _ in regressors.spread_matrix.T]
    log_taus = [Pooled.start(priors.levels, types) for _ in regressors.random]

    sample_variance = _sample_variance(regressors, log_sigma, log_ratios)
    rate = counts + 0.5
    site, weight = np.log(rate), rate / (1 + rate * sample_variance)
    response = site
    offset = (weight * (site - site.mean(1, keepdims=True))).sum(0) / weight.sum(0)
    prior_mean = np.linalg.lstsq(regressors.matrix, site.mean(0) - offset)[0]
    for _ in range(_MOST_ITERATIONS):
        tau = np.exp(_values(log_taus, types))
        solution = least_squares.solve(site - offset, weight, prior_mean, tau)
        prior_mean = solution.coefficients.mean(0)  # the prior is on differences between types
        offset = (weight * (site - solution.fitted)).sum(0) / weight.sum(0)

        # What the other observations predict for each one, and how vaguely.
        unshared = 1 - weight / weight.sum(0)
        free = np.maximum((1 - weight * solution.fitted_variance) * unshared, 1e-9)
        predicted = site - (site - solution.fitted - offset) / free
        vagueness = (1 / free - 1) / weight
        pull = _pull(response - predicted, vagueness + 1 / rate, sample_variance)
        # A residual also holds what shrinking left of its random effects, and that says nothing about e.
        own_share = np.clip(1 - weight * solution.shrinkage_variance * unshared / free, 1e-6, 1)

        before = _values([log_sigma, *log_ratios, *log_taus], types)
        if regressors.overdispersed:
            residuals = _Residuals.of(sample_variance, rate, free, own_share)
            about_sigma, *about_ratios = _about_sigma(regressors.spread_matrix, pull, sample_variance, residuals)
            log_sigma = pool(log_sigma, about_sigma, traits, sigma_prior)
            for at, evidence in enumerate(about_ratios):
                log_ratios[at] = pool(log_ratios[at], evidence, traits, priors.groups)
        for at, evidence in enumerate(_about_taus(regressors.random, solution, tau, unshared.mean(1))):
            log_taus[at] = pool(log_taus[at], evidence, traits, priors.levels)
        moved = np.abs(_values([log_sigma, *log_ratios, *log_taus], types) - before).max()

        # The log rate's posterior lies between its count and the prediction. A wider one asks for a higher rate,
        # which narrows it, so the step is damped.
        mean = response - pull.slope / rate
        variance = np.maximum(1 - pull.firmness / rate, 0) / rate
        step = np.clip((mean + variance / 2 - np.log(rate)) / (1 + variance / 2), -2, 1)
        if max(moved, np.abs(step * np.minimum(rate, 1)).max()) < _TOLERANCE:
            break
        rate = rate * np.exp(step)
        response = mean + (counts - rate) / rate

        sample_variance = _sample_variance(regressors, log_sigma, log_ratios)
        pull = _pull(response - predicted, vagueness + 1 / rate, sample_variance)
        site = predicted + pull.slope / pull.firmness
        weight = 1 / (1 / pull.firmness - vagueness)
    sd_information = _Residuals.of(sample_variance, rate, free, own_share).information
    return Approximation(
        regressors, solution, offset, response, rate, weight, sample_variance, pull.sd_score, sd_information,
        log_sigma, log_ratios, log_taus,
    )  # fmt: skip


def _values(estimates: list[Pooled], types: int) -> np.ndarray:
    """Types x estimates."""
    return np.array([estimate.value for estimate in estimates]).reshape(-1, types).T


def _sample_variance(regressors: Regressors, log_sigma: Pooled, log_ratios: list[Pooled]) -> np.ndarray:
    types = len(log_sigma.value)
    if not regressors.overdispersed:
        return np.zeros((types, len(regressors.matrix)))
    return np.exp(2 * (log_sigma.value[:, None] + _values(log_ratios, types) @ regressors.spread_matrix.T))


def _pull(residual: np.ndarray, other_variance: np.ndarray, sample_variance: np.ndarray) -> _Pull:
    """The residual is e plus normal noise of `other_variance`, and so is a mixture of three normals."""
    own_variance = _VARIANCES * sample_variance
    precision = 1 / (other_variance + own_variance)
    slopes = residual * precision
    log_chance = _LOG_CHANCES + (np.log(precision) - residual * slopes) / 2
    chance = np.exp(log_chance - log_chance.max(0))
    chance /= chance.sum(0)
    slope = (chance * slopes).sum(0)
    excess = chance * (slopes**2 - precision)
    least = 1 / (other_variance + sample_variance / _LEAST_FIRMNESS)
    return _Pull(slope, np.maximum(slope**2 - excess.sum(0), least), (excess * own_variance).sum(0))


def _about_sigma(
    spread_matrix: np.ndarray, pull: _Pull, sample_variance: np.ndarray, residuals: _Residuals
) -> list[Evidence]:
    """About the log SD of e, and then about each of its contrasts between groups."""
    signal, efficiency, free = residuals
    observed = efficiency * sample_variance * pull.slope**2
    evidence = [Evidence.about_log_sd(observed, signal, efficiency * free, pull.sd_score)]
    for column in spread_matrix.T:
        expected = residuals.information @ column**2
        evidence.append(Evidence(pull.sd_score @ column, expected, expected, np.zeros(len(expected))))
    return evidence


def _about_taus(
    random: Sequence[RandomEffect], solution: Solution, tau: np.ndarray, unshared: np.ndarray
) -> list[Evidence]:
    """An effect's estimate should vary by what its prior variance exceeds its posterior variance."""
    evidence, start = [], 0
    for effect, sd in zip(random, tau.T, strict=True):
        levels, variance = slice(start, start + effect.levels), sd[:, None] ** 2
        start += effect.levels
        observed = solution.effects[:, levels] ** 2 / variance
        expected = np.maximum(1 - solution.effect_variance[:, levels] / variance, 0)
        signal = np.minimum(expected / (1 - 1 / max(effect.levels, 2)), 1)
        free = unshared[:, None] * expected / np.maximum(signal, 1e-12)
        evidence.append(Evidence.about_log_sd(observed, signal, free, observed - signal * free))
    return evidence
