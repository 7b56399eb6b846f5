"""Depths that a clone's own changes have not moved.

A cell's total stands for its depth. When a clone changes abundant genes the total moves with them, and every other
gene seems to change the opposite way. So each clone's counts are set against those that its totals predict, gene
by gene. The ratio that most genes share is the error in its totals, and is taken out where it is beyond chance.
"""

import math
from typing import NamedTuple

import numpy as np

from cytoshift.clones.design.abundant import abundant_genes
from cytoshift.clones.design.medians import weighted_medians
from cytoshift.clones.design.membership import Membership, joined_sets, membership
from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.design.totals import SetTotals, gene_counts
from cytoshift.io.matrices.store import CountStore
from cytoshift.seeds import generator

_FEWEST_GENES = 5  # with fewer, there is no telling which of them changed
_FEWEST_CELLS = 5  # fewer can differ that much by their cell types alone, and no gene is measured well enough to suffer
_MOST_GENES = 1000
_MOST_RATIOS = 10_000_000
_RATIOS_AT_ONCE = 30_000  # which stay in the processor's cache
_CLEAR_Z = 3.5
_ROUNDS = 3  # a large clone moves the reference too, and sets may overlap
_TYPICAL_THETA = 10
_GENE_SD = 0.05  # caps a gene's weight, so that the many outvote the abundant
_BIWEIGHT_REACH = 3.5
# A gene with a larger share makes totals noisy cell by cell. Once totals need mending, it is left out of them all.
_DOMINANT_SHARE = 0.1
_NAMED_GENES = 5
_NULL_SETS, _NULL_SET_CELLS = 40, 50


class Depths(NamedTuple):
    depth: np.ndarray  # in the matrix's order
    genes: list[int]  # those that did most to move the totals


class _Ratios(NamedTuple):
    shared: np.ndarray  # for each set, the log ratio of observed to expected counts that most genes have
    se: np.ndarray
    moved: np.ndarray  # sets x genes: where a gene is far from that ratio, by what share of the set's counts

    @property
    def evidence(self) -> np.ndarray:
        return np.abs(self.shared) / self.se


