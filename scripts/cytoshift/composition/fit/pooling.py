"""Estimates one kind of log SD for every cell type, with each type borrowing from the others.

The model is  value[j] ~ normal(line[j], spread),  with the line and the spread unknown. Near the current values, the
data's log likelihood for type j is a parabola. Under a normal prior that has a closed form: the line is a weighted
regression of the parabolas' peaks, and each type moves from the line towards its own peak as far as its data allow.
"""

from typing import NamedTuple, Self

import numpy as np

from cytoshift.composition.fit.priors import Pooling

_LONGEST_STEP = 0.7


class Evidence(NamedTuple):
    """What the data say about each type's value, at its current estimate."""

    score: np.ndarray  # the slope of the log likelihood
    information: np.ndarray  # its curvature
    expected_information: np.ndarray
    skew: np.ndarray  # its third derivative

    @classmethod
    def about_log_sd(cls, observed: np.ndarray, signal: np.ndarray, free: np.ndarray, score: np.ndarray) -> Self:
        """From types x units (samples or levels), each of which has a normal residual.

        `signal` is the share h of a residual's variance that this SD accounts for, `free` is what the fitted means
        leave of its degree of freedom, and `observed` is h times its square, standardised. Differentiating
        -log(v) / 2 - r^2 / (2 v) by the log SD gives a curvature of 2 h^2 and a third derivative of 2 h^2 (8 h - 6).
        """
        expected = 2 * signal**2 * free
        curvature = 2 * observed * signal
        return cls(score.sum(1), curvature.sum(1), expected.sum(1), (curvature * (8 * signal - 6)).sum(1))


class Pooled(NamedTuple):
    value: np.ndarray  # each type's posterior mean
    step: np.ndarray  # its latest change
    information: np.ndarray  # what its own data say about it
    prior_variance: np.ndarray  # its variance given only the other types
    line: np.ndarray  # its coefficients, one for each trait
    log_spread: float
    pooling_sd: np.ndarray  # the posterior SDs of the line and the log spread

    @classmethod
    def start(cls, prior: Pooling, types: int) -> Self:
        line = np.array([part.mean for part in prior.line])
        value, pooling_sd = np.full(types, prior.typical.mean), np.array([part.sd for part in prior.normals])
        log_spread = prior.expected_log_spread(prior.typical.mean)
        return cls(value, np.zeros(types), np.zeros(types), np.ones(types), line, log_spread, pooling_sd)


def pool(current: Pooled, evidence: Evidence, traits: np.ndarray, prior: Pooling) -> Pooled:
    """One step towards the posterior means."""
    spread = np.exp(2 * current.log_spread)
    # A skewed posterior has its mean away from its mode, by half the third derivative over the squared curvature.
    score = evidence.score + evidence.skew / (2 * (evidence.information + 1 / spread))
    curvature = np.maximum(evidence.information, evidence.expected_information) + 1e-9
    peak = current.value + score / curvature

    weight = curvature / (1 + curvature * spread)
    prior_line, prior_sd = np.array(prior.line).T
    covariance = np.linalg.inv((traits.T * weight) @ traits + np.diag(prior_sd**-2))
    line = covariance @ (traits.T @ (weight * peak) + prior_line / prior_sd**2)
    line_variance = ((traits @ covariance) * traits).sum(1)
    departure = spread * weight * (peak - traits @ line)
    step = np.clip(traits @ line + departure - current.value, -_LONGEST_STEP, _LONGEST_STEP)
    # A type that is seen in one sample alone can overshoot, so a step back goes at most half way.
    turning = step * current.step < 0
    step[turning] = np.sign(step[turning]) * np.minimum(np.abs(step), np.abs(current.step) / 2)[turning]

    # The spread is right when the types depart from the line by as much as their data let them be seen to.
    seen = evidence.information * spread / (1 + evidence.information * spread)
    free = 1 - weight * line_variance
    from_prior = (current.log_spread - prior.expected_log_spread(line[0])) / prior.log_spread.sd**2
    spread_score = (departure**2 / spread - seen * free).sum() - from_prior
    spread_curvature = 2 * (seen * np.maximum(seen, departure**2 / spread)).sum() + prior.log_spread.sd**-2
    log_spread = current.log_spread + np.clip(spread_score / spread_curvature, -_LONGEST_STEP, _LONGEST_STEP)
    pooling_sd = np.sqrt([*covariance.diagonal(), 1 / spread_curvature])
    prior_variance = spread + line_variance / free
    return Pooled(current.value + step, step, evidence.information, prior_variance, line, log_spread, pooling_sd)
