"""The test that takes clones, not cells, as the replicates.

Clones inherit differences in expression that have nothing to do with their alteration. Here each clone's log
ratio is the typical one, plus such a difference with variance tau^2, plus the noise of its cells.
"""

from typing import NamedTuple

import numpy as np

FEWEST_CLONES = 10
_DEGREES_PER_CLONE = 0.7  # unequal clones estimate tau^2 less well than their number suggests
_SLOWER_FROM = 32  # degrees of freedom. Log ratios of counts are not quite normal, however many there are


class CloneMeans(NamedTuple):
    log_ratio: np.ndarray  # genes x clones
    variance: np.ndarray

    def of_genes(self, rows: np.ndarray) -> "CloneMeans":
        return CloneMeans(self.log_ratio[rows], self.variance[rows])

    def of_clones(self, columns: np.ndarray | slice) -> "CloneMeans":
        return CloneMeans(self.log_ratio[:, columns], self.variance[:, columns])


class _Spread(NamedTuple):
    mean: np.ndarray
    tau2: np.ndarray
    noise: np.ndarray  # the mean's variance is noise + tau^2 / size
    size: np.ndarray


def deviates_among_clones(means: CloneMeans, typical: np.ndarray, gene: np.ndarray, clone: np.ndarray) -> np.ndarray:
    """Each pair's clone against the same gene in the other `typical` clones, which are genes x clones."""
    terms = _terms(means, typical, inherited_variance(means, typical))
    at = gene * typical.shape[1] + clone
    rest = _spread(terms.sum(2).take(gene, axis=1) - terms.reshape(len(terms), -1).take(at, axis=1))
    variance = means.variance.take(at) + rest.noise + rest.tau2 * (1 + 1 / rest.size)
    t = (means.log_ratio.take(at) - rest.mean) / np.sqrt(variance)
    df = _DEGREES_PER_CLONE * (rest.size - 1)
    df = np.minimum(df, np.sqrt(_SLOWER_FROM * df))
    # Wallace's normal equivalent of t, which is ten times faster than its exact tail.
    return np.copysign((8 * df + 1) / (8 * df + 3) * np.sqrt(df * np.log1p(t * t / df)), t)


def inherited_variance(means: CloneMeans, among: np.ndarray) -> np.ndarray:
    """Each gene's tau^2, as a column, by DerSimonian and Laird's moments."""
    return _spread(_terms(means, among, np.zeros(1)).sum(2, keepdims=True)).tau2


def _terms(means: CloneMeans, among: np.ndarray, tau2: np.ndarray) -> np.ndarray:
    """What `_spread` needs summed over clones, each weighted by one over its variance."""
    d, v = means
    terms = np.empty((6, *d.shape))
    weight = np.divide(among, v + tau2, out=terms[0])
    np.multiply(weight, d, out=terms[1])
    np.multiply(terms[1], d, out=terms[2])
    np.multiply(weight, v, out=terms[3])
    np.multiply(weight, weight, out=terms[4])
    np.multiply(terms[4], v, out=terms[5])
    return terms


def _spread(sums: np.ndarray) -> _Spread:
    """The weighted squares about the mean have expectation sum of w (v + tau^2) (1 - w / sum of w)."""
    w, wd, wdd, wv, ww, wwv = sums
    mean = wd / w
    beyond_noise = wdd - wd * mean - wv + wwv / w
    return _Spread(mean, np.maximum(beyond_noise / (w - ww / w), 0), wwv / w**2, w**2 / ww)
