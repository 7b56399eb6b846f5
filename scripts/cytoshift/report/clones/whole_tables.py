"""Reads the tables of a clone analysis that may be too large to hold."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from cytoshift.io.tables.tsv import spreadsheet_text

_CHUNK_ROWS, _CHUNK_BYTES = 1_000_000, 1 << 26


def read_chunks(path: Path, like: pd.DataFrame, columns: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
    """`like` is some of the table's rows, which tell what a text file's columns hold."""
    if path.suffix == ".parquet":
        # Reading ahead would keep all that was read.
        for batch in pq.ParquetFile(path, pre_buffer=False).iter_batches(_CHUNK_ROWS, columns=columns):
            yield batch.to_pandas()
        return
    label = pa.dictionary(pa.int32(), pa.string())
    kinds = {"b": pa.bool_(), "f": pa.float64(), "i": pa.int64()}
    types = {name: kinds.get(dtype.kind, label) for name, dtype in like.dtypes.items()}
    batches = pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(block_size=_CHUNK_BYTES, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter="\t", newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=columns),
    )
    for batch in batches:
        chunk = batch.to_pandas()
        yield chunk.assign(**{name: chunk[name].map(_as_given) for name in chunk.select_dtypes("category")})


def _as_given(label: str) -> str:
    """Without the apostrophe that kept a spreadsheet from running it."""
    return label[1:] if spreadsheet_text(label[1:]) == label else label
