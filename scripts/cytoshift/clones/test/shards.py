"""Splits the genes over shards by work, and tests one shard's pairs and alterations."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cytoshift.clones.design.comparison import Comparison
from cytoshift.clones.design.pairs import Pairs, distinct
from cytoshift.clones.test.alterations import AlterationTest
from cytoshift.clones.test.engine import pair_blocks
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.statistics import Columns
from cytoshift.clones.test.targets import TargetTest
from cytoshift.config.clones import TestOptions

log = logging.getLogger(__name__)

# A pair costs about as much as this many of its cells do, and a cell of a pair as this many of a gene's.
_PAIR_OVERHEAD = 40
_PAIR_CELL = 4


class Tested(NamedTuple):
    """Unadjusted results for a few genes."""

    pairs: Columns
    alterations: Columns  # no columns where there are no alterations


def shard_genes(experiment: Experiment, pairs: Pairs | None, min_mu: float, shard: int, shards: int) -> np.ndarray:
    """A run of consecutive genes, so that the shards' results follow each other in one order."""
    genes, cells = len(experiment.theta), len(experiment.layout.depth)
    per_set = _PAIR_CELL * (experiment.sets.sizes + _PAIR_OVERHEAD)
    by_pairs = np.full(genes, per_set.sum()) if pairs is None else np.bincount(pairs.gene, per_set[pairs.clone], genes)
    expressed = experiment.comparison.gene_mean >= min_mu
    work = np.cumsum((by_pairs + cells * (by_pairs > 0)) * np.where(expressed, 1, 0.1) + 1e-6)
    return np.flatnonzero(np.minimum(work / work[-1] * shards, shards - 1).astype(int) == shard)


def run_shard(
    experiment: Experiment, listed: Pairs | None, options: TestOptions, shard: int = 0, shards: int = 1
) -> Iterator[Tested]:
    """`listed` pairs are distinct and sorted. None stands for all pairs."""
    comparison = experiment.comparison
    carried, test = np.flatnonzero(comparison.carriers.sum(1)), None
    if comparison.carriers.shape[0]:
        test = TargetTest(experiment, options) if comparison.pools_targets else AlterationTest(experiment, options)
    wanted, needed = None, listed
    if listed is not None:
        wanted = alteration_pairs(comparison, listed)
        if comparison.pools_targets:
            pooled = Pairs(comparison.n_clones + wanted.clone, wanted.gene)
            needed = distinct(listed, pooled, carrier_pairs(comparison, wanted))

    genes = shard_genes(experiment, needed, options.min_mu, shard, shards)
    for block in pair_blocks(experiment, needed, options, genes):
        columns = block.columns
        if comparison.pools_targets:
            if listed is None:
                asked = block.pairs.clone < comparison.n_clones
            else:
                asked = block.pairs.places(listed.of_genes(block.genes))
            columns = {name: values[asked] for name, values in columns.items()}
        own = Pairs.crossing(carried, block.genes) if wanted is None else wanted.of_genes(block.genes)
        yield Tested(columns, test.run(block, own) if test else {})
        if len(block.genes):
            log.info("%d%% done", 100 * np.searchsorted(genes, block.genes[-1], "right") // len(genes))


def carrier_pairs(comparison: Comparison, alterations: Pairs) -> Pairs:
    """The pairs of these alterations' clones with the same genes."""
    row, clone = comparison.carriers[alterations.clone].nonzero()
    return Pairs(clone, alterations.gene[row])


def alteration_pairs(comparison: Comparison, listed: Pairs) -> Pairs:
    """Each alteration, with the genes that are paired with it or with any of its clones."""
    of_clone = listed.clone < comparison.n_clones
    row, alteration = comparison.carriers.T.tocsr()[listed.clone[of_clone]].nonzero()
    named = Pairs(listed.clone[~of_clone] - comparison.n_clones, listed.gene[~of_clone])
    return distinct(Pairs(alteration, listed.gene[of_clone][row]), named)
