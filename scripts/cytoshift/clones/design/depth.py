"""Depths that a clone's own changes have not moved.

A cell's total stands for its depth. When a clone changes an abundant gene the total moves with it, and every other
gene seems to change the opposite way. Such a gene is left out of the depth of that clone's cells.
"""

import numpy as np

from cytoshift.clones.design.abundant import abundant_genes
from cytoshift.clones.design.membership import Membership
from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.design.totals import gene_counts
from cytoshift.clones.test.dispersion import as_theta, gene_dispersions
from cytoshift.clones.test.engine import Pairs, compare_pairs
from cytoshift.clones.test.experiment import Experiment
from cytoshift.config.clones import TestOptions
from cytoshift.io.matrices.store import CountStore

_FEWEST_GENES = 5  # with fewer, there is no telling which of them changed
_CLEAR_Z = 4.0
_LOWEST_CELL_CV = 0.1  # no gene is steadier from cell to cell
_CLONES_AT_ONCE = 5000
_MOST_LEFT_OUT = 0.9
# A larger share makes totals with the gene and without it too unlike, so it is left out of every cell's.
_EVERYWHERE_FROM = 0.1


def changes_that_move_totals(store: CountStore, layout: CellLayout, clones: Membership) -> Pairs:
    genes = abundant_genes(store)
    suspects = _suspects(store, layout, clones, genes)
    if len(genes) < _FEWEST_GENES or not len(suspects):
        return Pairs(suspects[:0], genes[:0])
    theta = np.full(len(store.gene_total), np.nan)
    theta[genes] = as_theta(gene_dispersions(store, layout, genes))
    experiment = Experiment(store, layout, clones, theta)
    chunks = np.array_split(suspects, len(suspects) // _CLONES_AT_ONCE + 1)
    clone, gene = np.nonzero(np.vstack([_moving(experiment, chunk, genes) for chunk in chunks]))
    return Pairs(suspects[clone], genes[gene])


def _suspects(store: CountStore, layout: CellLayout, clones: Membership, genes: np.ndarray) -> np.ndarray:
    """The clones in which one gene's share is far enough from the usual for that to matter. This only saves time."""
    depths, gap = np.maximum(clones.sums(layout.depth), 1), np.zeros(len(clones.sizes))
    for gene in genes:
        counts = gene_counts(store, gene, layout.position)
        usual = counts @ layout.reference / (layout.depth @ layout.reference)
        np.maximum(gap, np.abs(clones.sums(counts) / depths - usual), out=gap)
    return np.flatnonzero(gap * np.sqrt(clones.sizes) > _LOWEST_CELL_CV / 2)


def _moving(experiment: Experiment, clones: np.ndarray, genes: np.ndarray) -> np.ndarray:
    """Clones x genes: clear changes that, together, move another gene's estimate by over a standard error."""
    pairs = Pairs(np.repeat(clones, len(genes)), np.tile(genes, len(clones)))
    results = compare_pairs(experiment, pairs, TestOptions(min_mu=0))
    lfc, lower, upper, z, inside, outside = (
        results[name].to_numpy().reshape(len(clones), -1) for name in ("lfc", "lfc_lower", "lfc_upper", "z", "x1", "x0")
    )
    down, up = np.nan_to_num([lfc - lower, upper - lfc], nan=np.inf, posinf=np.inf) / 1.96
    se = np.maximum(down, up)
    bulk = np.quantile(np.nan_to_num(lfc), 0.5, 1, method="inverted_cdf", weights=se**-2 + 1e-9, keepdims=True)
    changed = (np.abs(z) > _CLEAR_Z) & ((lfc - bulk > _CLEAR_Z * down) | (bulk - lfc > _CLEAR_Z * up))

    layout, members = experiment.layout, experiment.clones
    own = (inside * changed).sum(1) * members.sizes[clones] / members.sums(layout.depth)[clones]
    usual = (outside * changed).sum(1) / np.average(layout.depth, weights=layout.reference)
    own, usual = (np.minimum(np.nan_to_num(share), _MOST_LEFT_OUT) for share in (own, usual))
    matters = np.abs(np.log2((1 - own) / (1 - usual))) > np.where(changed, np.inf, se).min(1)
    return changed & matters[:, None]


def depths_without(changes: Pairs, store: CountStore, layout: CellLayout, clones: Membership) -> np.ndarray:
    """In the matrix's order: the total of a cell's other genes, over the share that those have in other cells."""
    group, depth = layout.stratum_group[layout.stratum], layout.depth
    for _ in range(3):  # the shares depend a little on the depths
        rest, left_out = layout.depth.copy(), np.zeros(len(depth))
        for gene in np.unique(changes.gene):
            counts = gene_counts(store, gene, layout.position)
            changed = np.full(len(depth), counts.sum() > _EVERYWHERE_FROM * layout.depth.sum())
            changed[np.concatenate([clones.cells_of(clone) for clone in changes.clone[changes.gene == gene]])] = True
            weight = np.where(changed, 1e-6, 1)
            share = np.bincount(group, weight * counts) / np.bincount(group, weight * depth)
            rest -= changed * counts
            left_out += changed * share[group]
        depth = np.maximum(rest, 0.5) / (1 - np.minimum(left_out, _MOST_LEFT_OUT))
    return np.where(layout.position >= 0, depth[layout.position], store.depth)
