"""Tests the pairs and alterations of one run of genes."""

from collections.abc import Iterator

import pandas as pd

from cytoshift.cli.steps import Input, Inputs, Output
from cytoshift.clones.stored import open_experiment, write_shard
from cytoshift.clones.test.shards import run_shard
from cytoshift.clones.test.statistics import Columns
from cytoshift.config.clones import TestOptions
from cytoshift.io.output import write_parquet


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
    by_alteration = []

    def by_pair() -> Iterator[Columns]:
        for columns, table in run_shard(experiment, labels, options, shard, shard_count):
            by_alteration.append(table)
            yield columns

    write_shard(pairs, by_pair())
    write_parquet(alterations, pd.concat(by_alteration))
