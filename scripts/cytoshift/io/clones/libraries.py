"""Which sequencing library each cell comes from: by its file, its barcode, and a column that says so."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from cytoshift.io.tables.labels import sorted_labels
from cytoshift.io.tables.table import TEXT

LIBRARY = "library"
LIBRARY_HEADERS = (LIBRARY, "batch", "orig.ident")
_CELLS_PER_LIBRARY = 25
_TRIED_CELLS = 40_000
_FLEX = r"[ACGT]{16}([ACGT]{8}(?:[^ACGT]|$))"  # the last eight bases are the probe set's, which is one sample's
_MOST_PROBE_SETS = 128  # 16, each in eight spellings
# The part of a cell's name that differs from cell to cell. What is left names the library.
_CELL_PARTS = (
    r"[ACGT]{12,}",  # 10x: day1_AAAC...-2
    r"[ACGT]{8,}",  # bases from several rounds of barcoding
    r"\d+_\d+_\d+",  # Parse's wells: 01_02_03__s1
    r"[-_.:]\d+$",  # BD's cell index: cart1_1037
    r"^[A-Za-z]*\d+[-_.:]",  # the same, or any cell's number: 1037_1, cell7-2
)


class Cells(Protocol):
    """What tables are matched to: a `Matrix`, or `ListedCells`."""

    @property
    def barcodes(self) -> pd.Index: ...
    @property
    def library(self) -> np.ndarray: ...  # each cell's index into `names`
    @property
    def names(self) -> list[str]: ...
    @property
    def source(self) -> str: ...


@dataclass(frozen=True)
class ListedCells:
    barcodes: pd.Index
    library: np.ndarray
    names: list[str]
    source: str


@dataclass(frozen=True)
class Libraries:
    of_cell: np.ndarray
    names: list[str]
    known_by: list[str]  # for the user: the files, the barcodes, or a column

    def split(self, labels: pd.Series, known_by: str) -> "Libraries":
        """Divided further by a label that each cell has."""
        distinct = sorted_labels(labels)
        own = pd.Index(distinct, dtype=labels.dtype).get_indexer(labels)
        pairs, of_cell = np.unique(self.of_cell * len(distinct) + own, return_inverse=True)
        if len(pairs) == len(self.names):
            return self
        parts = [(self.names[pair // len(distinct)], distinct[pair % len(distinct)] or "unnamed") for pair in pairs]
        names = [finer if len(pairs) == len(distinct) else f"{coarser}_{finer}" for coarser, finer in parts]
        return Libraries(of_cell, names, [*self.known_by, known_by])


def could_be_libraries(labels: pd.Series) -> bool:
    return labels.nunique() * _CELLS_PER_LIBRARY <= len(labels)


def find_libraries(cells: Cells) -> Libraries:
    """By file and, as in a merged matrix, by what stands around each cell's own barcode."""
    by_file = Libraries(cells.library, cells.names, ["their files"] if len(cells.names) > 1 else [])
    marks = _library_marks(cells.barcodes)
    if marks is None:
        return by_file  # the names are no barcodes, or are numbered cell by cell
    return by_file.split(marks.str.strip("-_.:"), "their barcodes")


def _library_marks(barcodes: pd.Index) -> pd.Series | None:
    """Each way to tell them is first tried on some of the cells, as most ways fit none."""
    step = len(barcodes) // _TRIED_CELLS + 1
    some = pd.Series(barcodes[::step], dtype=TEXT)
    few = pd.Series(barcodes[:: max(step, _CELLS_PER_LIBRARY // 2)], dtype=TEXT)  # two or more of each library
    ways = [(pattern, "") for pattern in _CELL_PARTS]
    if some.str.contains("[ACGT]{24}").all():
        probe_sets = some.str.replace(_FLEX, r"\1", regex=True).str.replace("[^ACGT]", "", regex=True)
        if probe_sets.nunique() <= _MOST_PROBE_SETS:
            ways.insert(0, (_FLEX, r"\1"))
    for pattern, kept in ways:
        if few.str.replace(pattern, kept, regex=True).nunique() <= len(few) / 2:
            marks = pd.Series(barcodes, dtype=TEXT).str.replace(pattern, kept, regex=True)
            if could_be_libraries(marks):
                return marks
    return None
