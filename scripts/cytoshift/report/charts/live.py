"""Puts a panel in the form that Plotly draws in the browser."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cytoshift.report.charts.axes import slanted_depth, wrapped
from cytoshift.report.charts.shapes import Axis, Band, Boxes, Line, Mark, Panel, Points, Rule

Json = dict[str, Any]

_SYMBOLS = {"dot": "circle", "ring": "circle", "diamond": "diamond"}
_NARROWEST = 260  # pixels across a plotting area, on a phone
_MARGINS = 56


def as_plotly(panel: Panel) -> Json:
    return {
        "data": [_trace(mark) for mark in panel.marks if not isinstance(mark, Rule)],
        "layout": {
            "xaxis": _axis(panel.x) | {"tickangle": -45 if slanted_depth(panel.x, _NARROWEST) else "auto"},
            "yaxis": _axis(panel.y),
            "shapes": [_rule(mark) for mark in panel.marks if isinstance(mark, Rule)],
        },
    }


def live_height(panel: Panel) -> int:
    """In pixels, so that the page can keep the room before the panel is drawn. Text is larger than in print."""
    return round(1.1 * (panel.height + slanted_depth(panel.x, _NARROWEST)) + _MARGINS)


def numbers(values: ArrayLike) -> list[float | None]:
    """Short in JSON, which has no NaN."""
    own = np.asarray(values, float)
    return np.where(np.isfinite(own), own.round(4).astype(object), None).tolist()  # type: ignore[call-overload]


def _text(label: object) -> str:
    """Plotly reads tags in all text."""
    return escape(str(label), quote=False)


def _axis(axis: Axis) -> Json:
    drawn: Json = {"title": {"text": "<br>".join(map(_text, wrapped(axis.title, _NARROWEST)))}}
    if axis.ticks is not None:
        drawn |= {"tickvals": list(axis.ticks), "ticktext": [_text(label) for label in axis.ticks.values()]}
    if axis.limits:
        drawn["range"] = numbers(axis.limits)
    if axis.from_zero:
        drawn["rangemode"] = "tozero"
    return drawn


def _trace(mark: Mark) -> Json:
    match mark:
        case Points():
            marker = {"color": mark.colour, "size": mark.size, "symbol": _SYMBOLS[mark.symbol]}
            if mark.symbol == "ring":
                marker |= {"color": "white", "line": {"color": mark.colour, "width": 1.5}}
            return {"mode": "markers", "x": numbers(mark.x), "y": numbers(mark.y), "marker": marker} | _pointing(mark)
        case Line():
            line = {"color": mark.colour, "width": mark.width}
            return {"mode": "lines", "x": numbers(mark.x), "y": numbers(mark.y), "line": line, "hoverinfo": "skip"}
        case Band():
            x, y = numbers(mark.x) + numbers(mark.x)[::-1], numbers(mark.lower) + numbers(mark.upper)[::-1]
            fill = {"fill": "toself", "fillcolor": mark.colour, "opacity": 0.25}
            return {"mode": "none", "x": x, "y": y, "hoverinfo": "skip"} | fill
        case Boxes():
            left, right, bottom, top = mark.edges()
            across = {"x": numbers((left + right) / 2), "width": numbers(right - left)}
            upward = {"base": numbers(bottom), "y": numbers(top - bottom)}
            marker = {"color": mark.colour, "line": {"width": 0}}
            return {"type": "bar", "marker": marker} | across | upward | _pointing(mark)
    raise TypeError(mark)


def _pointing(mark: Points | Boxes) -> Json:
    if mark.tips is None:
        return {"hoverinfo": "skip"}
    pointing: Json = {"hoverinfo": "text", "hovertext": _tips(mark.tips)}
    if mark.opens:
        pointing |= {
            "meta": {"table": mark.opens.table},
            "customdata": mark.opens.names.astype(str).to_numpy().tolist(),
        }
    return pointing


def _tips(tips: pd.DataFrame) -> list[str]:
    lines = [
        [_text(f"{heading}: {value}\n") if value != "" else "" for value in values.tolist()]
        for heading, values in tips.items()
    ]
    return ["".join(row).rstrip().replace("\n", "<br>") for row in zip(*lines, strict=True)]


def _rule(rule: Rule) -> Json:
    other = "y" if rule.axis == "x" else "x"
    ends = {f"{rule.axis}0": rule.at, f"{rule.axis}1": rule.at, f"{other}0": 0, f"{other}1": 1, f"{other}ref": "paper"}
    return {"type": "line", "layer": "below", "line": {"color": rule.colour, "width": 1, "dash": "4px,3px"}} | ends
