"""Weighted least squares with random effects, for every cell type at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cytoshift.composition.design.random_effects import RandomEffect

_VALUES_AT_ONCE = 4_000_000


class Solution(NamedTuple):
    """Every array has the cell types first."""

    coefficients: np.ndarray  # x design columns
    covariance: np.ndarray  # x design columns x design columns
    influence: np.ndarray  # x samples x design columns: how each response moves each coefficient
    fitted: np.ndarray  # x samples
    fitted_variance: np.ndarray
    shrinkage_variance: np.ndarray  # the part of that which comes from shrinking the random effects
    effects: np.ndarray  # x the levels of every random effect, one effect after another
    effect_variance: np.ndarray


class LeastSquares:
    """The last random effect has the most levels, and is eliminated level by level. The others join the design."""

    def __init__(self, matrix: np.ndarray, prior_sd: np.ndarray, random: Sequence[RandomEffect]) -> None:
        self.fixed = matrix.shape[1]
        self.prior_precision = prior_sd**-2
        self.random = random
        self.columns = np.hstack([matrix, *(effect.columns() for effect in random[:-1])])

    def solve(self, response: np.ndarray, weight: np.ndarray, prior_mean: np.ndarray, sd: np.ndarray) -> Solution:
        """`response` and `weight` are types x samples, and `sd` is types x random effects."""
        step = max(_VALUES_AT_ONCE // (self.columns.size + self.columns.shape[1] ** 2), 1)
        if step >= len(response):
            return self._solve(response, weight, prior_mean, sd)
        blocks = [slice(start, start + step) for start in range(0, len(response), step)]
        parts = [self._solve(response[block], weight[block], prior_mean, sd[block]) for block in blocks]
        return Solution(*map(np.concatenate, zip(*parts, strict=True)))

    def _solve(self, response: np.ndarray, weight: np.ndarray, prior_mean: np.ndarray, sd: np.ndarray) -> Solution:
        fixed, columns = self.fixed, self.columns
        precision = np.empty((len(response), columns.shape[1]))
        precision[:, :fixed] = self.prior_precision
        precision[:, fixed:] = np.repeat(sd[:, :-1] ** -2, [effect.levels for effect in self.random[:-1]] or 0, axis=1)

        # Given the coefficients b, the last effect at a level is its weighted sum of response - columns @ b, times
        # `alone`. Putting that back leaves a regression on `within`, the columns less what each level absorbs.
        within = columns
        if self.random:
            last = self.random[-1]
            alone = 1 / (sd[:, -1:] ** -2 + last.sums(weight * last.loading))
            absorbed = alone[:, :, None] * last.sums(weight[:, :, None] * columns)
            within = columns - last.loading[:, None] * absorbed[:, last.level]
        weighted = weight[:, :, None] * within
        covariance = np.linalg.inv(columns.T @ weighted + precision[:, :, None] * np.eye(columns.shape[1]))
        score = (response[:, None, :] @ weighted)[:, 0]
        score[:, :fixed] += self.prior_precision * prior_mean
        coefficients = (covariance @ score[:, :, None])[:, :, 0]

        reach = within @ covariance
        fitted = coefficients @ columns.T
        fitted_variance = np.einsum("jik,jik->ji", reach, np.broadcast_to(within, reach.shape))
        # The sum over random effects of their squared covariance with the fitted value, over their prior variance.
        shrinkage_variance = (reach[:, :, fixed:] ** 2 @ precision[:, fixed:, None])[:, :, 0]
        effects, effect_variance = coefficients[:, fixed:], np.einsum("jkk->jk", covariance)[:, fixed:]
        if self.random:
            last_effects = alone * last.sums(weight * (response - fitted))
            fitted += last.loading * last_effects[:, last.level]
            fitted_variance += last.loading**2 * alone[:, last.level]
            direct = last.loading * alone[:, last.level]
            through_coefficients = reach @ (absorbed.transpose(0, 2, 1) @ absorbed)
            through_coefficients -= 2 * direct[:, :, None] * absorbed[:, last.level]
            shrinkage_variance += (direct**2 + np.einsum("jik,jik->ji", through_coefficients, reach)) / sd[:, -1:] ** 2
            effects = np.hstack([effects, last_effects])
            effect_variance = np.hstack([effect_variance, alone + ((absorbed @ covariance) * absorbed).sum(2)])
        return Solution(
            coefficients[:, :fixed],
            covariance[:, :fixed, :fixed].copy(),
            weight[:, :, None] * reach[:, :, :fixed],
            fitted,
            fitted_variance,
            shrinkage_variance,
            effects.copy(),
            effect_variance.copy(),
        )
