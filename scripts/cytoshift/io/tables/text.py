"""The text of a table file or of a workbook's sheets, within the limits on size."""

import csv
import datetime
import io
import re
import unicodedata
import zipfile
from pathlib import Path

from bs4.dammit import UnicodeDammit

from cytoshift import limits
from cytoshift.errors import UserError
from cytoshift.io.files import open_bytes

_CHUNK_BYTES = 10**6
_SPACES, _INVISIBLE = re.compile("[\u00a0\u2009\u202f]"), re.compile("[\u200b\u00ad\ufeff]")
_SMALLER = "Keep only the rows and columns that are needed."


def plain_text(text: str) -> str:
    """Labels that look the same must be the same: one kind of space, and one encoding of each accent."""
    return text if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", _SPACES.sub(" ", text)))


def read_text(path: Path) -> str:
    """With line feeds for line ends."""
    limits.enforce("megabytes of table", path.stat().st_size // 10**6, str(path), _SMALLER)
    enforce_lines(path, held_whole=True)
    with open_bytes(path) as stream:
        decoded = UnicodeDammit(stream.read() or b"\n", user_encodings=["utf-8", "windows-1252", "latin-1"])
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise UserError(f"{path}: this is not a text table. Save it as CSV or TSV in UTF-8, or as .xlsx.")
    return plain_text(text.replace("\r\n", "\n").replace("\r", "\n"))


def enforce_lines(path: Path, held_whole: bool = False) -> None:
    """Keeps nothing, so that a small file which unpacks to a huge one is refused before it fills the memory."""
    size = lines = unbroken = 0
    with open_bytes(path) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            size, lines = size + len(chunk), lines + (chunk.count(b"\n") or chunk.count(b"\r"))
            ends = [place for place in (chunk.find(b"\n"), chunk.find(b"\r")) if place >= 0]
            unbroken += min(ends, default=len(chunk))
            if held_whole:
                limits.enforce("megabytes of table", size // 10**6, str(path), _SMALLER)
            limits.enforce("lines of table", lines, str(path), _SMALLER)
            limits.enforce("megabytes in a line", unbroken // 10**6, str(path), "Is it a table?")
            if ends:
                unbroken = len(chunk) - 1 - max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))


def read_sheets(path: Path) -> list[str]:
    """Each sheet as tab-separated text."""
    import openpyxl  # slow to import

    as_text = "Save the table as CSV."
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
    limits.enforce("megabytes of unpacked workbook", unpacked // 10**6, str(path), as_text)
    texts, cells = [], 0
    with path.open("rb") as stream:
        for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # the size that a sheet claims is often far larger than its table
            rows, width, filled = [], 0, 0
            for row in sheet.iter_rows(values_only=True):
                rows.append(_without_empty_end(row))
                width, filled = max(width, len(rows[-1])), filled + bool(rows[-1])
                limits.enforce("cells of workbook", cells + width * filled, str(path), as_text)
            cells += width * filled
            text = io.StringIO()
            padded = (row + [""] * (width - len(row)) if row else row for row in rows)
            csv.writer(text, delimiter="\t", lineterminator="\n").writerows(padded)
            texts.append(plain_text(text.getvalue().replace("\r", "")))
    return texts


def _without_empty_end(row: tuple[object, ...]) -> list[str]:
    width = max((place + 1 for place, value in enumerate(row) if value is not None), default=0)
    return [_as_shown(value) for value in row[:width]]


def _as_shown(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value)
