"""Each type's change along a row of the design, and its p-value.

The sampler's draws, where there are any, give the estimate and its error. Without them the approximate fit does. The
reference types and the shape of the far tails always come from the approximate fit, so they do not depend on the seed.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.composition.fit.approximation import Approximation
from cytoshift.composition.inference.centre import Centre, find_centre
from cytoshift.composition.inference.tails import Tails, effect_tails


class Change(NamedTuple):
    """For every type, in natural logs. The posterior is `estimate` plus `error` times a variable with `tails`."""

    estimate: np.ndarray
    error: np.ndarray
    tails: Tails
    centre: Centre
    draws: np.ndarray | None  # draws x types

    @property
    def pvalue(self) -> np.ndarray:
        """Twice the posterior probability of the other sign."""
        return self.tails.pvalue(self.estimate / self.error)

    @property
    def variance(self) -> np.ndarray:
        return self.error**2 * self.tails.variance

    def interval(self) -> np.ndarray:
        """It leaves out zero just when the p-value is below 0.05. Away from zero, skewed draws may reach further."""
        lower, upper = self.estimate + np.outer([-1, 1], self.error * self.tails.critical(0.05))
        if self.draws is not None:
            lowest, highest = interval(self.draws)
            lower = np.where(self.estimate < 0, np.minimum(lower, lowest), lower)
            upper = np.where(self.estimate > 0, np.maximum(upper, highest), upper)
        return np.array([lower, upper])


def interval(draws: np.ndarray) -> np.ndarray:
    return np.quantile(draws, [0.025, 0.975], axis=0)


def estimate_and_error(draws: np.ndarray, tails: Tails) -> tuple[np.ndarray, np.ndarray]:
    """The median, and the spread on its side towards zero. A type that one group lacks has no bound on the other."""
    median = np.median(draws, axis=0)
    inward = np.minimum((draws - median) * np.where(median < 0, -1, 1), 0)
    return median, np.sqrt((2 * (inward**2).mean(0) + 1e-24) / tails.variance)


def estimate_change(
    fit: Approximation, row: np.ndarray, span: float, lacking: np.ndarray, beta: np.ndarray | None
) -> Change:
    """`span` is the size of the row's step, where 1 is that between two groups. `beta` is draws x columns x types."""
    tails = effect_tails(fit, row)
    change, variance = fit.solution.coefficients @ row, fit.solution.covariance @ row @ row
    centre = find_centre(change / span, variance / span**2, lacking)
    correction = centre.correction * span
    if beta is None:
        error = centre.widening * np.sqrt(centre.variance(variance))
        return Change(centre.subtract(change) + correction, error, tails, centre, None)
    draws = centre.subtract(row @ beta) + correction
    median = np.median(draws, axis=0)
    draws = median + (draws - median) * centre.widening
    return Change(*estimate_and_error(draws, tails), tails, centre, draws)


def joint_pvalue(fit: Approximation, rows: np.ndarray, changes: list[Change]) -> np.ndarray:
    """Wald's test that a type changes along none of the rows, which need not be independent.

    It takes no draws: where a group lacks a type they spread without bound away from zero, and would hide the change.
    """
    _, strength, directions = np.linalg.svd(rows, full_matrices=False)
    basis = directions[strength > 1e-8 * strength[0]]
    if len(basis) == 1:
        return changes[0].pvalue
    # The reference is the types that no row finds changed.
    centre = Centre(
        np.min([change.centre.weight / change.centre.weight.sum() for change in changes], axis=0),
        np.sqrt(np.mean([change.centre.widening**2 for change in changes], axis=0)),
        correction=np.zeros(len(fit.log_sigma.value)),
    )
    # Each group's own SD may be the one that is wrong, so the tails are those of the rows, mixed.
    tails = Tails.mixed([change.tails for change in changes])
    mean = centre.subtract(basis @ fit.solution.coefficients.T)
    covariance = centre.variance((basis @ fit.solution.covariance @ basis.T).T).T
    chi_square = np.einsum("kj,jkl,lj->j", mean, np.linalg.pinv(covariance, hermitian=True), mean)
    return tails.joint_pvalue(chi_square / centre.widening**2, len(basis))
