"""Saves tables and facts in one file, with their types intact."""

import io
import json
import zipfile
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

from cytoshift.io.output import atomic, json_text

_VALUES = "values.json"


class Bundle:
    """A dataclass of DataFrames and plain values. Fields that are left out of comparisons are not saved."""

    def save(self, path: Path) -> None:
        names = [own.name for own in fields(self) if own.compare]  # type: ignore[arg-type]
        save_parts(path, {name: getattr(self, name) for name in names})

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_parts(path))


def save_parts(path: Path, parts: dict[str, Any]) -> None:
    tables = {name: part for name, part in parts.items() if hasattr(part, "to_parquet")}
    values = {name: part for name, part in parts.items() if name not in tables}
    # A ZipInfo has a fixed date, so the same results give the same bytes.
    with atomic(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_VALUES), json_text(values))
        for name, table in tables.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.parquet"), table.to_parquet())


def load_parts(path: Path) -> dict[str, Any]:
    import pandas as pd

    parts = load_values(path)
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member != _VALUES:
                parts[member.removesuffix(".parquet")] = pd.read_parquet(io.BytesIO(archive.read(member)))
    return parts


def load_values(path: Path) -> dict[str, Any]:
    """Just the plain values, which need no pandas."""
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(_VALUES))
