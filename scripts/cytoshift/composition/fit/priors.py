"""The priors on variability, which the Stan program and the approximate fit share.

Each kind of variability is a number for each cell type, on the scale of a log SD. The types' numbers are normal
around a line in their traits, and the study's own line and spread are estimated with them.
"""

from typing import NamedTuple

import numpy as np


class Normal(NamedTuple):
    mean: float
    sd: float


class Pooling(NamedTuple):
    """What is expected of a new study."""

    typical: Normal  # the value for a type of middling abundance
    trend: Normal  # its change for each unit of log share
    patchy: Normal  # its change for a type that is missing from more samples than chance explains
    log_spread: Normal  # the log of the SD of types around that line


def type_traits(counts: np.ndarray) -> np.ndarray:
    """For samples x types, a row for each type: a one, its centred log share, and its share of unexplained zeros."""
    cells = counts.sum(1, keepdims=True)
    share = ((counts + 0.5 / len(counts)) / cells).mean(0)
    unexplained_zeros = ((counts == 0) * -np.expm1(-cells * share)).mean(0)
    return np.column_stack([np.ones(len(share)), np.log(share) - np.log(share).mean(), unexplained_zeros])


class Priors(NamedTuple):
    samples: Pooling  # the log SD between samples
    groups: Pooling  # its difference between two groups
    levels: Pooling  # the log SD of a random intercept or slope


# Learnt from sixteen public studies by `priors` in benchmarks/composition.py.
_LOG_SD = Pooling(
    typical=Normal(-0.62, 0.73), trend=Normal(-0.01, 0.12), patchy=Normal(1.27, 1.27), log_spread=Normal(-1.44, 0.38)
)
_DIFFERENCE = Pooling(
    typical=Normal(0.0, 0.5), trend=Normal(0.0, 0.05), patchy=Normal(0.0, 0.77), log_spread=Normal(-1.54, 0.48)
)
LEARNT = Priors(samples=_LOG_SD, groups=_DIFFERENCE, levels=_LOG_SD)
