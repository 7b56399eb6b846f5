"""Tests that take clones, not cells, as the replicates.

Clones inherit differences in expression that have nothing to do with their alteration. Here each clone's log
ratio is its set's mean, plus such a difference with variance tau^2, plus the noise of its cells.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

FEWEST_CLONES = 10
# Unequal clones estimate tau^2 less well than their number suggests, and log ratios of counts are not quite normal.
_DEGREES_PER_CLONE = 0.7


class CloneMeans(NamedTuple):
    log_ratio: np.ndarray  # genes x clones
    variance: np.ndarray


class Comparison(NamedTuple):
    difference: np.ndarray
    se: np.ndarray
    df: np.ndarray

    def deviate(self) -> np.ndarray:
        """Wallace's normal equivalent of the t statistic, which is ten times faster than its exact tail."""
        df, t = self.df, self.difference / self.se
        return np.copysign((8 * df + 1) / (8 * df + 3) * np.sqrt(df * np.log1p(t * t / df)), t)


class _Set(NamedTuple):
    mean: np.ndarray
    excess: np.ndarray  # weighted squares about the mean, beyond what the cells' noise explains
    excess_per_tau: np.ndarray
    noise: np.ndarray  # the mean's variance is noise + tau^2 / size
    size: np.ndarray


def clone_against_others(means: CloneMeans, usable: np.ndarray, gene: np.ndarray, clone: np.ndarray) -> Comparison:
    """Each pair's clone against the same gene in all other usable clones."""
    terms, at = _terms(means, usable), gene * len(usable) + clone
    rest = _summarise(terms.sum(2).take(gene, axis=1) - terms.reshape(len(terms), -1).take(at, axis=1))
    tau2 = np.maximum(rest.excess / rest.excess_per_tau, 0)
    variance = means.variance.take(at) + rest.noise + tau2 * (1 + 1 / rest.size)
    return Comparison(means.log_ratio.take(at) - rest.mean, np.sqrt(variance), _DEGREES_PER_CLONE * (rest.size - 1))


def sets_against_others(
    means: CloneMeans, usable: np.ndarray, carriers: sparse.csr_array, comparison: np.ndarray
) -> Comparison:
    """Genes x sets: the clones of each row of `carriers` against the `comparison` clones outside it."""
    terms = _terms(means, usable)
    own = _summarise(np.stack([term @ carriers.T for term in terms]))
    others = terms * comparison
    rest = _summarise(np.stack([term.sum(1, keepdims=True) - term @ carriers.T for term in others]))
    tau2 = np.maximum((own.excess + rest.excess) / (own.excess_per_tau + rest.excess_per_tau), 0)
    variance = own.noise + rest.noise + tau2 * (1 / own.size + 1 / rest.size)
    return Comparison(own.mean - rest.mean, np.sqrt(variance), own.size + rest.size - 2)


def _terms(means: CloneMeans, usable: np.ndarray) -> np.ndarray:
    """What `_summarise` needs summed over a set's clones, weighted by a first estimate of tau^2."""
    d, v = means
    terms = np.empty((6, *d.shape))
    tau2 = np.zeros((len(d), 1))
    for last in (False, True):
        weight = np.divide(usable, v + tau2, out=terms[0])
        np.multiply(weight, d, out=terms[1])
        np.multiply(terms[1], d, out=terms[2])
        np.multiply(weight, v, out=terms[3])
        np.multiply(weight, weight, out=terms[4])
        np.multiply(terms[4], v, out=terms[5])
        if not last:
            everyone = _summarise(terms.sum(2, keepdims=True))
            tau2 = np.maximum(everyone.excess / everyone.excess_per_tau, 0)
    return terms


def _summarise(sums: np.ndarray) -> _Set:
    w, wd, wdd, wv, ww, wwv = sums
    mean = wd / w
    return _Set(mean, wdd - wd * mean - wv + wwv / w, w - ww / w, wwv / w**2, w**2 / ww)
