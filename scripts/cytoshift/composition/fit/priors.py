"""The priors on variability, which the Stan program and the approximate fit share.

Each kind of variability is a number for each cell type, on the scale of a log SD. The types' numbers are normal
around a line in their traits, and the study's own line and spread are estimated with them.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.composition.design.random_effects import level_sums

_WITHIN_DONORS = 0.5  # the SD between samples of one donor, over that between unrelated samples
_ZEROS_OF_A_LOSS = 2


class Normal(NamedTuple):
    mean: float
    sd: float


class Pooling(NamedTuple):
    """What is expected of a new study."""

    typical: Normal  # the value for a type of middling abundance
    trend: Normal  # its change for each unit of log share
    patchy: Normal  # its change for a type that is missing from more samples than chance explains
    log_spread: Normal  # the log of the SD of types around that line, where `typical` is zero
    # Its change with `typical`. Where samples are alike, as inbred mice are, a few types still vary a great deal.
    spread_slope: float = 0.0

    @property
    def line(self) -> list[Normal]:
        return [self.typical, self.trend, self.patchy]

    @property
    def normals(self) -> list[Normal]:
        return [*self.line, self.log_spread]

    def expected_log_spread(self, typical: float) -> float:
        return self.log_spread.mean + self.spread_slope * typical


def type_traits(counts: np.ndarray, group: np.ndarray) -> np.ndarray:
    """For samples x types, a row for each type: a one, its centred log share, and its share of unexplained zeros."""
    cells = counts.sum(1, keepdims=True)
    share = ((counts + 0.5 / len(counts)) / cells).mean(0)
    zeros = level_sums(group, (counts == 0) * -np.expm1(-cells * share))
    # A group that wholly lacks a type may have lost it, so however large the group, this counts as few zeros.
    lost = level_sums(group, counts) == 0
    counted = np.minimum(_ZEROS_OF_A_LOSS / np.bincount(group), 1)[:, None]
    unexplained_zeros = np.where(lost, counted * zeros, zeros).sum(0) / len(counts)
    return np.column_stack([np.ones(len(share)), np.log(share) - np.log(share).mean(), unexplained_zeros])


class Priors(NamedTuple):
    samples: Pooling  # the log SD between samples
    groups: Pooling  # its difference between two groups
    levels: Pooling  # the log SD of a random intercept or slope

    def of_samples(self, has_random_effects: bool) -> Pooling:
        """Random effects take their part of the variation, and samples of one donor are the more alike."""
        if not has_random_effects:
            return self.samples
        mean, sd = self.samples.typical
        return self.samples._replace(typical=Normal(mean + np.log(_WITHIN_DONORS), sd))


# Learnt from sixteen public studies by `priors` in benchmarks/composition.py.
_LOG_SD = Pooling(
    typical=Normal(-0.62, 0.73),
    trend=Normal(-0.01, 0.12),
    patchy=Normal(1.71, 1.39),
    log_spread=Normal(-1.63, 0.29),
    spread_slope=-0.37,
)
_DIFFERENCE = Pooling(
    typical=Normal(0.0, 0.5), trend=Normal(0.0, 0.05), patchy=Normal(0.0, 0.57), log_spread=Normal(-1.54, 0.47)
)
LEARNT = Priors(samples=_LOG_SD, groups=_DIFFERENCE, levels=_LOG_SD)
