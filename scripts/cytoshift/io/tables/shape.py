"""Finds a table's separator and its header, below any title."""

import csv
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from cytoshift.io.tables.table import ROW_NAMES, folded

_SEPARATORS = "\t;,| "
_PREVIEW_LINES, _PREVIEW_CHARACTERS = 200, 4_000_000
_HEADER_WITHIN_ROWS = 50

csv.field_size_limit(2**31 - 1)


class Shape(NamedTuple):
    matches: int  # how many of the expected headers it has
    separator: str
    header_end: int  # the header's last line, counted from one
    header: list[str]


class _Row(NamedTuple):
    last_line: int
    cells: list[str]
    well_quoted: bool


def find_shape(text: str, expected: Sequence[str]) -> Shape:
    """The separator that splits the rows evenly, and under it the row that looks most like a header."""
    wanted = {folded(name) for name in expected if name}
    cut = text.find("\n", _PREVIEW_CHARACTERS)
    lines = text[: cut if cut > 0 else None].split("\n", _PREVIEW_LINES)[:_PREVIEW_LINES]
    candidates = []
    for preference, separator in enumerate(_SEPARATORS):
        rows = _split(lines, separator)
        width, agreeing = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0]
        header = _header(rows, width, wanted)
        matches = _matches(header, wanted)
        # R leaves the row names without a header, so a header may be one short.
        names = [ROW_NAMES, *header.cells] if len(header.cells) == width - 1 else header.cells
        even = width > 1 and agreeing > 0.5 * len(rows) - 1
        # Spaces also stand within labels, and commas within the quoted numbers of a table that spaces separate.
        likely = separator != " " and (matches > 0 or sum(row.well_quoted for row in rows) > len(rows) / 2)
        rank = (even and likely, matches, even and header.well_quoted, even, -preference)
        candidates.append((rank, Shape(matches, separator, header.last_line, names)))
    return max(candidates)[1]


def one_line(cell: str) -> str:
    return " ".join(cell.split()) if "\n" in cell else cell.strip()


def _split(lines: list[str], separator: str) -> list[_Row]:
    """The rows that are not empty. A quote may span lines only if it is properly closed."""
    rows, done = [], 0
    while done < len(lines):
        rest = (line + "\n" for line in lines[done:])
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells, well_quoted = next(reader), True
            done += reader.line_num
        except csv.Error:
            cells, well_quoted = next(csv.reader([lines[done]], delimiter=separator, skipinitialspace=True)), False
            done += 1
        cells = [one_line(cell) for cell in cells]
        if any(cells):
            rows.append(_Row(done, cells, well_quoted))
    return rows or [_Row(1, [""], True)]


def _matches(row: _Row, wanted: set[str]) -> int:
    return len(wanted.intersection(map(folded, row.cells)))


def _header(rows: list[_Row], width: int, wanted: set[str]) -> _Row:
    """The row with the most expected names; among equals, the first that is as full as a row of values."""
    used = max(sum(map(bool, row.cells)) for row in rows if len(row.cells) == width)

    def is_full(row: _Row) -> bool:
        fewest = min(used, 2) - 1 if row.cells[0] == ROW_NAMES else min(used, 2)
        return sum(map(bool, row.cells)) >= max(used - 1, fewest)

    wide_enough = [row for row in rows[:_HEADER_WITHIN_ROWS] if len(row.cells) >= width - 1]
    return max(wide_enough or rows, key=lambda row: (_matches(row, wanted), is_full(row), -row.last_line))
