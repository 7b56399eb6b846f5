"""Tests an alteration that several clones carry, with the clones as the replicates.

A clone's log ratio d is the level of its batches, plus the effect if it is a carrier, plus an error of variance
v + tau^2. That is a weighted regression on each clone's shares s of the batches. With the carriers' d and s centred
on their own means, the levels solve (sum of w s s' + Q) levels = sum of w s d, where Q is what is already known of
them. The effect is the carriers' mean d less the level of their mean s. In one batch, this is a weighted t test.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.test import intervals
from cytoshift.clones.test.batches import BatchLevels, Levelled
from cytoshift.clones.test.between import CloneMeans, inherited_variance
from cytoshift.clones.test.engine import Block, usable_clones
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.statistics import Columns
from cytoshift.clones.test.status import Status
from cytoshift.clones.test.typical import typical_clones
from cytoshift.config.clones import TestOptions

_RIDGE = 1e-6
_UNBOUNDED_VARIANCE = 1e3  # only the ridge bounds it: the carriers have their batches to themselves
_NUMBERS_AT_ONCE = 2_000_000
_FEWEST_DEGREES = 1.5


class _Effects(NamedTuple):
    effect: np.ndarray
    se: np.ndarray
    df: np.ndarray


class AlterationTest:
    """Carriers are compared with the control clones or, without any, with the other clones."""

    def __init__(self, experiment: Experiment, options: TestOptions) -> None:
        comparison = experiment.comparison
        self.alternative, self.control = options.alternative, comparison.control
        self.usable = usable_clones(experiment, options)
        self.others = self.usable & self.control if self.control.any() else self.usable
        self.carriers = sparse.csr_array(comparison.carriers * self.usable)
        self.carriers.eliminate_zeros()
        self.sizes = comparison.clones.sizes
        self.levels = BatchLevels(experiment)
        self.shares = shares = sparse.csr_array(self.levels.shares)
        ones = np.ones((1, shares.shape[1]))
        self.products = sparse.csr_array(sparse.kron(shares, ones, "csr") * sparse.kron(ones, shares, "csr"))

    def run(self, block: Block, wanted: Pairs) -> Columns:
        """`wanted` holds alterations, and genes of the block."""
        alteration, gene = wanted.clone, np.searchsorted(block.genes, wanted.gene)
        columns = {"alteration": alteration, "gene": wanted.gene}
        for inside_name, outside_name, values in (
            ("n_clones", "n_other_clones", self.usable),
            ("n1", "n0", self.sizes),
        ):
            columns[inside_name] = (self.carriers @ values).astype(int)[alteration]
            outside = (values * self.others).sum() - self.carriers @ (values * self.others)
            columns[outside_name] = outside.astype(int)[alteration]
        carrying, others = columns["n_clones"], columns["n_other_clones"]
        replicated = (carrying >= 2) & (others >= 1) & (carrying + others >= 4)
        expressed = ~np.isnan(block.clone_means.log_ratio).any(1)

        effect, se, df = results = np.full((3, len(gene)), np.nan)
        if len(rows := np.flatnonzero(replicated & expressed[gene])):
            fitted, place = np.unique(gene[rows], return_inverse=True)
            levelled = self.levels.levelled(block.genes[fitted], block.clone_means.of_genes(fitted))
            results[:, rows] = self._effects(levelled, place, alteration[rows])
        width = -special.stdtrit(df, intervals.tail(self.alternative)) * se
        lower, upper = intervals.one_sided(effect - width, effect + width, self.alternative)
        reasons = {
            Status.FEW_CLONES: ~replicated,
            Status.LOW_MEAN: ~expressed[gene],
            Status.NO_OTHER_CLONES: np.isnan(effect),
        }
        return columns | {
            "lfc": effect / np.log(2),
            "lfc_lower": lower / np.log(2),
            "lfc_upper": upper / np.log(2),
            "pvalue": intervals.pvalues(effect / se, self.alternative, df),
            "status": np.select(list(reasons.values()), list(reasons), Status.TESTED).astype(np.int8),
        }

    def _typical(self, means: CloneMeans) -> np.ndarray:
        # Carriers could pass for the typical clones themselves, if they are many or have a batch nearly to themselves.
        common = 3 * self.carriers.sum(1).max() > self.usable.sum()
        if self.control.any() or common or not self.levels.linked:
            return np.broadcast_to(self.others, means.log_ratio.shape)
        return typical_clones(means, self.usable, self.control)

    def _effects(self, levelled: Levelled, gene: np.ndarray, alteration: np.ndarray) -> np.ndarray:
        means, typical = levelled.means, self._typical(levelled.means)
        # Only the weights' ratios matter, as the residuals set the scale. Few controls would give erratic ones.
        tau2 = inherited_variance(means, self.usable if self.control.any() else typical)
        weight = 1 / (means.variance + tau2)
        of_typical = self._sums(weight * typical, weight * typical * means.log_ratio)
        scalars = np.stack([np.ones(weight.shape), weight * means.log_ratio**2, weight * means.variance], axis=2)
        of_typical += ((scalars * typical[:, :, None]).sum(1),)

        parts = []
        for rows in np.array_split(np.arange(len(gene)), len(gene) * self.products.shape[1] // _NUMBERS_AT_ONCE + 1):
            row, clone = self.carriers[alteration[rows]].nonzero()
            at = gene[rows][row], clone
            shape = (len(rows), len(self.usable))
            w, d, added = weight[at], means.log_ratio[at], ~typical[at]
            own, own_d, more, more_d = (
                sparse.csr_array((values, (row, clone)), shape) for values in (w, w * d, w * added, w * d * added)
            )
            more_scalars = np.column_stack([np.bincount(row, values * added, len(rows)) for values in scalars[at].T])
            wss, wsd, totals = [
                whole[gene[rows]] + extra
                for whole, extra in zip(of_typical, (*self._sums(more, more_d), more_scalars), strict=True)
            ]
            carriers = own.sum(1), (own @ self.shares).toarray(), own_d.sum(1)
            parts.append(_solve(wss, wsd, totals, *carriers, levelled.precision[gene[rows]]))
        return np.hstack(parts)

    def _sums(self, w: np.ndarray, wd: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each row of weights, the sums over clones of w s s' and of w s d."""
        products, pulls = w @ self.products, wd @ self.shares
        if sparse.issparse(w):
            products, pulls = products.toarray(), pulls.toarray()
        return products.reshape(len(products), self.shares.shape[1], self.shares.shape[1]), pulls


