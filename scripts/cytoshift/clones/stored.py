"""An experiment and its shards' results, as the workflow's steps hand them on."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pyarrow as pa

from cytoshift.clones.design.plan import Labels, Plan
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.statistics import Columns
from cytoshift.io.matrices.store import open_store


def open_experiment(store: Sequence[Path], plan: Path, dispersions: Path) -> tuple[Experiment, Labels]:
    planned, theta = Plan.load(plan), pd.read_parquet(dispersions)["theta"].to_numpy()
    return Experiment(open_store(*store), planned.comparison, theta), planned.labels


class ShardWriter(ExitStack):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.writer: pa.ipc.RecordBatchFileWriter | None = None

    def write(self, part: Columns) -> None:
        batch = pa.RecordBatch.from_pydict(part)
        if self.writer is None:
            options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
            self.writer = self.enter_context(pa.ipc.new_file(self.path, batch.schema, options=options))
        self.writer.write(batch)


def read_shards(paths: Sequence[Path], columns: list[str] | None) -> Iterator[Columns]:
    """In order, with just these columns, or all of them."""
    for path in paths:
        with pa.OSFile(str(path)) as file:
            fields = [pa.ipc.open_file(file).schema.names.index(name) for name in columns or ()]
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False))
            for batch in map(reader.get_batch, range(reader.num_record_batches)):
                yield {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.schema.names}
