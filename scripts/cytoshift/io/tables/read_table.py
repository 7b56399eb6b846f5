"""Reads tables as people save them. Every value stays text until someone asks for a number."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cytoshift import limits
from cytoshift.errors import UserError, examples
from cytoshift.io.files import is_anndata, reading
from cytoshift.io.tables.shape import Shape, find_shape, one_line
from cytoshift.io.tables.table import ROW_NAMES, TEXT, ColumnChoice, Table
from cytoshift.io.tables.text import read_sheets, read_text

_ANY_VALUE = re.compile(r"[^ \t\n,;]")
_MOST_RAGGED_ROWS = 100_000


class _Body(NamedTuple):
    """The text below the header."""

    data: memoryview
    lines: int
    ends_within_quotes: bool


def read_table(path: Path, expected: Sequence[str]) -> Table:
    """`expected` holds headers that the table may have. They help to tell its header from a title."""
    with reading(path, "a table"):
        shape, body = _header_and_body(path, expected)
        limits.enforce("columns of table", len(shape.header), str(path), "Keep only the columns that are needed.")
        columns, lines, uneven = _parse(path, shape, body)
        del body  # as large as the columns, which are copied once more
        for place, column in enumerate(columns):
            columns[place] = pd.array(pc.utf8_trim_whitespace(column), TEXT)
        frame = pd.DataFrame(dict(enumerate(columns)), lines.difference(uneven) if uneven else lines)
        if uneven:
            frame = pd.concat([frame, _even_out(path, uneven, shape)]).sort_index()
        return _tidy(Table(frame, str(path), decimal_comma=shape.separator == ";"), shape.header)


def read_cell_table(path: Path, wanted: Sequence[str], only: ColumnChoice = None) -> Table:
    """A text table, or the obs of an AnnData file. Of obs, just the columns in `only` are turned into text."""
    if not is_anndata(path):
        return read_table(path, wanted)
    from cytoshift.io.matrices.h5ad import read_obs  # anndata is slow to import

    return read_obs(path, only)


def _header_and_body(path: Path, expected: Sequence[str]) -> tuple[Shape, _Body]:
    texts = read_sheets(path) if path.suffix.lower() in (".xlsx", ".xlsm") else [read_text(path)]
    shapes = [(find_shape(text, expected), text) for text in texts if _ANY_VALUE.search(text)]
    if not shapes:
        raise UserError(f"{path}: the file is empty. Save the table with a header and its rows.")
    shapes.sort(key=lambda pair: -pair[0].matches)
    if len(shapes) > 1 and shapes[0][0].matches == shapes[1][0].matches:
        raise UserError(f"{path}: several sheets could be the table. Save the right one as a file of its own.")
    shape, text = shapes[0]
    data, start = (text if text.endswith("\n") else text + "\n").encode(), 0
    for _ in range(shape.header_end):
        start = data.index(b"\n", start) + 1
    if start == len(data):
        raise _no_rows(str(path))
    quotes_of_last_line = data.count(b'"', data.rfind(b"\n", 0, -1))
    return shape, _Body(memoryview(data)[start:], data.count(b"\n", start), quotes_of_last_line % 2 == 1)


def _no_rows(source: str) -> UserError:
    return UserError(f"{source}: there are no rows under the header. Export the table again.")


def _parse(path: Path, shape: Shape, body: _Body) -> tuple[list[pa.ChunkedArray], pd.Index, dict[int, str]]:
    """The columns of the even rows, the line on which each row starts, and the text of uneven rows by their lines."""
    ragged: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip" if len(ragged) < _MOST_RAGGED_ROWS else "error"

    places = [str(place) for place in range(len(shape.header))]
    try:
        parsed = pyarrow.csv.read_csv(
            pa.py_buffer(body.data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=2**24, column_names=places),
            pyarrow.csv.ParseOptions(
                delimiter=shape.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
        )
    except pa.ArrowInvalid:
        _first_lines(path, shape, body)  # names a stray quote, if that is the cause
        raise
    rows, columns = len(parsed) + len(ragged), parsed.columns
    lines = pd.RangeIndex(rows) + shape.header_end + 1
    if rows != body.lines or body.ends_within_quotes:
        lines = _first_lines(path, shape, body)
        columns = [pc.replace_substring_regex(column, r"\s*\n\s*", " ") for column in columns]
    return columns, lines, {lines[row.number - 1]: row.text for row in ragged}


def _first_lines(path: Path, shape: Shape, body: _Body) -> pd.Index:
    """The line on which each row starts, where quotes span lines. Refuses a quote that swallows other rows."""
    lines = str(body.data, "utf-8").split("\n")  # the last is empty, and only a quote that is never closed reaches it
    reader = csv.reader((line + "\n" for line in lines), delimiter=shape.separator)
    ends = np.array([reader.line_num for _ in reader])
    starts = np.r_[0, ends[:-1]]
    separators = max(len(shape.header) - 2, 1)  # of a row, which may lack its last, empty cell
    for start, end in zip(starts[ends > starts + 1], ends[ends > starts + 1], strict=True):
        like_rows = sum(line.count(shape.separator) >= separators for line in lines[start:end])
        if end == len(lines) or like_rows > 1:
            raise UserError(
                f'{path}, line {shape.header_end + start + 1}: a quotation mark (") opens here and is not closed '
                "on this line, so the rows below would be taken for its text. Remove it."
            )
    return pd.Index(starts[:-1] + shape.header_end + 1)


def _even_out(path: Path, uneven: dict[int, str], shape: Shape) -> pd.DataFrame:
    """Rows may lack their last, empty cells, or have spare empty ones. Spare values are a mistake."""
    width = len(shape.header)
    rows = {}
    for line, text in uneven.items():
        split = next(csv.reader(io.StringIO(text), delimiter=shape.separator, skipinitialspace=True), [])
        cells = [one_line(cell) for cell in split]
        if any(cells[width:]):
            raise UserError(
                f"{path}, line {line}: {len(cells)} values stand under {width} headers. "
                f"Put quotes around values that hold {shape.separator!r}."
            )
        rows[line] = (cells + [""] * width)[:width]
    return pd.DataFrame.from_dict(rows, orient="index", dtype=TEXT)


def _tidy(table: Table, header: list[str]) -> Table:
    """Drops empty rows and columns, and the repeats of the header that joining files leaves."""
    frame = table.frame
    first = frame[0]
    suspects = frame[((first == "") | (first == header[0])).to_numpy(bool)]
    if len(suspects):
        frame = frame.drop(index=suspects.index[(suspects == "").all(axis=1) | (suspects == header).all(axis=1)])
    if frame.empty:
        raise _no_rows(table.source)
    kept = [place for place, name in enumerate(header) if name or (frame[place] != "").any()]
    names = [header[place] or (ROW_NAMES if place == kept[0] else f"column {place + 1}") for place in kept]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"{table.source}: duplicate column {examples(repeated)} in the header. Keep one of each.")
    return Table(frame[kept].set_axis(names, axis=1), table.source, decimal_comma=table.decimal_comma)
