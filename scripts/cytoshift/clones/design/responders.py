"""Finds the targets of a screen that change many genes, whose cells would be poor stand-ins for controls.

A response that they share shifts the other cells' mean in every one of its genes. In most of those it is too weak to
be seen target by target, so the targets are told by the genes where it is strong.
"""

import numpy as np

from cytoshift.clones.design.abundant import abundant_genes
from cytoshift.clones.design.membership import Membership, joined_sets, membership
from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.design.totals import SetTotals
from cytoshift.io.matrices.store import CountStore

_GENES = 500
_FEWEST_TARGETS = 5
_CLEAR_Z = 4.0
_MANY_GENES = 5
_TYPICAL_THETA = 10
_MUST_REMAIN = 0.4  # of a batch's cells


def responding_cells(store: CountStore, layout: CellLayout, targets: Membership) -> np.ndarray:
    """For each cell, in the layout's order."""
    cells, present = np.zeros(len(layout.depth), bool), np.flatnonzero(targets.sizes)
    if len(present) < _FEWEST_TARGETS:
        return cells
    batches = membership(layout.group, np.arange(len(cells)), layout.groups)
    counts = SetTotals(store, layout, joined_sets(targets, batches)).counts(abundant_genes(store, _GENES))
    rate = counts[:, len(targets.sizes) :] / batches.sums(layout.depth)
    expected = (rate @ targets.sums_by_group(layout.depth, layout).T)[:, present] + 0.5
    ratio = (counts[:, present] + 0.5) / expected

    # Each gene's z, about its median target and in units of the targets' own spread, if that is wider.
    usual = np.median(ratio, axis=1, keepdims=True)
    z = np.abs(np.log(ratio / usual)) / np.sqrt(1 / (usual * expected) + 1 / (_TYPICAL_THETA * targets.sizes[present]))
    z /= np.maximum(1.4826 * np.median(z, axis=1, keepdims=True), 1)
    responding = np.zeros(len(targets.sizes), bool)
    responding[present] = ((z > _CLEAR_Z) & (expected > 10)).sum(0) >= _MANY_GENES

    cells[targets.cell[responding[targets.owner]]] = True
    crowded = batches.sums(cells) > (1 - _MUST_REMAIN) * batches.sizes
    return cells & ~crowded[layout.group]
