"""The data block of stan/composition.stan."""

from typing import Any

import numpy as np

from cytoshift.composition.design.matrix import Design
from cytoshift.composition.design.random_effects import RandomEffect, level_sums
from cytoshift.composition.design.study import Study
from cytoshift.composition.fit.approximation import Approximation, Regressors, approximate_posterior
from cytoshift.composition.fit.attempts import LARGE
from cytoshift.composition.fit.priors import LEARNT, Priors, type_traits

StanData = dict[str, Any]

_VERY_PATCHY = 0.35  # the share of samples that lack a type, beyond chance


def stan_data(study: Study, priors: Priors = LEARNT) -> StanData:
    row = _fitted_rows(study.design)
    counts = level_sums(row, study.counts.to_numpy(float))
    regressors = Regressors.of(study.design, np.unique(row, return_index=True)[1])
    approximation = approximate_posterior(counts, regressors, priors)
    group_design, traits = np.unique(regressors.spread_matrix, axis=0), type_traits(counts, regressors.group)
    return {
        "N": counts.shape[0],
        "J": counts.shape[1],
        "K": regressors.matrix.shape[1],
        "y": counts.T.ravel(),
        "X": regressors.matrix,
        "beta_prior_sd": regressors.prior_sd,
        "overdispersed": int(regressors.overdispersed),
        "traits": traits,
        "G": group_design.shape[0],
        "M": group_design.shape[1],
        "group_design": group_design,
        "group": regressors.group + 1,
        "R": len(regressors.random),
        "levels": [effect.levels for effect in regressors.random],
        "level": [effect.level + 1 for effect in regressors.random],
        "loading": [effect.loading for effect in regressors.random],
        "pace": _pace(counts.size, traits),
        **_variability(approximation, traits, priors),
        **_rate_coordinates(approximation),
        **_offset_coordinates(approximation),
    }


def _fitted_rows(design: Design) -> np.ndarray:
    """Each sample's row in the fit. Without variation between samples, like samples can be pooled."""
    if design.overdispersed:
        return np.arange(design.samples)
    described = np.column_stack([design.matrix, *(factor.values for factor in design.random)])
    return np.unique(described, axis=0, return_inverse=True)[1].ravel()


def _pace(size: int, traits: np.ndarray) -> float:
    """Lets what is reported cross its posterior in one short path, where the latent values get only part of the way.

    Steps shrink with the fourth root of the number of latent values, and a crossing takes a path of length pi. The
    few reported values can move that much faster without shrinking the steps further. But the coefficients of a type
    that comes and goes are tied to its latent values, and so need whole paths.
    """
    if size <= LARGE or traits[:, 2].max() > _VERY_PATCHY:
        return 1.0
    return size**0.25 / 8


def _variability(approximation: Approximation, traits: np.ndarray, priors: Priors) -> StanData:
    """The prior and the coordinates of each kind of log SD."""
    regressors = approximation.regressors
    sigma_prior = priors.of_samples(bool(regressors.random))
    kinds = [(approximation.log_sigma, sigma_prior)] if regressors.overdispersed else []
    kinds += [(estimate, priors.groups) for estimate in approximation.log_ratios]
    kinds += [(estimate, priors.levels) for estimate in approximation.log_taus]
    prior = np.array([prior.normals for _, prior in kinds]).reshape(-1, 4, 2)
    weighted_estimates = []
    for estimate, _ in kinds:
        departure = estimate.value - traits @ estimate.line
        weighted_estimates.append(estimate.information * estimate.value + departure * np.exp(-2 * estimate.log_spread))
    return {
        "pooling_prior_mean": prior[:, :, 0].T,
        "pooling_prior_sd": prior[:, :, 1].T,
        "spread_slope": [own.spread_slope for _, own in kinds],
        "pooling_centre": np.array([[*estimate.line, estimate.log_spread] for estimate, _ in kinds]).reshape(-1, 4).T,
        "pooling_scale": np.array([estimate.pooling_sd for estimate, _ in kinds]).reshape(-1, 4).T,
        "log_sigma_centre": approximation.log_sigma.value,
        "log_sd_weighted_estimate": weighted_estimates,
        "log_sd_information": [estimate.information for estimate, _ in kinds],
    }


def _rate_coordinates(approximation: Approximation) -> StanData:
    solution = approximation.solution
    from_sigma = np.einsum("jik,ji->jk", solution.influence**2, approximation.sample_variance)
    return {
        "beta_centre": solution.coefficients.T,
        "beta_root": np.linalg.cholesky(solution.covariance).transpose(1, 2, 0),
        "beta_sigma_share": np.minimum(from_sigma / np.einsum("jkk->jk", solution.covariance), 0.999).T,
        "count_variance": 1 / approximation.count_precision.mean(1),
        "working_response": approximation.response.ravel(),
        "count_precision": approximation.count_precision.ravel(),
    }


def _offset_coordinates(approximation: Approximation) -> StanData:
    """Samples that share a random level move together, so that direction of their offsets is stretched."""
    random, precision = approximation.regressors.random, approximation.weight.sum(0)
    variances = [np.exp(2 * log_tau.value)[:, None] for log_tau in approximation.log_taus]
    stretches: list[np.ndarray] = []
    weights: list[np.ndarray] = []
    unstretched = approximation.regressors.matrix
    for at, effect in reversed(list(enumerate(random))):
        weight = approximation.weight
        for inner, inner_weight, variance in zip(random[at + 1 :], weights, variances[at + 1 :], strict=True):
            if _can_mimic(inner, effect):
                weight = weight / (1 + variance * inner.sums(inner_weight * inner.loading))[:, inner.level]
        information = effect.sums(weight * effect.loading) + 1e-12
        remaining = information / (1 + variances[at] * information)
        factor = np.sqrt(information.sum(0) / remaining.sum(0))[effect.level]
        total = level_sums(effect.level, precision * effect.loading**2) + 1e-12
        share = precision * effect.loading / total[effect.level]
        stretches.insert(0, (factor - 1) * share)
        weights.insert(0, weight)
        shrunk = level_sums(effect.level, ((1 / factor - 1) * share)[:, None] * unstretched)
        unstretched = unstretched + effect.loading[:, None] * shrunk[effect.level]
    return {
        "offset_centre": approximation.offset,
        "offset_scale": precision**-0.5,
        "offset_stretch": stretches,
        "overlap_basis": np.linalg.qr(np.sqrt(precision)[:, None] * unstretched)[0],
        "level_weight": [weight.ravel() for weight in weights],
    }


def _can_mimic(inner: RandomEffect, outer: RandomEffect) -> bool:
    """Whether each level of `inner` lies within one of `outer`, and acts on its samples in the same way."""
    nested = len(set(zip(inner.level, outer.level, strict=True))) == inner.levels
    return nested and np.array_equal(inner.loading, outer.loading)
