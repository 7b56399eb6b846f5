"""What all figures share: colours, safe labels, grids of panels and SVG output."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

WIDTH = 9.5
UP, DOWN, PLAIN, INK = "#D55E00", "#0072B2", "#9AA0A6", "#202124"
# Okabe and Ito's colours, then Paul Tol's: both sets stay distinct under the common kinds of colour blindness.
PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#332288", "#999933", "#882255",
    "#44AA99", "#DDCC77", "#117733",
)  # fmt: skip
MARKERS = "osD^vP"
STYLE: Any = {
    "font.size": 8.5,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica"],
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "cytoshift",
}


class Plot(NamedTuple):
    name: str
    figure: Figure
    caption: str


def label(text: object, width: int = 28, lines: int = 1) -> str:
    """Text for matplotlib: never read as mathematics, and cut in the middle, since names often differ at the end."""
    own = "".join(character if character.isprintable() else " " for character in str(text))
    if len(own) > width * lines:
        keep = width * lines - 1
        own = own[: keep - keep // 2] + "…" + own[-(keep // 2) :]
    wrapped = textwrap.wrap(own, width)
    if len(wrapped) > lines:
        wrapped = [own[start : start + width] for start in range(0, len(own), width)]
    return "\n".join(wrapped).replace("$", r"\$")


def colour(index: int) -> str:
    """The palette, and then lighter and darker rounds of it."""
    towards, share = [(1, 0), (1, 0.5), (0, 0.4), (1, 0.25), (0, 0.2), (1, 0.7)][index // len(PALETTE) % 6]
    red, green, blue = (part + share * (towards - part) for part in to_rgb(PALETTE[index % len(PALETTE)]))
    return to_hex((red, green, blue))


def call_colours(effect: Iterable[float], significant: Iterable[bool]) -> np.ndarray:
    return np.where(np.asarray(significant, bool), np.where(np.asarray(effect) > 0, UP, DOWN), PLAIN)


def panels(
    count: int, columns: int, height: float, below: float = 0.55, left: float = 0.7, top: float = 0.35
) -> tuple[Figure, list[Axes]]:
    """A grid with margins in inches, which is far faster than an automatic layout."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    total = top + rows * (height + below) + (rows - 1) * 0.4
    width, gap = WIDTH if columns > 1 else max(0.65 * WIDTH, left + 4), 0.65
    own = (width - left - 0.15 - (columns - 1) * gap) / columns
    figure = Figure((width, total))
    places = (divmod(index, columns) for index in range(count))
    boxes = (
        (
            (left + column * (own + gap)) / width,
            1 - (top + height + row * (height + below + 0.4)) / total,
            own / width,
            height / total,
        )
        for row, column in places
    )
    return figure, [figure.add_axes(box) for box in boxes]


def legend(figure: Figure, handles: list[Any], names: Iterable[object], title: str = "") -> None:
    """Along the top. Labels are passed in, as matplotlib would hide those that start with an underscore."""
    texts = [label(f"{title}: {name}" if title else name, 26) for name in names]
    figure.legend(handles, texts, loc="upper center", ncols=min(len(texts), 4), borderaxespad=0.1)


def legend_height(entries: int) -> float:
    return 0.2 * math.ceil(entries / 4)


def log_axis(axes: Axes, which: str) -> None:
    getattr(axes, f"set_{which}scale")("log")
    axis: Axis = getattr(axes, f"{which}axis")
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high / low > 300 else (1, 2, 5)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def name_ticks(axes: Axes, names: Iterable[object], room: float) -> None:
    """Along the x axis, which is `room` inches long: level where they fit, slanted where they do not."""
    texts = [label(name, 16) for name in names]
    if names_fit(texts, room):
        axes.set_xticks(range(len(texts)), texts)
    elif len(texts) * 0.11 < room:
        axes.set_xticks(range(len(texts)), texts, rotation=60, ha="right", rotation_mode="anchor", fontsize=7.5)
    else:
        axes.set_xticks([])


def names_fit(names: list[str], room: float) -> bool:
    return len(names) * (min(max(map(len, names)), 16) + 1) * 0.07 < room


def names_depth(names: Iterable[object], room: float) -> float:
    """The inches that `name_ticks` needs below the axis."""
    texts = [label(name, 16) for name in names]
    return 0.3 if names_fit(texts, room) else 0.25 + 0.062 * max(map(len, texts))


def as_svg(figure: Figure) -> str:
    text = io.StringIO()
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure.savefig(text, format="svg", dpi=150, metadata={"Date": None})
    return text.getvalue()
