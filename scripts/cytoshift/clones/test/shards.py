"""Splits the genes over shards by work, and tests one shard's pairs and alterations."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cytoshift.clones.design.plan import Labels, distinct_pairs
from cytoshift.clones.test.alterations import AlterationTest
from cytoshift.clones.test.engine import Pairs, pair_blocks
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.statistics import Columns
from cytoshift.config.clones import TestOptions

# A pair costs about as much as this many of its cells do, and a cell of a pair as this many of a gene's.
_PAIR_OVERHEAD = 40
_PAIR_CELL = 4


def shard_genes(experiment: Experiment, pairs: Pairs | None, min_mu: float, shard: int, shards: int) -> np.ndarray:
    """A run of consecutive genes, so that the shards' results follow each other in one order."""
    genes, cells = len(experiment.theta), len(experiment.layout.depth)
    per_clone = _PAIR_CELL * (experiment.clones.sizes + _PAIR_OVERHEAD)
    by_pairs = (
        np.full(genes, per_clone.sum()) if pairs is None else np.bincount(pairs.gene, per_clone[pairs.clone], genes)
    )
    expressed = experiment.gene_mean >= min_mu
    work = np.cumsum((by_pairs + cells * (by_pairs > 0)) * np.where(expressed, 1, 0.1) + 1e-6)
    return np.flatnonzero(np.minimum(work / work[-1] * shards, shards - 1).astype(int) == shard)


def run_shard(
    experiment: Experiment, labels: Labels, options: TestOptions, shard: int = 0, shards: int = 1
) -> Iterator[tuple[Columns, pd.DataFrame]]:
    """Unadjusted results for pairs and for alterations, a few genes at a time."""
    pairs = None if labels.pairs is None else distinct_pairs(labels.pairs)[0]
    alterations = AlterationTest(experiment, labels, options)
    for block in pair_blocks(experiment, pairs, options, shard_genes(experiment, pairs, options.min_mu, shard, shards)):
        yield block.columns, alterations.run(block, pairs)
