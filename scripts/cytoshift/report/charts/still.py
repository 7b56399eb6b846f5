"""Draws a chart with matplotlib: for figures/, for Python, for print, and for a browser without scripts."""

import io
import math
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from cytoshift.report.charts.axes import CHARACTER_WIDTH, shortened, slanted_depth, wrapped
from cytoshift.report.charts.shapes import Axis, Band, Boxes, Chart, Line, Mark, Panel, Points, Rule

# Lengths are in a screen's pixels, as in `shapes`. The width fills a printed page.
_WIDTH, _LINE, _GAP = 700, 14, 12
_INCH, _POINT = 96, 96 / 72
_MOST_SHAPES = 4000  # in a figure with more, the marks are drawn as an image, to keep the file small
_STYLE: Any = {
    "font.size": 8,
    "font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica"],
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "cytoshift",
}


class _Margins(NamedTuple):
    """Worked out from the labels' lengths, which is far faster than an automatic layout."""

    left: float
    top: float
    bottom: float
    slanted: bool  # whether the labels along the bottom are


def as_figure(chart: Chart) -> Figure:
    columns = min(chart.columns, len(chart.panels))
    width = _WIDTH / columns
    margins = _margins(chart, width)
    rows = [chart.panels[first : first + columns] for first in range(0, len(chart.panels), columns)]
    row_heights = [margins.top + max(panel.height for panel in row) + margins.bottom for row in rows]
    key = chart.key()
    labels = [_plain(shortened(mark.key, 60)) for mark in key]
    key_columns = max(int(_WIDTH / (40 + CHARACTER_WIDTH * max(map(len, labels), default=0))), 1)
    key_height = _GAP + (_LINE + 2) * math.ceil(len(key) / key_columns)
    height = key_height + sum(row_heights)

    crowded = sum(_shapes(mark) for panel in chart.panels for mark in panel.marks) > _MOST_SHAPES

    with mpl.rc_context(_STYLE):
        figure = Figure((_WIDTH / _INCH, height / _INCH))
        for number, panel in enumerate(chart.panels):
            row, column = divmod(number, columns)
            left, own_width = column * width + margins.left, width - margins.left - _GAP
            bottom = height - key_height - sum(row_heights[:row]) - margins.top - panel.height
            axes = figure.add_axes((left / _WIDTH, bottom / height, own_width / _WIDTH, panel.height / height))
            _draw_panel(axes, panel, margins, own_width)
            if crowded:
                axes.set_rasterization_zorder(1)
        if key:
            handles = [_key_handle(mark) for mark in key]
            figure.legend(handles, labels, loc="upper center", ncols=key_columns, frameon=False, borderaxespad=0.1)
    return figure


def as_svg(chart: Chart) -> str:
    text = io.StringIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        as_figure(chart).savefig(text, format="svg", dpi=150, metadata={"Date": None})
    return text.getvalue()


def _shapes(mark: Mark) -> int:
    if isinstance(mark, Boxes):
        return len(mark.edges()[0])
    return np.size(mark.x) if isinstance(mark, Points) else 1


def _plain(text: str) -> str:
    """Never read as mathematics."""
    return text.replace("$", r"\$")


def _longest_label(axis: Axis) -> float:
    if axis.ticks is None:
        return 4 * CHARACTER_WIDTH
    return CHARACTER_WIDTH * max(map(len, axis.ticks.values()), default=0)


def _margins(chart: Chart, width: float) -> _Margins:
    panels = chart.panels
    left = max(_longest_label(panel.y) + (_LINE if panel.y.title else 0) for panel in panels) + _GAP + 4
    room = width - left - _GAP
    slanted = max(slanted_depth(panel.x, room) for panel in panels)
    titles = _LINE * max(len(wrapped(panel.x.title, room)) for panel in panels)
    top = _LINE * max(len(wrapped(panel.title, room)) for panel in panels) + 8
    return _Margins(left, top, (slanted or _LINE) + titles + _GAP + 8, slanted > 0)


def _draw_panel(axes: Axes, panel: Panel, margins: _Margins, width: float) -> None:
    for order, mark in enumerate(panel.marks):
        _draw_mark(axes, mark).set_zorder(order / len(panel.marks))
    axes.autoscale_view()
    axes.set_title(_plain("\n".join(wrapped(panel.title, width))), pad=4)
    for name, axis in (("x", panel.x), ("y", panel.y)):
        drawn = getattr(axes, f"{name}axis")
        low, high = axis.limits or drawn.get_view_interval()
        if axis.from_zero:
            low, high = 0, 1.04 * high
        if axis.ticks is None:
            drawn.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        else:
            drawn.set_ticks(list(axis.ticks), [_plain(label) for label in axis.ticks.values()])
        axes.set(**{f"{name}lim": (low, high)})
    axes.tick_params(labelsize=_STYLE["font.size"], length=2.5, pad=2)
    if margins.slanted:
        for label in axes.get_xticklabels():
            label.set(rotation=45, ha="right", rotation_mode="anchor")
    axes.set_xlabel(_plain("\n".join(wrapped(panel.x.title, width))), va="bottom")
    axes.xaxis.set_label_coords(0.5, -(margins.bottom - _GAP) / panel.height)
    axes.set_ylabel(_plain(panel.y.title), va="top")
    axes.yaxis.set_label_coords(-(margins.left - 3) / width, 0.5)


def _draw_mark(axes: Axes, mark: Mark) -> Artist:
    match mark:
        case Points():
            x, y = np.asarray(mark.x, float), np.asarray(mark.y, float)
            return axes.add_line(Line2D(x, y, **_point_style(mark)))
        case Line():
            x, y = np.asarray(mark.x, float), np.asarray(mark.y, float)
            return axes.add_line(Line2D(x, y, color=mark.colour, linewidth=mark.width / _POINT, solid_capstyle="butt"))
        case Band():
            return axes.fill_between(mark.x, mark.lower, mark.upper, color=mark.colour, alpha=0.25, linewidth=0)
        case Boxes():
            left, right, bottom, top = mark.edges()
            x, y = np.column_stack([left, right, right, left]), np.column_stack([bottom, bottom, top, top])
            corners: Any = np.dstack([x, y])
            boxes = PolyCollection(corners, color=mark.colour, linewidth=0)
            return axes.add_collection(boxes)
        case Rule():
            draw = axes.axvline if mark.axis == "x" else axes.axhline
            return draw(mark.at, color=mark.colour, linestyle="--", linewidth=0.7)
    raise TypeError(mark)


def _point_style(points: Points) -> dict[str, Any]:
    return {
        "linestyle": "",
        "marker": "D" if points.symbol == "diamond" else "o",
        "markersize": points.size / _POINT * (0.8 if points.symbol == "diamond" else 1),
        "color": points.colour,
        "markerfacecolor": "white" if points.symbol == "ring" else points.colour,
        "markeredgewidth": 1 if points.symbol == "ring" else 0,
    }


def _key_handle(mark: Mark) -> Artist:
    match mark:
        case Points():
            return Line2D([], [], **_point_style(replace(mark, size=7)))
        case Line() | Rule():
            return Line2D([], [], color=mark.colour, linestyle="--" if isinstance(mark, Rule) else "-", linewidth=1.2)
    return Patch(color=mark.colour, alpha=0.25 if isinstance(mark, Band) else 1, linewidth=0)