def steady_depths(store: CountStore, layout: CellLayout, sets: Membership) -> Depths | None:
    """None where the totals serve as they are."""
    genes = abundant_genes(store, np.clip(_MOST_RATIOS // max(len(sets.sizes), 1), 100, _MOST_GENES))
    if len(genes) < _FEWEST_GENES:
        return None
    judge = _Judge(store, layout, sets, genes)
    depth, blame = layout.depth, np.zeros(len(genes))
    ratios = judge.ratios(depth)

    large = sets.sizes >= _FEWEST_CELLS
    changed = ((ratios.moved > 0) & (judge.shares > _DOMINANT_SHARE))[large].any(0)
    if not changed.any() and not (ratios.evidence[large] > _CLEAR_Z).any():
        return None
    dominant = changed | (judge.usual_shares > _DOMINANT_SHARE)
    if 0 < dominant.sum() <= len(genes) - _FEWEST_GENES:
        rest = depth - sum(gene_counts(store, gene, layout.position) for gene in genes[dominant])
        depth = np.maximum(rest, 0.5) * depth.sum() / max(rest.sum(), 1)
        blame += changed
        ratios = judge.ratios(depth)

    for _ in range(_ROUNDS):
        evidence = ratios.evidence
        clear = np.flatnonzero(large & (evidence > _CLEAR_Z))
        if not len(clear):
            break
        factor = np.ones(len(depth))
        for own in clear[np.argsort(evidence[clear])]:  # a cell in several sets follows the clearest
            factor[sets.cells_of(own)] = np.exp(ratios.shared[own])
        depth, blame = depth * factor, np.maximum(blame, ratios.moved[clear].max(0))
        ratios = judge.ratios(depth)
    if depth is layout.depth:
        return None
    blamed = np.argsort(-blame, kind="stable")[: min(np.count_nonzero(blame), _NAMED_GENES)]
    return Depths(np.where(layout.position >= 0, depth[layout.position], 0), genes[blamed].tolist())


class _Judge:
    """Holds the counts, which are summed once, and sets them against any depths."""

    def __init__(self, store: CountStore, layout: CellLayout, sets: Membership, genes: np.ndarray) -> None:
        self.layout, self.sets = layout, len(sets.sizes)
        reference = np.flatnonzero(layout.reference)
        self.judged = joined_sets(sets, _null_sets(reference))
        self.batches = membership(layout.group[reference], reference, layout.groups)
        counts = SetTotals(store, layout, joined_sets(self.judged, self.batches)).counts(genes)
        self.observed = counts.T[: len(self.judged.sizes)].astype(np.float32, order="C")
        self.in_reference = counts.T[len(self.judged.sizes) :].copy()
        self.usual_shares = self.in_reference.sum(0) / layout.depth[reference].sum()
        own = self.observed[: self.sets] / np.maximum(sets.sums(layout.depth), 1)[:, None]
        self.shares = np.maximum(own, self.usual_shares, out=own)  # sets x genes: in the set, or outside it

    def ratios(self, depth: np.ndarray) -> _Ratios:
        rate = self.in_reference / self.batches.sums(depth)[:, None]
        expected = self.judged.sums_by_group(depth, self.layout).astype(np.float32) @ rate.astype(np.float32)
        cells = np.maximum(self.judged.sizes, 1)
        pieces = math.ceil(expected.size / _RATIOS_AT_ONCE)
        parts = (np.array_split(own, pieces) for own in (self.observed, expected, cells.astype(np.float32)[:, None]))
        shared, se, moved = map(np.concatenate, zip(*map(_shared_ratio, *parts), strict=True))
        # Genes vary together from cell to cell, which only sets of real cells can show.
        by_cell = np.sqrt(np.mean(shared[self.sets :] ** 2 * cells[self.sets :]))
        se = np.maximum(se, by_cell * np.sqrt(1 / cells + 1 / self.layout.reference.sum()))
        return _Ratios(shared[: self.sets], se[: self.sets], moved[: self.sets])


def _null_sets(reference: np.ndarray) -> Membership:
    """Random sets of reference cells. They are the same in every run, as the tests must not depend on the seed."""
    dealt = generator(0, "depth").permutation(reference)[: _NULL_SETS * _NULL_SET_CELLS]
    count = min(_NULL_SETS, len(dealt))
    return membership(np.arange(len(dealt)) % count, dealt, count)


def _shared_ratio(observed: np.ndarray, expected: np.ndarray, cells: np.ndarray) -> _Ratios:
    """Tukey's biweight over each row's genes, from their median. Residuals are of square roots, for small counts."""
    expected = expected + 1e-9
    extra = 1 / (_TYPICAL_THETA * cells) + _GENE_SD**2  # a count's variance is mean + extra * mean^2
    information = expected / (1 + extra * expected)
    root = np.sqrt(observed + 0.25)
    ratio = weighted_medians((observed + 0.5) / (expected + 0.5), information)

    def residuals(ratio: np.ndarray) -> np.ndarray:
        mean = ratio * expected
        return 2 * (root - np.sqrt(mean + 0.25)) / np.sqrt(1 + extra * mean)

    spread = 1.4826 * weighted_medians(np.abs(residuals(ratio)), information)
    reach = _BIWEIGHT_REACH * np.maximum(spread, 1)
    for _ in range(4):
        trust = np.maximum(1 - (residuals(ratio) / reach) ** 2, 0) ** 2
        weight = trust / (1 + extra * ratio * expected)
        weighted = np.vecdot(weight, expected)[:, None]
        ratio = (np.vecdot(weight, observed)[:, None] + 0.5) / (weighted + 0.5)
    se = np.maximum(spread, 0.5) / np.sqrt(ratio * weighted + 1e-9)
    moved = (np.abs(residuals(ratio)) > 1.5 * reach) * np.abs(observed - ratio * expected) / expected.sum(1)[:, None]
    return _Ratios(np.log(ratio[:, 0], dtype=float), se[:, 0], moved)
