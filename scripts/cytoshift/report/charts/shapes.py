"""What a figure is made of. Every position is a number: `axes` puts names, folds and logarithms on an axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cytoshift.report.charts.colours import INK


@dataclass(frozen=True)
class Axis:
    title: str = ""
    ticks: Mapping[float, str] | None = None  # the label at each position; by default, round numbers
    limits: tuple[float, float] | None = None  # by default, those of the marks
    from_zero: bool = False


@dataclass(frozen=True, kw_only=True)
class Mark:
    colour: str = INK
    key: str = ""  # what the mark stands for, in the figure's key


@dataclass(frozen=True)
class Points(Mark):
    x: ArrayLike
    y: ArrayLike
    tips: pd.DataFrame | None = None  # shown on pointing: a row of text for each point, under plain headings
    size: float = 7  # across, in pixels
    symbol: Literal["dot", "ring", "diamond"] = "dot"
    opens: "Opens | None" = None


@dataclass(frozen=True)
class Opens:
    """A click on a point shows its row of a table of the same section."""

    table: str
    names: pd.DataFrame  # for each point, the table's `names` columns


@dataclass(frozen=True)
class Line(Mark):
    """It breaks where a position is NaN."""

    x: ArrayLike
    y: ArrayLike
    width: float = 1.5  # in pixels


@dataclass(frozen=True)
class Band(Mark):
    x: ArrayLike
    lower: ArrayLike
    upper: ArrayLike


@dataclass(frozen=True)
class Boxes(Mark):
    """Rectangles: the bars of a chart, or the tiles of a heat map. An edge may be one number for all."""

    left: ArrayLike
    right: ArrayLike
    bottom: ArrayLike
    top: ArrayLike
    tips: pd.DataFrame | None = None
    opens: Opens | None = None

    def edges(self) -> Sequence[np.ndarray]:
        return np.broadcast_arrays(*(np.asarray(own, float) for own in (self.left, self.right, self.bottom, self.top)))


@dataclass(frozen=True)
class Rule(Mark):
    """A dashed line right across the panel, where one axis has this value."""

    axis: Literal["x", "y"]
    at: float


@dataclass(frozen=True)
class Panel:
    """It carries all its own labels, since a narrow screen shows panels one under another."""

    marks: Sequence[Mark]
    x: Axis = field(default_factory=Axis)
    y: Axis = field(default_factory=Axis)
    title: str = ""
    height: float = 170  # of the plotting area, in pixels


@dataclass(frozen=True)
class Chart:
    name: str  # of its file in figures/, and in `cytoshift.figures`, after the section's key
    title: str
    caption: str
    panels: Sequence[Panel]
    columns: int = 1  # the most panels side by side

    def key(self) -> list[Mark]:
        """One mark for each entry of the key."""
        entries: dict[str, Mark] = {}
        for panel in self.panels:
            for mark in panel.marks:
                if mark.key and not (isinstance(mark, Points) and np.size(mark.x) == 0):
                    entries.setdefault(mark.key, mark)
        return list(entries.values())


def segments(
    x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike, colour: str = INK, key: str = "", width: float = 1.5
) -> Line:
    """Separate strokes, such as intervals, each from (x0, y0) to (x1, y1)."""
    x0, y0, x1, y1, gap = np.broadcast_arrays(*(np.asarray(own, float) for own in (x0, y0, x1, y1, np.nan)))
    x, y = np.column_stack([x0, x1, gap]).ravel(), np.column_stack([y0, y1, gap]).ravel()
    return Line(x, y, width, colour=colour, key=key)


def histogram(values: ArrayLike, edges: np.ndarray, colour: str, key: str = "") -> Boxes:
    counts = np.histogram(values, edges)[0]
    tips = pd.DataFrame({"From": edges[:-1], "To": edges[1:]}).map("{:.3g}".format).assign(Number=counts)
    return Boxes(edges[:-1], edges[1:], 0, counts, tips, colour=colour, key=key)


def jitter(count: int) -> np.ndarray:
    """Offsets between -0.5 and 0.5 that start at 0 and spread evenly, with no random numbers."""
    return (np.arange(count) * 0.618 + 0.5) % 1 - 0.5