def _solve(
    wss: np.ndarray,
    wsd: np.ndarray,
    scalars: np.ndarray,
    own_w: np.ndarray,
    own_ws: np.ndarray,
    own_wd: np.ndarray,
    known: np.ndarray,
) -> _Effects:
    """From sums over all the clones that take part, and over the carriers alone."""

    def quadratic(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
        return np.einsum("ri,rij,rj->r", vector, matrix, vector)

    clones, wdd, wv = scalars.T
    mean_s, mean_d = own_ws / own_w[:, None], own_wd / own_w
    wss, wsd = wss - own_ws[:, :, None] * mean_s[:, None], wsd - own_ws * mean_d[:, None]
    inverse = np.linalg.inv(wss + known + _RIDGE * np.eye(wss.shape[1]))
    levels, leverage = (np.einsum("rij,rj->ri", inverse, vector) for vector in (wsd, mean_s))
    effect = mean_d - (mean_s * levels).sum(1)

    squares = wdd - own_wd * mean_d - 2 * (levels * wsd).sum(1) + quadratic(wss, levels)
    df = clones - 1 - np.einsum("rij,rji->r", inverse, wss)
    # The residuals scale the clones' errors, as Hartung and Knapp do, but never to below the cells' own noise.
    scale = np.maximum(squares / np.maximum(df, _FEWEST_DEGREES), wv / clones)
    variance = scale * (1 / own_w + quadratic(wss, leverage)) + quadratic(known, leverage)
    comparable = ((mean_s * leverage).sum(1) < _UNBOUNDED_VARIANCE) & (df > _FEWEST_DEGREES)
    return _Effects(*(np.where(comparable, values, np.nan) for values in (effect, np.sqrt(np.abs(variance)), df)))
