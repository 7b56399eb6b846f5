"""Whether a type varies more between the samples of one group than between those of another.

The sampled model expects groups to differ little in this, which serves the effects well but would hide the one type
that does differ. So the ratios of SDs come from an approximate fit that leaves those differences free.
They are judged by the F distribution, with the degrees of freedom that the ordinary fit gives each group: fewer than
its samples, as the tails are heavy and part of each residual is counting noise.

That takes every sample for a replicate. But some donors are steadier than others, so where samples share a donor the
ratio must also pass a t test whose error is the scatter among the donors (a cluster-robust error).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from cytoshift.composition.design.contrasts import Contrast
from cytoshift.composition.design.random_effects import level_sums
from cytoshift.composition.design.study import Study
from cytoshift.composition.fit.approximation import Approximation, Regressors, approximate_posterior
from cytoshift.composition.fit.priors import LEARNT, Normal, Pooling, Priors
from cytoshift.composition.inference.calls import TESTED
from cytoshift.composition.inference.discoveries import adjust_types, type_weights
from cytoshift.composition.inference.effects import Threshold, assemble
from cytoshift.results.composition import VARIABILITY_EFFECTS

_FEWEST_SAMPLES = 3
_FREE_SD = 1.5  # of the log of a ratio of SDs
_LEAST_DEGREES = 1 / (2 * _FREE_SD**2)  # what that prior is worth
_HIGHEST_LEVERAGE = 0.9
_ZERO = Normal(0, 1e-3)
_FREE = Pooling(_ZERO, _ZERO, _ZERO, Normal(np.log(_FREE_SD), 1e-3))


class _Judged(NamedTuple):
    """For each type's log ratio of SDs."""

    lower: np.ndarray
    upper: np.ndarray
    pvalue: np.ndarray


def variability_effects_table(
    study: Study, contrasts: Sequence[Contrast], threshold: Threshold, priors: Priors = LEARNT
) -> pd.DataFrame:
    """For each comparison of the levels of one factor. Its SDs do not depend on the levels of other factors."""
    design = study.design
    steps = [contrast.steps[0] for contrast in contrasts if len(contrast.steps) == 1]
    plain = {(step.covariate.name, step.labels()): Contrast((step,), {}) for step in steps}
    compared = [contrast for contrast in plain.values() if contrast.term in design.spread_factors]
    if not compared:
        return assemble(VARIABILITY_EFFECTS, [], threshold)
    counts, regressors = study.counts.to_numpy(), Regressors.of(design)
    unpooled = approximate_posterior(counts, regressors, priors._replace(groups=_FREE))
    degrees = approximate_posterior(counts, regressors, priors).sd_information / 2
    table = pd.concat([_comparison(study, unpooled, degrees, contrast) for contrast in compared], ignore_index=True)
    for _, rows in table.groupby("term"):
        pvalues = rows["pvalue"].to_numpy()
        weight = type_weights(rows["variance"].to_numpy(), np.isfinite(pvalues))
        table.loc[rows.index, "p_adjusted"] = adjust_types(pvalues, weight)
    return assemble(VARIABILITY_EFFECTS, [table], threshold)


def _comparison(study: Study, unpooled: Approximation, by_sample: np.ndarray, contrast: Contrast) -> pd.DataFrame:
    design, (step,) = study.design, contrast.steps
    row = np.r_[0, design.spread_row(step.covariate.name, step.difference)]
    estimate = row[1:] @ np.array([log_ratio.value for log_ratio in unpooled.log_ratios])
    columns = np.column_stack([np.ones(design.samples), design.spread_matrix])
    variance = _covariance(columns, 2 * by_sample) @ row @ row

    groups = list(contrast.groups(design).values())
    tests = [_among_samples(estimate, variance, np.array([by_sample[:, members].sum(1) for members in groups]))]
    tests += [_among_levels(estimate, row, columns, unpooled, grouping.values) for grouping in design.random]
    lower, upper, pvalue = zip(*tests, strict=True)
    numbers = {
        "log2_sd_ratio": estimate / np.log(2),
        "lower": np.min(lower, axis=0) / np.log(2),
        "upper": np.max(upper, axis=0) / np.log(2),
        "pvalue": np.max(pvalue, axis=0),
    }
    tested = np.all([np.count_nonzero(study.counts[members], axis=0) >= _FEWEST_SAMPLES for members in groups], axis=0)
    return pd.DataFrame(
        contrast.labels(design)
        | {"cell_type": study.counts.columns, "variance": variance}
        | {name: np.where(tested, values, np.nan) for name, values in numbers.items()}
        | {"status": np.where(tested, TESTED, f"seen in fewer than {_FEWEST_SAMPLES} samples of a group")}
    )


def _covariance(columns: np.ndarray, by_sample: np.ndarray) -> np.ndarray:
    """Of each type's log SD and its contrasts, from each sample's information about its own log SD."""
    information = np.einsum("ji,ik,il->jkl", by_sample, columns, columns)
    return np.linalg.inv(information + np.eye(columns.shape[1]) / _FREE_SD**2)


def _among_samples(estimate: np.ndarray, variance: np.ndarray, degrees: np.ndarray) -> _Judged:
    """`degrees` is the two groups x types."""
    # A log SD from d degrees of freedom has a variance of 1 / (2 d). Other factors take from both groups alike.
    degrees = degrees + _LEAST_DEGREES
    degrees *= np.minimum((1 / (2 * degrees)).sum(0) / variance, 1)
    below = special.fdtr(*degrees, np.exp(2 * estimate))
    above = special.fdtrc(*degrees, np.exp(2 * estimate))
    lower, upper = (estimate - np.log(special.fdtri(*degrees, quantile)) / 2 for quantile in (0.975, 0.025))
    return _Judged(lower, upper, 2 * np.minimum(below, above))


def _among_levels(
    estimate: np.ndarray, row: np.ndarray, columns: np.ndarray, fit: Approximation, level: np.ndarray
) -> _Judged:
    """The estimate's error is a sum over levels, each of its samples' scores times their influence.

    Fitting shrinks a level's squared part by one minus its leverage, which is undone. The degrees of freedom are
    Satterthwaite's, less the two groups' own SDs. They are fewer where a few levels have most of the samples, or most
    of the scatter.
    """
    covariance = _covariance(columns, fit.sd_information)
    influence = columns @ (covariance @ row).T
    own_leverage = np.einsum("ik,jkl,il->ij", columns, covariance, columns) * fit.sd_information.T
    leverage = np.minimum(level_sums(level, own_leverage), _HIGHEST_LEVERAGE)
    seen = level_sums(level, influence * fit.sd_score.T) ** 2 / (1 - leverage) + 1e-24
    expected = level_sums(level, influence**2 * fit.sd_information.T) + 1e-24
    by_design = expected.sum(0) ** 2 / (expected**2).sum(0)
    by_scatter = 3 * seen.sum(0) ** 2 / (seen**2).sum(0)  # a normal's fourth moment is three squared variances
    error, degrees = np.sqrt(seen.sum(0)), np.maximum(np.minimum(by_design, by_scatter) - 2, 1)
    reach = special.stdtrit(degrees, 0.975) * error
    return _Judged(estimate - reach, estimate + reach, 2 * special.stdtr(degrees, -np.abs(estimate) / error))
