"""The clone jobs that test, gather and check."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cytoshift.clones.design.plan import Labels, Plan
from cytoshift.clones.results import checks
from cytoshift.clones.results.digest import Digest
from cytoshift.clones.results.gather import finished_chunks
from cytoshift.clones.test.alterations import finish_alterations
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.shards import run_shard
from cytoshift.clones.test.statistics import Columns
from cytoshift.config.clones import Testing, TestOptions
from cytoshift.io.matrices.store import open_store
from cytoshift.io.output import atomic, write_parquet
from cytoshift.io.tables.tsv import append_tsv, write_tsv
from cytoshift.layout import Layout

_CHUNK_ROWS = 500_000


def _experiment(out: Layout) -> tuple[Experiment, Labels, pd.DataFrame]:
    plan, dispersion = (
        Plan.load(out.clone_work("plan.zip")),
        pd.read_parquet(out.clone_work("dispersion.parquet")),
    )
    experiment = Experiment(open_store(*out.store), plan.layout, plan.clones, dispersion["theta"].to_numpy())
    return experiment, plan.labels, dispersion


def shard(out: Layout, settings: dict[str, Any], number: int) -> None:
    experiment, labels, _ = _experiment(out)
    pairs_file, alterations_file = out.shard(number)
    alterations, writer = [], None
    with atomic(pairs_file) as partial, ExitStack() as stack:
        for pairs, own in run_shard(experiment, labels, TestOptions(**settings["options"]), number, settings["shards"]):
            batch = pa.RecordBatch.from_pydict(pairs)
            options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
            writer = writer or stack.enter_context(pa.ipc.new_file(partial, batch.schema, options=options))
            writer.write(batch)
            alterations.append(own)
    write_parquet(alterations_file, pd.concat(alterations))


def gather(out: Layout, settings: dict[str, Any]) -> None:
    experiment, labels, dispersion = _experiment(out)
    options, fdr = Testing(**settings["options"]), settings["fdr"]
    shards = [out.shard(number) for number in range(settings["shards"])]

    def raw(columns: list[str] | None) -> Iterator[Columns]:
        for path, _ in shards:
            with pa.OSFile(str(path)) as file:
                fields = [pa.ipc.open_file(file).schema.names.index(name) for name in columns or ()]
                reader = pa.ipc.open_file(
                    file, options=pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
                )
                for batch in map(reader.get_batch, range(reader.num_record_batches)):
                    yield {name: batch[name].to_numpy() for name in batch.schema.names}

    for optional in ("results", "alterations", "positive_controls", "evaluation", "evaluation_by_effect"):
        out.clones(f"{optional}.tsv").unlink(missing_ok=True)
    digest, writer = Digest(experiment, labels, options, fdr, settings["seed"]), None
    with ExitStack() as stack:
        whole, significant = (
            stack.enter_context(atomic(out.clones(name))) for name in ("results.parquet", "significant.tsv")
        )
        hits = stack.enter_context(significant.open("wb"))
        for chunk, pairs in finished_chunks(raw, labels, options, fdr, _CHUNK_ROWS):
            append_tsv(hits, chunk[chunk["significant"]])
            table = pa.Table.from_pandas(chunk, preserve_index=False, nthreads=1)
            labelled = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
            writer = writer or stack.enter_context(
                pq.ParquetWriter(whole, table.schema, use_dictionary=[*labelled, "mu", "theta"])
            )
            writer.write_table(table)
            digest.add(chunk, pairs)

    alterations = finish_alterations([pd.read_parquet(path) for _, path in shards], options.adjust, fdr)
    result = digest.result(dispersion, alterations)
    if labels.alterations is not None:
        write_tsv(out.clones("alterations.tsv"), alterations)
    if labels.positives is not None:
        write_tsv(out.clones("positive_controls.tsv"), result.positives)
    if result.facts["evaluation"]:
        write_tsv(out.clones("evaluation.tsv"), pd.DataFrame([result.facts["evaluation"]]))
        write_tsv(out.clones("evaluation_by_effect.tsv"), result.errors)
    result.save(out.bundle("clones"))


def null_checks(out: Layout, settings: dict[str, Any]) -> None:
    experiment, labels, _ = _experiment(out)
    result = checks.null_checks(experiment, labels, TestOptions(**settings["options"]), settings["seed"])
    write_tsv(out.clones("null_checks.tsv"), result.verdicts)
    write_tsv(out.clones("null_check_pairs.tsv"), result.pairs)
    result.save(out.bundle("null_checks"))
