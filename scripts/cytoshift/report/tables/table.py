"""A table of the report, and how its values read."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cytoshift.report.charts.shapes import Chart
from cytoshift.report.findings.words import change_in_words, interval_in_words, percent, status_in_words
from cytoshift.results.tables import Column

_ROWS_IN_FULL = 40
_FIRST_ROWS = 12
_STRONGEST_ROWS = 2000
_MOST_UNROUNDED_ROWS = 12_000
_FOLDS_HELP = "Shown in folds. A download gives log2 values, where 1 is a doubling."


class RowChart(NamedTuple):
    """A chart of one panel that opens with a row. Rows differ only in the heights of its marks."""

    chart: Chart
    heights: Mapping[tuple[str, ...], Sequence[np.ndarray]]  # by the row's names: `y`, for each mark
    otherwise: str  # said of a row with no chart
    command: Sequence[str]  # draws any row, when its names are added


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    rows: pd.DataFrame  # the most important first
    declared: Mapping[str, Column]  # as in `results`. A column that is not, such as a user's, keeps its name
    names: Sequence[str] = ()  # the columns that tell which row this is. They lead, and the first stays in view
    shown: Sequence[str] | None = None  # the other columns to show at first and to print; by default, all
    folds: Sequence[str] = ()  # log2 columns, to show in folds. The estimate comes first, then the ends of its interval
    shares: Sequence[str] = ()  # columns to show as percentages
    sorted_by: str = ""  # the column to sort by, if the rows are in some other order so that they pack well
    lacks: str = ""  # if these are not all the rows: which are missing, and where to find them
    remarks: Mapping[str, str] = field(default_factory=dict)  # what to tell a reader who searches for this name
    row_chart: RowChart | None = None

    def leading(self) -> list[str]:
        """The columns that are shown at first."""
        wanted = [*self.names, *(self.rows if self.shown is None else self.shown)]
        return [name for name in dict.fromkeys(wanted) if name in self.rows]

    def column(self, name: str) -> Column:
        heading, help_text = self.declared.get(name, Column(name, ""))
        if name in self.folds:
            heading = heading.replace("log2 fold change", "change").replace("log2 ", "").removesuffix(" (log2)")
            return Column(heading[:1].upper() + heading[1:], f"{help_text} {_FOLDS_HELP}".replace("`", ""))
        return Column(heading, help_text.replace("`", ""))

    def wording(self, name: str) -> Callable[[Any], str]:
        """How a value of this column reads, if it is not missing."""
        if name in self.folds:
            return change_in_words
        if name == "rhat":
            return "{:.3f}".format
        if name == "status":
            return status_in_words
        return percent if name in self.shares else _in_words

    def significant(self) -> np.ndarray:
        if "significant" not in self.rows:
            return np.zeros(len(self.rows), bool)
        return self.rows["significant"].to_numpy(bool, na_value=False)

    @property
    def is_rounded(self) -> bool:
        """Whether the page holds all but the strongest rows with few digits, which is what makes them small."""
        return len(self.rows) > _MOST_UNROUNDED_ROWS

    @cached_property
    def strongest(self) -> np.ndarray:
        """The places of the most important rows, in order."""
        if self.sorted_by:
            return self.rows[self.sorted_by].reset_index(drop=True).nsmallest(_STRONGEST_ROWS).index.to_numpy()
        return np.arange(min(len(self.rows), _STRONGEST_ROWS))

    def plain(self) -> tuple[list[str], list[tuple[bool, tuple[str, ...]]]]:
        """For print, and a browser without scripts: the headings, and the first rows and the significant ones."""
        significant = self.significant()
        first = _ROWS_IN_FULL if len(self.rows) <= _ROWS_IN_FULL else _FIRST_ROWS
        kept = self.strongest[significant[self.strongest] | (np.arange(len(self.strongest)) < first)]
        rows, columns = self.rows.iloc[kept], {}
        for name in self.leading():
            wording = self.wording(name)
            columns[name] = ["" if pd.isna(value) else wording(value) for value in rows[name].tolist()]
        headings = {name: self.column(name).heading for name in columns}
        # A page has no room for an interval in two columns.
        if len(ends := [name for name in self.folds[1:] if name in columns]) == 2:
            lower, upper = ends
            columns[lower] = list(map(interval_in_words, rows[lower].astype(float), rows[upper].astype(float)))
            headings[lower] = "95% interval"
            del columns[upper], headings[upper]
        texts = zip(*columns.values(), strict=True)
        return list(headings.values()), list(zip(significant[kept].tolist(), texts, strict=True))


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return str(value)
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.3g}" if abs(value) >= 0.001 or value == 0 else f"{value:.1e}"
