"""An experiment and its shards' results, as the workflow's steps hand them on."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pyarrow as pa

from cytoshift.clones.design.plan import Labels, Plan
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.statistics import Columns
from cytoshift.io.matrices.store import open_store


def open_experiment(store: Sequence[Path], plan: Path, dispersions: Path) -> tuple[Experiment, Labels]:
    planned, theta = Plan.load(plan / "plan.zip"), pd.read_parquet(dispersions)["theta"].to_numpy()
    return Experiment(open_store(*store), planned.layout, planned.clones, theta), planned.labels


def write_shard(path: Path, parts: Iterable[Columns]) -> None:
    options, writer = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False), None
    with ExitStack() as stack:
        for part in parts:
            batch = pa.RecordBatch.from_pydict(part)
            if writer is None:
                writer = stack.enter_context(pa.ipc.new_file(path, batch.schema, options=options))
            writer.write(batch)


def read_shards(paths: Sequence[Path], columns: list[str] | None) -> Iterator[Columns]:
    """In order, with just these columns, or all of them."""
    for path in paths:
        with pa.OSFile(str(path)) as file:
            fields = [pa.ipc.open_file(file).schema.names.index(name) for name in columns or ()]
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False))
            for batch in map(reader.get_batch, range(reader.num_record_batches)):
                yield {name: batch[name].to_numpy() for name in batch.schema.names}
