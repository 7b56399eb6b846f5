"""Clones' log ratios, freed of what their batches' mix of clones did to them.

The null model takes a batch's mean for its level, so carriers that fill most of a batch seem hardly to have
changed. A clone that spans several batches shows how those really differ, whatever it carries, and so do the cells
in no clone. What such sets leave open, the test of alterations takes from the other clones of each batch.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.clones.design.membership import membership
from cytoshift.clones.design.totals import SetTotals
from cytoshift.clones.test.between import CloneMeans
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.reference import CONFINED_SHARE

_NEWTON_STEPS = 6
_RIDGE = 0.1  # keeps the level of a batch that no set links where it is


class Levelled(NamedTuple):
    means: CloneMeans
    precision: np.ndarray  # genes x batches x batches: of the errors that remain in the batches' levels


class BatchLevels:
    def __init__(self, experiment: Experiment) -> None:
        layout, clones = experiment.layout, experiment.comparison.clones
        self.batches, self.clones = layout.groups, len(clones.sizes)
        rest = np.setdiff1d(np.flatnonzero(layout.reference), clones.cell)
        owner, cell = np.r_[clones.owner, np.full(len(rest), self.clones)], np.r_[clones.cell, rest]
        # After the clones and the rest comes the whole of each batch.
        owner, cell = np.r_[owner, np.full(len(layout.depth), self.clones + 1)], np.r_[cell, range(len(layout.depth))]
        pieces = membership(owner * self.batches + layout.group[cell], cell, (self.clones + 2) * self.batches)
        self.totals = SetTotals(experiment.store, layout, pieces)
        self.depth = pieces.sums(layout.depth).reshape(-1, self.batches)
        # Clones x batches: where each clone's depth lies.
        self.shares = self.depth[:-2] / np.maximum(self.depth[:-2].sum(1, keepdims=True), 1e-9)
        confined = self.shares.max(1) > CONFINED_SHARE
        self.linked = self.batches == 1 or 2 * confined.sum() < self.clones

    def levelled(self, genes: np.ndarray, means: CloneMeans) -> Levelled:
        """Given its total, a set's counts are multinomial over batches, which leaves only the batches' levels."""
        if self.batches == 1:
            return Levelled(means, np.zeros((len(genes), 1, 1)))
        counts = self.totals.counts(genes).reshape(len(genes), -1, self.batches)
        expected = self.depth[:-1] * (counts[:, -1:] + 1e-6) / self.depth[-1] + 1e-12
        counts = counts[:, :-1]
        totals, identity = counts.sum(2, keepdims=True), np.eye(self.batches)
        level = np.zeros((len(genes), 1, self.batches))
        for _ in range(_NEWTON_STEPS):
            chance = expected * np.exp(level)
            chance /= chance.sum(2, keepdims=True)
            fitted = totals * chance
            information = fitted.sum(1, keepdims=True) * identity - fitted.mT @ chance
            score = (counts - fitted).sum(1, keepdims=True) - _RIDGE * level
            step = np.linalg.solve(information + _RIDGE * identity, score.mT).mT
            level += step / np.maximum(np.abs(step).max(2, keepdims=True), 1)
        offset = np.log((expected * np.exp(level)).sum(2) / expected.sum(2))[:, :-1]
        # Counts vary more than Poisson counts do, by the factor that the clones' variances show.
        overdispersion = np.average(means.variance * totals[:, :-1, 0], 1, self.depth[:-2].sum(1))
        precision = information / np.maximum(overdispersion, 1)[:, None, None]
        return Levelled(CloneMeans(means.log_ratio - offset, means.variance), precision)
