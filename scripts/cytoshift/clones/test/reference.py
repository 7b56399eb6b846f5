"""Keeps a clone's change from showing, reversed, in the clones that are compared with it.

For each gene, the clones among the reference cells vote on its typical level. Those that stand clearly apart leave
that gene's reference, if together they move it by enough to matter. In a screen, targets take the clones' place.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cytoshift.clones.design.comparison import Comparison
from cytoshift.clones.design.medians import weighted_medians
from cytoshift.clones.test.between import CloneMeans

_FEWEST_VOTERS = 3  # of two that differ, there is no telling which changed
_APART_Z = 3.0
_MATTERS_FROM = 0.5  # in standard errors of the most precise clone that stays
_VOTE_SD = 0.1  # caps a clone's vote, however large it is
CONFINED_SHARE = 0.75  # of its depth in one batch, from which a clone counts as that batch's
# Taking away cells that other clones hold too would make those clones unlike the reference.
_EXCLUSIVE = 0.9


class _Poll(NamedTuple):
    """The clones of one batch, or those that are spread over batches."""

    clones: np.ndarray
    share: np.ndarray  # each one's part of the reference cells' depth there
    vote: np.ndarray  # the clones of one alteration share a vote


class ChangedClones:
    def __init__(self, comparison: Comparison, min_n: int) -> None:
        layout, clones = comparison.layout, comparison.sets
        self.comparison, self.against_all = comparison, layout.reference.all()
        units = comparison.units
        self.exclusive = np.bincount(clones.cell, units[clones.owner], len(layout.depth)) == 1
        voting = (
            units
            & (clones.sizes >= min_n)
            & (clones.sums(layout.reference * self.exclusive) >= _EXCLUSIVE * clones.sizes)
        )
        vote, carriers = np.ones(len(units)), comparison.carriers
        vote[: comparison.n_clones] /= np.maximum(carriers.T @ carriers.sum(1), 1)

        by_batch = clones.sums_by_group(layout.depth, layout)
        depth, batch_depth = by_batch.sum(1), np.bincount(layout.group, layout.depth * layout.reference)
        confined = by_batch.max(1).toarray().ravel() >= CONFINED_SHARE * depth
        home = np.where(confined, by_batch.argmax(1), -1)
        self.polls = []
        for batch in np.unique(home[voting]):
            own = np.flatnonzero(voting & (home == batch))
            share = depth[own] / (batch_depth[batch] if batch >= 0 else batch_depth.sum())
            if len(own) + (share.sum() < 0.9) >= _FEWEST_VOTERS:
                self.polls.append(_Poll(own, share, vote[own]))

    def references(self, means: CloneMeans) -> Iterator[tuple[np.ndarray, Comparison]]:
        """The rows of the genes that need a reference of their own, each group with its comparison."""
        apart = np.zeros(means.log_ratio.shape, bool)
        for poll in self.polls:
            own = means.of_clones(poll.clones)
            genes = _suspects(own, poll)
            apart[np.ix_(genes, poll.clones)] = self._apart(own.of_genes(genes), poll)
        genes, clones = np.flatnonzero(apart.any(1)), self.comparison.sets
        if not len(genes):  # np.unique is slow to set up for so many columns
            return
        patterns, pattern = np.unique(apart[genes], axis=0, return_inverse=True)
        for number, leaving in enumerate(patterns):
            cells = np.zeros(len(self.exclusive), bool)
            cells[clones.cell[np.repeat(leaving, clones.sizes)]] = True
            yield genes[pattern.ravel() == number], self.comparison.without_reference_cells(cells & self.exclusive)

    def _apart(self, means: CloneMeans, poll: _Poll) -> np.ndarray:
        level, votes = means.log_ratio, poll.vote / (means.variance + _VOTE_SD**2)
        rest = 1 - poll.share.sum()
        if rest > 0.05 and self.against_all:
            # The cells in no clone vote by their number. Their level is what brings the mean ratio to one.
            theirs = np.log(np.maximum(1 - np.exp(level) @ poll.share, 1e-3) / rest)
            level, votes = np.c_[level, theirs], np.c_[votes, votes.sum(1) * rest / (1 - rest)]
        distance = level - weighted_medians(level, votes)
        spread = 1.4826 * weighted_medians(np.abs(distance), votes)
        distance = distance[:, : len(poll.clones)]
        apart = distance**2 > _APART_Z**2 * np.maximum(means.variance, spread**2)
        shift = np.log(np.maximum(1 + (apart * np.expm1(distance)) @ poll.share, 1e-9))
        precision = np.sqrt(np.where(apart, np.inf, means.variance).min(1))
        return apart & (np.abs(shift) > _MATTERS_FROM * precision)[:, None]


def _suspects(means: CloneMeans, poll: _Poll) -> np.ndarray:
    """The genes in which clones that may stand apart could matter. This only saves time."""
    far = means.log_ratio**2 > 2.5**2 * means.variance
    shift = (far * np.abs(np.expm1(means.log_ratio))) @ poll.share
    return np.flatnonzero(shift > _MATTERS_FROM / 2 * np.sqrt(means.variance.min(1)))
