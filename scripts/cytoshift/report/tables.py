"""Tables for the page: what each cell shows, and the value that it sorts and downloads as."""

import math
from typing import Any, NamedTuple

import pandas as pd

from cytoshift.io.tables.tsv import spreadsheet_text

_MOST_ROWS = 2000


class TableView(NamedTuple):
    name: str
    caption: str
    headers: list[tuple[str, str, bool]]  # shown, downloaded, and whether the column holds numbers
    rows: list[tuple[bool, list[tuple[str, str | None]]]]  # significant, then each cell's text and any other value


def table_view(name: str, table: pd.DataFrame, caption: str, whole: str = "") -> TableView:
    """`whole` names the file that holds every row, for tables that may be cut short."""
    if len(table) > _MOST_ROWS:
        caption += f" These are the first {_MOST_ROWS:,} of {len(table):,} rows in {whole or 'the results folder'}."
        table = table.head(_MOST_ROWS)
    numeric = [dtype.kind in "iuf" for dtype in table.dtypes]
    headers = [
        (str(header), spreadsheet_text(str(header)), own) for header, own in zip(table.columns, numeric, strict=True)
    ]
    called = table["significant"] if "significant" in table else [False] * len(table)
    rows = [
        (own is True, [_cell(value) for value in row])
        for own, row in zip(list(called), table.astype(object).to_numpy().tolist(), strict=True)
    ]
    return TableView(name, caption, headers, rows)


def _cell(value: Any) -> tuple[str, str | None]:
    if isinstance(value, bool):
        return "yes" if value else "no", str(value)
    if pd.isna(value):
        return "", None
    if isinstance(value, float):
        if math.isinf(value):
            return str(value).replace("inf", "∞"), str(value)
        digits = (
            ".0f"
            if abs(value) >= 1000
            else ".3f"
            if 0.99 < value < 1.1
            else ".3g"
            if abs(value) >= 1e-3 or not value
            else ".1e"
        )
        return format(value, digits), f"{value:.7g}"
    safe = spreadsheet_text(str(value))
    return str(value), None if safe == str(value) else safe
