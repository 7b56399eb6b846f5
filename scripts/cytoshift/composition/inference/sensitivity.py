"""How large a change must be to be found, were it the only one.

The table of effects asks this of the study itself, and the power analysis of each study that it simulates. A change is
found when its estimate is over `critical` times its error. The error depends on the change, as a type that falls is
left with fewer cells to count.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from cytoshift.composition.inference.calls import Question, TermCalls
from cytoshift.composition.inference.changes import Change
from cytoshift.composition.inference.discoveries import lone_hurdles
from cytoshift.multiple_testing import TARGET_POWER

MOST_SAMPLES = 100_000
_MISSED = 2 * (1 - TARGET_POWER)  # as a two-sided p-value
_STEPS = 6
# The other types are not known to be unchanged, and real ones move in blocks. Four public studies set this.
_LONE_WIDENING = 1.08
_BORROWED_SAMPLES = 4  # what the other types add to a group, for estimating one type's SD


@dataclass(frozen=True)
class Sensitivity:
    """Of one of a term's comparisons. Arrays have a value for each type, and changes are natural logs."""

    calls: TermCalls
    comparison: int
    fdr: float

    @property
    def question(self) -> Question:
        return self.calls.questions[self.comparison]

    @property
    def change(self) -> Change:
        return self.calls.changes[self.comparison]

    @cached_property
    def critical(self) -> np.ndarray:
        return self._critical(self.change.tails.critical)

    def error(self, size: float | np.ndarray, alone: bool = True) -> np.ndarray:
        """Had the change been this large, and not what was estimated.

        Were it `alone`, all the other types would be its reference. Otherwise that stays as uncertain as it is.

        The evidence in two Poisson counts is that of a normal difference of logs whose variance is taken at their
        geometric mean. So each group gets the baseline's counts times the root of the fold change.
        """
        fit, row = self.calls.fit, self.question.row
        log_factor = -np.outer(self.change.estimate, fit.regressors.matrix @ self.question.direction)
        if self.question.compares_groups:
            log_factor += np.reshape(size, (-1, 1)) / 2
        counting = np.exp(-np.clip(log_factor, -20, 20)) / fit.count_precision
        weight = 1 / (fit.unexplained_variance + counting)
        own, new = (covariance @ row @ row for covariance in (fit.solution.covariance, fit.covariance_with(weight)))
        centre = self.change.centre
        whole = centre.widening**2 * centre.variance(own)
        if alone:
            variance = _LONE_WIDENING**2 * (new + 1 / ((1 / own).sum() - 1 / own))
        else:
            variance = new + np.maximum(whole - own, 0)
        return self.change.error * np.sqrt(variance / whole)

    def detectable(self, direction: int) -> np.ndarray:
        """The smallest rise (1) or fall (-1) that is found four times in five. Infinite where even a loss is not."""
        errors = self.critical + self.change.tails.critical(_MISSED)
        size = errors * self.error(0)
        for _ in range(_STEPS):
            size, before = np.sqrt(size * errors * self.error(direction * size)), size
        return np.where(size > 1.05 * before, np.inf, size)

    def samples_needed(self) -> np.ndarray:
        """The size of each group at which a change as large as the estimate would be found four times in five.

        The error falls with the root of the size, and what an uncertain SD adds to the critical value with the size.
        """
        now = 1 / np.mean([1 / max(size, 1) for size in self.question.group_sizes])
        known_sd = self._critical(_normal_critical) + _normal_critical(_MISSED)
        excess = self.critical + self.change.tails.critical(_MISSED) - known_sd
        noise = self.error(self.change.estimate) / np.maximum(np.abs(self.change.estimate), 1e-12)
        samples = np.full(len(noise), now)
        for _ in range(2 * _STEPS):
            errors = known_sd + excess * (now + _BORROWED_SAMPLES) / (samples + _BORROWED_SAMPLES)
            samples = now * (errors * noise) ** 2
        return np.clip(np.ceil(samples), 2, MOST_SAMPLES)

    def _critical(self, z_of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """With several comparisons, the type must also differ among all the groups.

        That chi-square has `gain` times the comparison's squared z, and about one for each further degree of freedom.
        """
        calls = self.calls
        ways = lone_hurdles(calls.pvalue, calls.adjusted.weight, self.fdr)
        if len(ways) == 1:
            return z_of(ways[0].comparison)
        _, strength, directions = np.linalg.svd([question.row for question in calls.questions], full_matrices=False)
        basis = directions[strength > 1e-8 * strength[0]]
        covariance, row, shift = self.calls.fit.solution.covariance, self.question.row, basis @ self.question.direction
        gain = np.linalg.inv(basis @ covariance @ basis.T) @ shift @ shift * (covariance @ row @ row)
        critical = []
        for overall, own in ways:
            chi_square = special.chdtri(len(basis), overall) * (z_of(overall) / _normal_critical(overall)) ** 2
            critical.append(np.maximum(np.sqrt(np.maximum(chi_square - len(basis) + 1, 0) / gain), z_of(own)))
        return np.min(critical, axis=0)


def _normal_critical(pvalue: float | np.ndarray) -> np.ndarray:
    return -special.ndtri(pvalue / 2)
