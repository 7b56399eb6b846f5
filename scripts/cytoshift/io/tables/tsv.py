"""Result tables as text that spreadsheets, R and pandas all open safely."""

import re
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cytoshift.io.output import atomic

# What a spreadsheet would run as a formula. A plain signed number is harmless, and so is a lone sign.
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+(?:[eE][+-]?\d+)?$)(?![+\-/]*$)")
_DIGITS = 7


def spreadsheet_text(label: Any) -> Any:
    """A label that a spreadsheet would run gets a leading apostrophe, which makes it text there."""
    return f"'{label}" if isinstance(label, str) and _FORMULA.match(label) else label


def write_tsv(path: Path, table: pd.DataFrame) -> None:
    with atomic(path) as partial, partial.open("wb") as sink:
        append_tsv(sink, table)


def append_tsv(sink: BinaryIO, table: pd.DataFrame) -> None:
    """Writes the header too, if `sink` is empty. pandas' writer would take four times as long."""
    if not sink.tell():
        _write_rows(sink, [_labels(pd.Series([name])) for name in table.columns])
    _write_rows(sink, [_numbers(own) if own.dtype.kind == "f" else _labels(own) for _, own in table.items()])


def _write_rows(sink: BinaryIO, columns: list[pa.Array]) -> None:
    # Arrow quotes either all text or none.
    special = any(pc.any(pc.match_substring_regex(own, '["\t\r\n]')).as_py() for own in columns)
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter="\t", quoting_style="needed" if special else "none"
    )
    pyarrow.csv.write_csv(pa.table(columns, [""] * len(columns)), sink, options)


def _labels(values: pd.Series) -> pa.Array:
    codes, distinct = pd.factorize(values)
    return pa.array([str(spreadsheet_text(label)) for label in distinct], pa.string()).take(
        pa.array(codes, mask=codes < 0)
    )


def _numbers(values: pd.Series) -> pa.Array:
    numbers = values.to_numpy(float, na_value=np.nan)
    extreme = (np.abs(numbers) < 1e-4) | (np.abs(numbers) >= 10**_DIGITS)
    plain = np.where(extreme, 1, numbers)
    scale = 10 ** (_DIGITS - 1 - np.floor(np.log10(np.abs(plain))))
    text = pa.array(np.round(plain * scale) / scale, from_pandas=True).cast(pa.string())
    return pc.replace_with_mask(
        text, extreme, pa.array([f"{own:.{_DIGITS}g}" for own in numbers[extreme]], pa.string())
    )
