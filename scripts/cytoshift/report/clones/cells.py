"""A pair's cells beside those that they are compared with."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytoshift.report.charts.axes import names_across
from cytoshift.report.charts.colours import PLAIN, colour
from cytoshift.report.charts.shapes import Axis, Chart, Panel, Points, jitter, segments
from cytoshift.report.tables.table import RowChart
from cytoshift.results.clones import Words

_DRAWN_EACH_WAY = 3
_COUNTS = Axis(
    "Count, at equal depth",
    {float(np.log1p(count)): f"{count:,}" for count in (0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10_000)},
)
_CAPTION = (
    "Each dot is a cell, with its count scaled to a cell of average depth. Where a side has many cells, a random "
    "sample of them is drawn."
)


class PairCells(NamedTuple):
    clone: str
    gene: str
    listed_as: str  # the gene in its table, which may name it by its ID
    of_alteration: bool
    lfc: float
    # On the axis's scale: the other cells, the clone's cells, the ends of the two ranges, and the two means.
    heights: list[np.ndarray]


def cells_by_pair(cells: pd.DataFrame, model: pd.DataFrame) -> list[PairCells]:
    """From tables like `CloneResult.hit_cells` and `hit_model`, in which each pair has its other cells first."""
    if model.empty:
        return []
    counts = np.log1p(cells["count"].to_numpy(float)).round(2)
    rows_of = cells.groupby(["pair", "of_alteration", "cells"], observed=True).indices
    found = []
    rows = list(model.itertuples())
    for sides in zip(rows[::2], rows[1::2], strict=True):
        heights = [counts[rows_of.get((side.pair, side.of_alteration, side.cells), [])] for side in sides]
        heights.append(np.log1p([[side.lower, side.upper, np.nan] for side in sides]).ravel())
        heights.append(np.log1p([side.mean for side in sides]))
        clone, _, gene = sides[0].pair.rpartition("\n")
        found.append(PairCells(clone, gene, sides[0].listed_as, sides[0].of_alteration, sides[0].lfc, heights))
    return found


def cells_chart(name: str, title: str, pairs: list[PairCells], noun: str) -> Chart:
    panels = [_panel(pair.heights, noun, f"{pair.gene}\n{_with_noun(pair.clone, noun)}") for pair in pairs]
    return Chart(name, title, _CAPTION, panels, columns=3)


def _with_noun(name: str, noun: str) -> str:
    """A target is named after a gene, and would pass for the one that is drawn."""
    return f"{name} targeted" if noun == "target" else name


def top_hits(hits: list[PairCells], words: Words) -> Iterator[Chart]:
    """Of the kind that leads the list."""
    hits = [hit for hit in hits if hit.of_alteration == hits[0].of_alteration]
    falls, rises = [hit for hit in hits if hit.lfc < 0], [hit for hit in hits if hit.lfc > 0]
    if strongest := falls[:_DRAWN_EACH_WAY] + rises[:_DRAWN_EACH_WAY]:
        noun = words.alteration if hits[0].of_alteration else words.clone
        yield cells_chart("top-hits", "The cells behind the strongest changes", strongest, noun)


def row_chart(hits: list[PairCells], noun: str) -> RowChart:
    most = max((len(side) for hit in hits for side in hit.heights[:2]), default=0)
    blank = _panel([np.zeros(most), np.zeros(most), np.zeros(6), np.zeros(2)], noun, "")
    return RowChart(
        Chart("cells", "", _CAPTION, [blank]),
        {(hit.clone, hit.listed_as): hit.heights for hit in hits},
        "This file holds the cells of the strongest significant pairs only. To see this pair's, run:",
        ["cytoshift", "show", "RESULTS_FOLDER"],
    )


def _panel(heights: list[np.ndarray], noun: str, title: str) -> Panel:
    others, own, ranges, means = heights
    beside = np.array([0.36, 1.36])
    marks = [
        Points(0.5 * jitter(len(others)), others, size=4.5, colour=PLAIN, key="Cell that it is compared with"),
        Points(1 + 0.5 * jitter(len(own)), own, size=5.5, colour=colour(0), key=f"Cell of the {noun}"),
        segments(beside, ranges[0::3], beside, ranges[1::3], key="Range expected of 95% of cells"),
        Points(beside, means, symbol="diamond", key="Mean"),
    ]
    return Panel(marks, names_across(["others", noun]), _COUNTS, title, 160)
