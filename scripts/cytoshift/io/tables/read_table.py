"""Reads tables as people save them. Every value stays text until someone asks for a number."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from cytoshift import limits
from cytoshift.errors import UserError, examples
from cytoshift.io.files import open_bytes, reading
from cytoshift.io.tables.table import ROW_NAMES, TEXT, Table, folded, plain_text

_SEPARATORS = "\t;,| "
_PREVIEW_LINES = 200


class _Shape(NamedTuple):
    matches: int
    separator: str
    header_line: int
    header: list[str]


def read_table(path: Path, expected: Sequence[str]) -> Table:
    """`expected` holds headers that the table may have. They help to tell its header from a title."""
    with reading(path, "a table"):
        texts = _sheets(path) if path.suffix.lower() in (".xlsx", ".xlsm") else [read_text(path)]
        shapes = [(_shape(text, expected), text) for text in texts if text.strip(" \t\r\n,;")]
        if not shapes:
            raise UserError(f"{path}: the file is empty. Save the table with a header and its rows.")
        shapes.sort(key=lambda pair: -pair[0].matches)
        if len(shapes) > 1 and shapes[0][0].matches == shapes[1][0].matches:
            raise UserError(f"{path}: several sheets could be the table. Save the right one as a file of its own.")
        return _parse(path, *shapes[0])


def read_cell_table(path: Path, wanted: Sequence[str]) -> Table:
    if path.suffix.lower() != ".h5ad":
        return read_table(path, wanted)
    from cytoshift.io.matrices.h5ad import read_obs  # anndata is slow to import

    return read_obs(path)


def read_text(path: Path) -> str:
    with open_bytes(path) as stream:
        most = limits.LIMITS["megabytes of table"]
        size = path.stat().st_size // 10**6
        limits.enforce("megabytes of table", size, str(path), "Keep only the columns that are needed.")
        data = stream.read(most * 10**6 + 10**6)
    limits.enforce("megabytes of table", len(data) // 10**6, str(path), "Keep only the columns that are needed.")
    text = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
    if "\0" in text:
        raise UserError(f"{path}: this is not a text table. Save it as CSV or TSV in UTF-8, or as .xlsx.")
    return plain_text(text)


def _sheets(path: Path) -> list[str]:
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False)
    return [plain_text(sheet.to_csv(sep="\t", header=False, index=False)) for sheet in sheets.values()]


def _shape(text: str, expected: Sequence[str]) -> _Shape:
    """The separator that splits the rows evenly, and under it the row that looks most like a header."""
    wanted = {folded(name) for name in expected if name}
    lines = [line.rstrip("\n") for line in islice(io.StringIO(text[:4_000_000], newline=None), _PREVIEW_LINES)]
    csv.field_size_limit(2**30)
    candidates = []
    for preference, separator in enumerate(_SEPARATORS):
        split = (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines)
        rows = [(line, [cell.strip() for cell in row]) for line, row in enumerate(split)]
        rows = [(line, row) for line, row in rows if any(row)] or [(0, [""])]
        widths = Counter(len(row) for _, row in reversed(rows))
        width, agreeing = widths.most_common(1)[0]
        used = max((sum(map(bool, row)) for _, row in rows if len(row) == width), default=1)
        # R leaves the row names without a header, so a header may be one short.
        full = [(line, row) for line, row in rows[:50] if len(row) >= width - 1]
        line, header = max(
            full or rows,
            key=lambda pair: (
                len(wanted.intersection(map(folded, pair[1]))),
                sum(map(bool, pair[1])) >= max(used - 1, min(used, 2) - (pair[1][0] == "")),
                -pair[0],
            ),
        )
        matches = len(wanted.intersection(map(folded, header)))
        shape = _Shape(matches, separator, line, [ROW_NAMES] * (len(header) == width - 1) + header)
        even = width > 1 and agreeing > 0.5 * len(rows) - 1
        candidates.append(((even and separator != " ", matches, even, -preference), shape))
    return max(candidates)[1]


def _parse(path: Path, shape: _Shape, text: str) -> Table:
    ragged: list[pyarrow.csv.InvalidRow] = []

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip" if len(ragged) < 100_000 else "error"

    places = [str(place) for place in range(len(shape.header))]
    data = (text if text.endswith("\n") else text + "\n").encode()
    parsed = pyarrow.csv.read_csv(
        pa.py_buffer(data),
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=2**24, skip_rows=shape.header_line + 1, column_names=places
        ),
        pyarrow.csv.ParseOptions(
            delimiter=shape.separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=skip
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
    )
    first = shape.header_line + 2
    lines = pd.RangeIndex(first, first + len(parsed) + len(ragged)).difference([row.number for row in ragged])
    frame = pd.DataFrame(
        {place: pd.array(pc.utf8_trim_whitespace(column), TEXT) for place, column in enumerate(parsed.columns)}
    ).set_axis(lines)
    if ragged:
        frame = pd.concat([frame, _even_out(path, ragged, shape)]).sort_index()
    return _tidy(Table(frame, str(path), decimal_comma=shape.separator == ";"), shape.header)


def _even_out(path: Path, ragged: list[pyarrow.csv.InvalidRow], shape: _Shape) -> pd.DataFrame:
    """Rows may lack their last, empty cells, or have spare empty ones. Spare values are a mistake."""
    width = len(shape.header)
    rows = {}
    for row in ragged:
        split = next(csv.reader(io.StringIO(row.text), delimiter=shape.separator, skipinitialspace=True), [])
        cells = [cell.strip() for cell in split]
        if any(cells[width:]):
            raise UserError(
                f"{path}, line {row.number}: {len(cells)} values stand under {width} headers. "
                f"Put quotes around values that hold {shape.separator!r}."
            )
        rows[row.number] = (cells + [""] * width)[:width]
    return pd.DataFrame.from_dict(rows, orient="index", dtype=TEXT)


def _tidy(table: Table, header: list[str]) -> Table:
    """Drops empty rows and columns, and the repeats of the header that joining files leaves."""
    frame = table.frame
    first = frame[0]
    suspects = frame[((first == "") | (first == header[0])).to_numpy(bool)]
    spare = suspects.index[(suspects == "").all(axis=1) | (suspects == header).all(axis=1)]
    frame = frame.drop(index=spare) if len(spare) else frame
    if frame.empty:
        raise UserError(f"{table.source}: there are no rows under the header. Export the table again.")
    kept = [place for place, name in enumerate(header) if name or (frame[place] != "").any()]
    names = [header[place] or (ROW_NAMES if place == kept[0] else f"column {place + 1}") for place in kept]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"{table.source}: duplicate column {examples(repeated)} in the header. Keep one of each.")
    return Table(frame[kept].set_axis(names, axis=1), table.source, decimal_comma=table.decimal_comma)
