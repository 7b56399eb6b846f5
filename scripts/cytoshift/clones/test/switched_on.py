"""Finds the pairs that `min_mu` would skip although the gene is plainly on in the clone, or on in its reference only.

Choosing pairs by their outcome could spoil the adjustment, so the bar is one that chance is unlikely to pass for
any pair of the whole experiment. It goes by the cells that have a count, so that no single cell decides.
"""

import numpy as np
from scipy import special

from cytoshift.clones.design.membership import joined_sets, membership
from cytoshift.clones.design.totals import SetTotals
from cytoshift.clones.test.experiment import Experiment

_CHANCE_OF_ANY = 0.01


class SwitchedOn:
    def __init__(self, experiment: Experiment, min_mu: float) -> None:
        layout, sets = experiment.layout, experiment.sets
        reference = np.flatnonzero(layout.reference)
        with_reference = joined_sets(sets, membership(np.zeros(len(reference), int), reference, 1))
        self.totals = SetTotals(experiment.store, layout, with_reference)
        self.min_mu, self.cells, self.against_all = min_mu, with_reference.sizes, layout.reference.all()
        depth = with_reference.sums(layout.depth)
        self.share = depth[:-1] / (depth[-1] if self.against_all else depth[:-1] + depth[-1])
        self.bar = _CHANCE_OF_ANY / max(len(sets.sizes) * len(experiment.theta), 1)

    def among(self, genes: np.ndarray) -> np.ndarray:
        """Genes x sets."""
        detected = self.totals.detected(genes)
        own, reference = detected[:, :-1], detected[:, -1:]
        both = np.broadcast_to(reference, own.shape) if self.against_all else own + reference
        # Hardly a pair is this far from its share, which spares most of the exact tails.
        gene, member = np.nonzero((own - both * self.share) ** 2 > 9 * both * self.share * (1 - self.share) + 4)
        own, both, share = own[gene, member], both[gene, member].astype(int), self.share[member]
        chance = np.minimum(special.bdtr(own, both, share), special.bdtrc(own - 1, both, share))
        gene, member = gene[chance < self.bar], member[chance < self.bar]

        found = np.zeros((len(genes), len(self.share)), bool)
        distinct, row = np.unique(gene, return_inverse=True)
        means = self.totals.counts(genes[distinct]) / np.maximum(self.cells, 1)
        found[gene, member] = np.maximum(means[row, member], means[row, -1]) >= self.min_mu
        return found
