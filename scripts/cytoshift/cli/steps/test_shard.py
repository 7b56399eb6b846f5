"""Tests the pairs and alterations of one run of genes."""

from cytoshift.cli.steps import Input, Inputs, Output
from cytoshift.clones.stored import ShardWriter, open_experiment
from cytoshift.clones.test.shards import run_shard
from cytoshift.config.clones import TestOptions


def run(
    store: Inputs,
    plan: Input,
    dispersions: Input,
    shard: int,
    pairs: Output,
    alterations: Output,
    *,
    options: TestOptions,
    shard_count: int,
) -> None:
    experiment, labels = open_experiment(store, plan, dispersions)
    with ShardWriter(pairs) as by_pair, ShardWriter(alterations) as by_alteration:
        for tested in run_shard(experiment, labels.listed, options, shard, shard_count):
            by_pair.write(tested.pairs)
            by_alteration.write(tested.alterations)
