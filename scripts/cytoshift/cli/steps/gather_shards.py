"""Joins the shards, adjusts the p-values over all of them, and writes the tables."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cytoshift.cli.steps import Input, Inputs, Output
from cytoshift.clones.results.digest import Digest
from cytoshift.clones.results.gather import finished_chunks
from cytoshift.clones.stored import open_experiment, read_shards
from cytoshift.clones.test.alterations import finish_alterations
from cytoshift.clones.test.engine import Pairs
from cytoshift.config.clones import Testing
from cytoshift.io.tables.tsv import append_tsv, write_tsv
from cytoshift.results import clones as declared

_CHUNK_ROWS = 500_000


def run(
    store: Inputs,
    plan: Input,
    dispersions: Input,
    pairs: Inputs,
    alterations: Inputs,
    tables: Output,
    result: Output,
    *,
    options: Testing,
    seed: int,
    fdr: float,
) -> None:
    experiment, labels = open_experiment(store, plan, dispersions)
    digest = Digest(experiment, labels, options, fdr, seed)
    _write_pairs(tables, finished_chunks(partial(read_shards, pairs), labels, options, fdr, _CHUNK_ROWS), digest)

    by_alteration = finish_alterations([pd.read_parquet(path) for path in alterations], options.adjust, fdr)
    summary = digest.result(pd.read_parquet(dispersions), by_alteration)
    if labels.alterations is not None:
        write_tsv(tables / declared.ALTERATIONS.file, by_alteration)
    if labels.positives is not None:
        write_tsv(tables / declared.POSITIVE_CONTROLS.file, summary.positives)
    if summary.facts["evaluation"]:
        write_tsv(tables / declared.EVALUATION.file, pd.DataFrame([summary.facts["evaluation"]]))
        write_tsv(tables / declared.EVALUATION_BY_EFFECT.file, summary.errors)
    summary.save(result)


def _write_pairs(folder: Path, chunks: Iterable[tuple[pd.DataFrame, Pairs]], digest: Digest) -> None:
    folder.mkdir()
    with ExitStack() as stack:
        hits = stack.enter_context((folder / declared.SIGNIFICANT_PAIRS.file).open("wb"))
        as_text, writer = None, None
        if digest.total <= declared.LARGEST_TSV_ROWS:
            as_text = stack.enter_context((folder / declared.PAIRS_AS_TEXT.file).open("wb"))
        for chunk, pairs in chunks:
            table = pa.Table.from_pandas(chunk, preserve_index=False, nthreads=1)
            if writer is None:
                labels = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
                repeating = [*labels, "mu", "theta"]
                writer = stack.enter_context(
                    pq.ParquetWriter(folder / declared.PAIRS.file, table.schema, use_dictionary=repeating)
                )
            writer.write_table(table)
            append_tsv(hits, chunk[chunk["significant"]])
            if as_text:
                append_tsv(as_text, chunk)
            digest.add(chunk, pairs)
