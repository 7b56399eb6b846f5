"""Decides which cells the clones are compared with."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from cytoshift.clones.design.membership import Membership

Against = Literal["the controls", "all other cells", "the cells of other clones"]

_FEWEST_CLONES = 10
# The typical clone's rank among random draws of the cells in no clone is 0.5, if those are like the others.
_RANK_SHIFT_THAT_MATTERS = 0.1
_FALSELY_PLAIN = 0.01  # the chance that any clone of an unbiased study counts as plainly biased
_CELLS_THAT_COUNT_AT_FIRST = 20
_ROUNDS = 4
_FEWEST_LEFT_CELLS, _FEWEST_LEFT_CLONES = 20, 3


@dataclass(frozen=True)
class TypedCells:
    """The cells that have a type, sorted by stratum. A stratum is a combination of the covariates' values."""

    types: pd.Index
    cell_type: np.ndarray
    stratum: np.ndarray
    names: pd.Index  # of the clones
    clones: Membership
    control: np.ndarray  # for each clone
    control_cell: np.ndarray


class Comparison(NamedTuple):
    cell_type: np.ndarray
    stratum: np.ndarray
    reference: np.ndarray  # 1 for the cells that clones are compared with
    counts: np.ndarray  # strata x types, of those cells

    @property
    def shares(self) -> np.ndarray:
        return self.counts / np.maximum(self.counts.sum(1, keepdims=True), 1)


def choose_comparison(cells: TypedCells) -> tuple[Comparison, Against]:
    """The controls, or else all other cells.

    Barcodes are silenced or missed more often in some cell types. Where that shows, every clone would seem to avoid
    those types, so the cells in no clone are then left out.
    """
    if cells.control.any():
        return compare_with(cells, cells.control_cell), "the controls"
    in_clone = np.bincount(cells.clones.cell, minlength=len(cells.stratum)) > 0
    if not in_clone.all() and _typical_clone_differs(cells, compare_with(cells, ~in_clone)):
        return compare_with(cells, in_clone), "the cells of other clones"
    return compare_with(cells, np.ones(len(in_clone), bool)), "all other cells"


def without_plainly_biased(cells: TypedCells, comparison: Comparison) -> Comparison:
    """Large clones that favour a type would make all the others seem to avoid it, so they are not compared with.

    The first round lets no clone dominate. Each round then judges all clones afresh against those that remain, and
    sets aside at most half. A stratum that would be left with too little keeps all its cells.
    """
    clones, (strata, types) = cells.clones, comparison.counts.shape
    in_strata, observed = tally(clones, cells.stratum, strata), tally(clones, cells.cell_type, types).toarray()
    owner, size = np.repeat(np.arange(len(clones.sizes)), clones.sizes), np.maximum(clones.sizes, 1)
    threshold = special.chdtri(1, _FALSELY_PLAIN / observed.size)
    weight = comparison.reference.astype(float)
    weight[clones.cell] = np.minimum(1, _CELLS_THAT_COUNT_AT_FIRST / size[owner])
    for _ in range(_ROUNDS):
        counts = np.bincount(cells.stratum * types + cells.cell_type, weight, strata * types).reshape(strata, types)
        pool = counts.sum(1) + 1
        expected = in_strata @ ((counts + comparison.shares) / pool[:, None])
        rest = size[:, None] - observed, np.maximum(size[:, None] - expected, 1e-9)
        deviance = 2 * (special.rel_entr(observed, expected) + special.rel_entr(*rest)).max(1)
        # The pool's shares are uncertain too.
        plain = np.flatnonzero(deviance / (1 + in_strata.power(2) @ (1 / pool) / size) > threshold)
        set_aside = np.zeros(len(size), bool)
        set_aside[plain[np.argsort(-deviance[plain] / size[plain])[: len(size) // 2]]] = True
        weight = comparison.reference.astype(float)
        weight[clones.cell[set_aside[owner]]] = 0

    kept = weight > 0
    in_no_clone = np.bincount(clones.cell, minlength=len(kept)) == 0
    sources = ~set_aside @ in_strata.sign() + np.bincount(cells.stratum, kept & in_no_clone)
    too_little = (np.bincount(cells.stratum, kept) < _FEWEST_LEFT_CELLS) | (sources < _FEWEST_LEFT_CLONES)
    return compare_with(cells, np.where(too_little[cells.stratum], comparison.reference > 0, kept))


def compare_with(cells: TypedCells, reference: np.ndarray) -> Comparison:
    strata, types = cells.stratum.max() + 1, len(cells.types)
    counts = np.bincount((cells.stratum * types + cells.cell_type)[reference], minlength=strata * types)
    return Comparison(cells.cell_type, cells.stratum, reference.astype(np.int64), counts.reshape(strata, types))


def tally(clones: Membership, label: np.ndarray, labels: int) -> sparse.csr_array:
    """Clones x labels: how many of each clone's cells have each label."""
    owner = np.repeat(np.arange(len(clones.sizes)), clones.sizes)
    return sparse.csr_array((np.ones(len(owner)), (owner, label[clones.cell])), (len(clones.sizes), labels))


def only_cells(clones: Membership, kept: np.ndarray) -> Membership:
    """The same clones, with only the `kept` cells."""
    return only_entries(clones, kept[clones.cell])


def only_entries(clones: Membership, kept: np.ndarray) -> Membership:
    """`kept` has a value for each cell of each clone."""
    return Membership(np.r_[0, np.cumsum(kept)][clones.start], clones.cell[kept])


def _typical_clone_differs(cells: TypedCells, unassigned: Comparison) -> bool:
    """A rank is bounded, so a minority of strongly biased clones cannot move the mean rank far."""
    available = unassigned.counts.sum(1)
    clones = only_cells(cells.clones, available[cells.stratum] > 0)
    sized = clones.sizes >= 2
    if sized.sum() < _FEWEST_CLONES:
        return False
    size = clones.sizes[sized, None]
    observed = tally(clones, cells.cell_type, len(cells.types))[sized].toarray().astype(int)
    share = np.minimum(tally(clones, cells.stratum, len(available))[sized] @ unassigned.shares / size, 1)
    up_to = special.bdtr(observed, size, share)
    below = np.where(observed > 0, special.bdtr(np.maximum(observed - 1, 0), size, share), 0)
    shift = (up_to + below) / 2 - 0.5
    # Large clones count more, as a given difference leads to false calls in them first.
    weight = np.sqrt(size) / np.sqrt(size).sum()
    mean = (weight * shift).sum(0)
    error = np.sqrt((weight**2 * (shift - mean) ** 2).sum(0))
    return bool((np.abs(mean) > np.maximum(_RANK_SHIFT_THAT_MATTERS, 4 * error)).any())
