"""Packs a table for the browser: each column's distinct values in order, and for each row a code that points at one.

So the browser searches a few thousand labels instead of every row, sorts by the codes, and formats nothing.
"""

from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted

from cytoshift.io.tables.tsv import spreadsheet_text
from cytoshift.report.charts.live import as_plotly, numbers
from cytoshift.report.embedding import packed
from cytoshift.report.tables.table import RowChart, Table

_FOLD_STEP = 0.02  # log2


def pack_table(table: Table) -> dict[str, Any]:
    leading = table.leading()
    return {
        "rows": len(table.rows),
        "columns": [_column(table, name, name in leading) for name in dict.fromkeys([*leading, *table.rows])],
        "names": [name for name in table.names if name in table.rows],
        "estimate": next((name for name in table.folds if name in table.rows), None),
        "sortedBy": table.sorted_by,
        "lacks": table.lacks,
        "remarks": dict(table.remarks),
        "rowChart": _row_chart(table.row_chart) if table.row_chart else None,
    }


def _column(table: Table, name: str, shown: bool) -> dict[str, Any]:
    column = table.rows[name]
    if table.is_rounded and column.dtype.kind == "f":
        column = _rounded(column.to_numpy(float, na_value=np.nan), name in table.folds, table.strongest)
    numeric = column.dtype.kind in "iuf"
    codes, values = _codes(column, numeric)
    heading, help_text = table.column(name)
    wording = table.wording(name)
    downloaded = [f"{value:.7g}" if isinstance(value, float) else str(spreadsheet_text(value)) for value in values]
    return {
        "name": name,
        "header": spreadsheet_text(name),
        "heading": heading,
        "help": help_text,
        "shown": shown,
        "kind": "number" if numeric else "flag" if column.dtype.kind == "b" else "label",
        # Missing values have the last code.
        "texts": [*map(wording, values), ""],
        "values": [*downloaded, ""],
        "codes": _byte_planes(np.where(codes < 0, len(values), codes), len(values)),
    }


def _rounded(values: np.ndarray, is_fold: bool, exact: np.ndarray) -> pd.Series:
    """Folds to about 1%, and other numbers to two figures, but for the `exact` places."""
    if is_fold:
        short = (np.round(values / _FOLD_STEP) * _FOLD_STEP).round(2)
    else:
        ordinary = np.isfinite(values) & (np.abs(values) > 1e-300)
        scale = 10 ** (1 - np.floor(np.log10(np.abs(np.where(ordinary, values, 1)))))
        short = np.round(values * scale) / scale
    short[exact] = values[exact]
    return pd.Series(short)


def _codes(column: pd.Series, numeric: bool) -> tuple[np.ndarray, list[Any]]:
    if numeric:
        codes, distinct = pd.factorize(column, sort=True)
        return codes, distinct.tolist()
    codes, distinct = pd.factorize(column)
    labels = distinct.tolist()
    order = natsorted(range(len(labels)), key=lambda code: str(labels[code]).lower())
    ranks = np.append(np.argsort(order), -1)
    return ranks[codes], [labels[code] for code in order]


def _byte_planes(codes: np.ndarray, largest: int) -> list[str]:
    """The codes' lowest bytes, then their next: apart, they compress far better."""
    return [packed((codes >> shift).astype(np.uint8).tobytes()) for shift in range(0, largest.bit_length() or 1, 8)]


def _row_chart(own: RowChart) -> dict[str, Any]:
    return {
        "panel": as_plotly(own.chart.panels[0]),
        "heights": [[list(names), [numbers(y) for y in heights]] for names, heights in own.heights.items()],
        "otherwise": own.otherwise,
        "command": list(own.command),
    }
