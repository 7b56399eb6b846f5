"""Joins the shards, adjusts the p-values over all of them, and writes the tables."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cytoshift.cli.steps import Input, Inputs, Output
from cytoshift.clones.results.outcome import gather_results
from cytoshift.clones.stored import open_experiment, read_shards
from cytoshift.clones.test.engine import joined
from cytoshift.config.clones import Reporting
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
    options: Reporting,
) -> None:
    experiment, labels = open_experiment(store, plan, dispersions)
    raw = partial(read_shards, pairs), joined(list(read_shards(alterations, None)))
    with _pairs_writer(tables, labels.rows) as write:
        by_alteration, summary = gather_results(
            experiment, labels, pd.read_parquet(dispersions), *raw, options, write, _CHUNK_ROWS
        )
    if labels.alterations:
        write_tsv(tables / declared.ALTERATIONS.file, by_alteration)
    if labels.positives is not None:
        write_tsv(tables / declared.POSITIVE_CONTROLS.file, summary.positives)
    if summary.facts["evaluation"]:
        write_tsv(tables / declared.EVALUATION.file, pd.DataFrame([summary.facts["evaluation"]]))
        write_tsv(tables / declared.EVALUATION_BY_EFFECT.file, summary.errors)
    summary.save(result)


@contextmanager
def _pairs_writer(folder: Path, rows: int) -> Iterator[Callable[[pd.DataFrame], None]]:
    folder.mkdir()
    with ExitStack() as stack:
        hits = stack.enter_context((folder / declared.SIGNIFICANT_PAIRS.file).open("wb"))
        as_text, writer = None, None
        if rows <= declared.LARGEST_TSV_ROWS:
            as_text = stack.enter_context((folder / declared.PAIRS_AS_TEXT.file).open("wb"))

        def write(chunk: pd.DataFrame) -> None:
            nonlocal writer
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

        yield write
