"""The data block of stan/composition.stan."""

from typing import Any

import numpy as np

from cytoshift.composition.design.matrix import Design, Study
from cytoshift.composition.fit.approximation import Approximation, approximate_posterior, level_sums

# With fewer samples a level, on average, a factor says too little about differences in variability.
_SAMPLES_PER_SPREAD = 2


def fitted_rows(design: Design) -> np.ndarray:
    """Each sample's row in the fit. Without variation between samples, like samples can be pooled."""
    if design.overdispersed:
        return np.arange(design.samples)
    described = np.column_stack([design.matrix, *(factor.values for factor in design.random)])
    return np.unique(described, axis=0, return_inverse=True)[1].ravel()


def spread_design(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """Contrasts of variability between groups, a row for each group, and each sample's group."""
    combinations, group = design.groups()
    columns = [
        factor.at(levels)[:, 1:]
        for factor, levels in zip(design.factors, combinations.T, strict=True)
        if design.overdispersed and design.samples >= _SAMPLES_PER_SPREAD * len(factor.levels)
    ]
    contrasts = np.hstack([np.empty((len(combinations), 0)), *columns])
    return contrasts - contrasts[group].mean(0), group


def approximation_with_prior(
    design: Design, counts: np.ndarray, matrix: np.ndarray, levels: list[np.ndarray]
) -> tuple[np.ndarray, Approximation]:
    """Where most effects of a term outgrow their prior, as between tissues, that prior is doubled.

    Otherwise the model would rather explain them as huge variation between samples.
    """
    prior_sd = design.prior_sd
    approximation = approximate_posterior(counts, matrix, prior_sd, levels, design.overdispersed)
    terms = np.array([design.terms.index(term) + 1 if term else 0 for term in design.column_terms])
    outgrown = (np.bincount(terms, approximation.beta.var(1)) / np.bincount(terms))[terms] > prior_sd**2
    if design.overdispersed and outgrown.any():
        prior_sd = prior_sd * (1 + outgrown)
        approximation = approximate_posterior(counts, matrix, prior_sd, levels, design.overdispersed)
    return prior_sd, approximation


def stan_data(study: Study) -> dict[str, Any]:
    design = study.design
    row = fitted_rows(design)
    first = np.unique(row, return_index=True)[1]
    counts = level_sums(row, study.counts.to_numpy(float))
    matrix = design.matrix[first]
    levels = [factor.values[first] for factor in design.random]
    group_design, group = spread_design(design)
    abundance = np.log((counts / counts.sum(1, keepdims=True)).mean(0))
    prior_sd, approximation = approximation_with_prior(design, counts, matrix, levels)
    return {
        "N": counts.shape[0],
        "J": counts.shape[1],
        "K": matrix.shape[1],
        "y": counts.T.ravel(),
        "X": matrix,
        "beta_prior_sd": prior_sd,
        "overdispersed": int(design.overdispersed),
        "abundance": (abundance - abundance.mean()) / max(abundance.std(), 1),
        "G": group_design.shape[0],
        "M": group_design.shape[1],
        "group_design": group_design,
        "group": group[first] + 1,
        "R": len(levels),
        "levels": [len(factor.levels) for factor in design.random],
        "level": [level + 1 for level in levels],
        "beta_centre": approximation.beta,
        "beta_root": np.linalg.cholesky(approximation.beta_covariance).transpose(1, 2, 0),
        "beta_sigma_share": approximation.beta_sigma_share,
        "count_variance": 1 / approximation.count_precision.mean(0),
        "offset_centre": approximation.offset,
        "working_response": approximation.response.T.ravel(),
        "count_precision": approximation.count_precision.T.ravel(),
        "log_sd_estimate": approximation.log_sd,
        "log_sd_information": approximation.log_sd_information,
        "group_information": np.outer(approximation.log_sd_information[0], group_design[group].var(0)).ravel(),
        **_offset_coordinates(approximation, matrix, levels),
    }


def _offset_coordinates(approximation: Approximation, matrix: np.ndarray, levels: list[np.ndarray]) -> dict[str, Any]:
    """Samples that share a random level move together, so that direction of their offsets is stretched."""
    precision = approximation.weight.sum(1)
    stretches: list[np.ndarray] = []
    weights: list[np.ndarray] = []
    unstretched = matrix
    for r in reversed(range(len(levels))):
        level, weight = levels[r], approximation.weight
        for inner, inner_weight, log_tau in zip(levels[r + 1 :], weights, approximation.log_sd[r + 2 :], strict=True):
            if len(set(zip(inner, level, strict=True))) == inner.max() + 1:
                weight = weight / (1 + np.exp(2 * log_tau) * level_sums(inner, inner_weight))[inner]
        information = level_sums(level, weight)
        remaining = information / (1 + np.exp(2 * approximation.log_sd[r + 1]) * information)
        factor = np.sqrt(information.sum(1) / remaining.sum(1))[level]
        share = precision / level_sums(level, precision)[level]
        stretches.insert(0, (factor - 1) * share)
        weights.insert(0, weight)
        unstretched = unstretched + level_sums(level, ((1 / factor - 1) * share)[:, None] * unstretched)[level]
    return {
        "offset_scale": precision**-0.5,
        "offset_stretch": stretches,
        "overlap_basis": np.linalg.qr(np.sqrt(precision)[:, None] * unstretched)[0],
        "level_weight": [weight.T.ravel() for weight in weights],
    }
