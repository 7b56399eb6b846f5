"""Writes results so that a file is either whole or absent."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

# What a spreadsheet would run as a formula. A plain signed number is harmless, and so is a lone sign.
_FORMULA = r"(?s)[=@\t\r].*|[+-](?![\d.]+(?:[eE][+-]?\d+)?$)(?![+\-/]*$).*"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write to, which takes the real name once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for abandoned in path.parent.glob(f".{path.name}.*.partial"):
        abandoned.unlink(missing_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(
        path, json.dumps(value, indent=1, ensure_ascii=False, default=lambda array: array.tolist()) + "\n"
    )


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with atomic(path) as partial, partial.open("wb") as sink:
        np.savez(sink, **arrays)


def load_arrays(path: Path) -> dict[str, Any]:
    with np.load(path) as archive:
        return dict(archive)


def write_parquet(path: Path, table: "pd.DataFrame") -> None:
    with atomic(path) as partial:
        table.to_parquet(partial)


def tsv_text(table: "pd.DataFrame") -> str:
    """Labels that a spreadsheet would run get a leading apostrophe, which makes them text there."""

    def as_text(labels: "pd.Series") -> "pd.Series":
        distinct = labels.dropna().drop_duplicates().astype(object)
        risky = distinct[distinct.astype(str).astype(object).str.fullmatch(_FORMULA).astype(bool)]
        return (
            labels.astype(object).replace({label: f"'{label}" for label in risky}) if len(risky) else labels
        )

    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = as_text(table[name])
    header = as_text(table.columns.to_series()).tolist()
    return safe.to_csv(sep="\t", index=False, header=header, float_format="%.7g", lineterminator="\n")


def write_tsv(path: Path, table: "pd.DataFrame") -> None:
    write_text(path, tsv_text(table))
