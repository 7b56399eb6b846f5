"""A normal approximation to the posterior, in milliseconds.

It gives the sampler its coordinates, and stands in for the sampler in power analyses. The method is
penalised quasi-likelihood, with approximate REML for the variances.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

_MOST_ITERATIONS = 40
_LOG_SD_PRIOR = np.log(0.4)
_LOG_SD_SPREAD = 0.55


@dataclass(frozen=True)
class Approximation:
    beta: np.ndarray  # columns x types
    beta_covariance: np.ndarray  # types x columns x columns
    beta_sigma_share: np.ndarray  # columns x types: the share of beta's variance that is due to sigma
    offset: np.ndarray  # samples
    response: np.ndarray  # samples x types: the log rate that each count points to
    count_precision: np.ndarray  # samples x types: how firmly it does so
    weight: np.ndarray  # the same, allowing for variation between samples
    log_sd: np.ndarray  # (1 + random intercepts) x types: sigma, then each tau
    log_sd_information: np.ndarray


def level_sums(level: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.zeros((level.max() + 1, *values.shape[1:]))
    np.add.at(sums, level, values)
    return sums


def approximate_posterior(
    counts: np.ndarray,
    design: np.ndarray,
    prior_sd: np.ndarray,
    levels: list[np.ndarray],
    overdispersed: bool,
) -> Approximation:
    """`levels` holds each sample's level of each random intercept, the one with most levels last."""
    samples, types = counts.shape
    fixed = design.shape[1]
    # The last random intercept is eliminated in closed form; the others join the design's columns.
    columns = np.hstack([design, *(np.eye(level.max() + 1)[level] for level in levels[:-1])])
    edges = np.cumsum([fixed, *(level.max() + 1 for level in levels[:-1])])
    last = levels[-1] if levels else np.zeros(samples, int)

    log_rate = np.log(counts + 0.5)
    offset = np.log(counts.sum(1) + 0.5)
    shift = np.zeros(columns.shape[1])
    log_sd = np.full((1 + len(levels), types), _LOG_SD_PRIOR + 0.5)
    for _ in range(_MOST_ITERATIONS):
        previous = np.r_[log_rate.ravel(), log_sd.ravel()]
        variance = np.exp(2 * log_sd)
        sample_variance = variance[0] * overdispersed
        precision = np.exp(log_rate)
        response = log_rate + counts / precision - 1
        weight = precision / (1 + precision * sample_variance)

        prior = np.column_stack(
            [np.tile(prior_sd**-2, (types, 1))]
            + [np.repeat(1 / variance[1 + r][:, None], count, 1) for r, count in enumerate(np.diff(edges))]
        )
        last_variance = variance[-1] * bool(levels)
        last_error = last_variance / (1 + last_variance * level_sums(last, weight))
        target = weight * (response - offset[:, None])
        coefficients, covariance, leverage = _solve_types(columns, weight, target, prior, shift, last, last_error)
        mean = columns @ coefficients
        last_intercepts = last_error * level_sums(last, target - weight * mean)
        mean += last_intercepts[last]
        shift[:fixed] = coefficients[:fixed].mean(1)
        offset = (weight * (response - mean)).sum(1) / weight.sum(1)
        mean += offset[:, None]

        residual = weight * (response - mean)
        log_rate = np.maximum(log_rate + np.clip(mean + sample_variance * residual - log_rate, -2, 1), -25)

        # Each variance moves by Fisher scoring, given how much of its prior the data have displaced.
        errors = np.einsum("jkk->kj", covariance)
        free = (1 - leverage) * (1 - weight / weight.sum(1, keepdims=True))
        parts = [(residual**2 * variance[0], weight * variance[0], free)]
        for r, (start, stop) in enumerate(pairwise(edges)):
            scale = variance[1 + r]
            parts.append((coefficients[start:stop] ** 2 / scale, 1 - errors[start:stop] / scale, 1))
        if levels:
            explained = 1 - last_error / variance[-1]
            parts.append((last_intercepts**2 / variance[-1], explained, 1 - 1 / len(explained)))
        log_sd, log_sd_information = np.stack(
            [_score(current, *part) for current, part in zip(log_sd, parts, strict=True)], axis=1
        )
        if np.abs(np.r_[log_rate.ravel(), log_sd.ravel()] - previous).max() < 0.005:
            break

    doubled = precision / (1 + 2 * precision * sample_variance)
    last_error = last_variance / (1 + last_variance * level_sums(last, doubled))
    wider = _solve_types(columns, doubled, target, prior, shift, last, last_error)[1]
    share = np.clip(np.einsum("jkk->kj", wider) / errors - 1, 0, 0.999)[:fixed]
    return Approximation(
        coefficients[:fixed], covariance[:, :fixed, :fixed], share, offset, response, precision, weight, log_sd,
        log_sd_information,
    )  # fmt: skip


def _solve_types(
    columns: np.ndarray,
    weight: np.ndarray,
    target: np.ndarray,
    prior: np.ndarray,
    prior_mean: np.ndarray,
    last: np.ndarray,
    last_error: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Generalised least squares for every cell type, with the last random intercept integrated out."""
    weighted = weight[:, :, None] * columns[:, None, :]
    by_level = level_sums(last, weighted).transpose(1, 0, 2)
    absorbed = by_level.transpose(0, 2, 1) * last_error.T[:, None, :]
    information = weighted.transpose(1, 2, 0) @ columns - absorbed @ by_level
    covariance = np.linalg.inv(information + prior[:, :, None] * np.eye(columns.shape[1]))
    score = target.T @ columns - np.einsum("jkl,lj->jk", absorbed, level_sums(last, target))
    within = columns - absorbed.transpose(0, 2, 1)[:, last]
    leverage = weight * (((within @ covariance) * within).sum(2).T + last_error[last])
    return np.einsum("jkl,jl->kj", covariance, score + prior * prior_mean), covariance, leverage


def _score(log_sd: np.ndarray, observed: np.ndarray, signal: np.ndarray, free: np.ndarray | float) -> np.ndarray:
    """One damped step for each type's log SD, pooled towards the others, and the data's information about it."""
    expected = signal * free
    pooled = (log_sd.sum() / _LOG_SD_SPREAD**2 + _LOG_SD_PRIOR) / (len(log_sd) / _LOG_SD_SPREAD**2 + 1)
    information = 2 * (expected * signal).sum(0)
    score = (observed - expected).sum(0) - (log_sd - pooled) / _LOG_SD_SPREAD**2
    curvature = np.maximum(2 * expected.sum(0), observed.sum(0)) + _LOG_SD_SPREAD**-2
    return np.stack([log_sd + np.clip(score / curvature, -0.5, 0.5), information])
