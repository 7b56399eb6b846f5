"""Axes of names, folds and logarithms, and labels that fit."""

import math
import textwrap
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from cytoshift.report.charts.shapes import Axis

ROW_HEIGHT = 17  # pixels for each name down an axis
CHARACTER_WIDTH = 6.6  # pixels, on average
_LONGEST_NAME = 26
_MOST_TICKS = 6


def shortened(text: object, length: int = _LONGEST_NAME) -> str:
    """Cut in the middle, since names often differ at the end."""
    own = "".join(character if character.isprintable() else " " for character in str(text))
    if len(own) <= length:
        return own
    end = (length - 1) // 2
    return own[: length - 1 - end] + "…" + own[-end:]


def wrapped(text: str, pixels: float) -> list[str]:
    """As at most three lines of this width, for each line of the text."""
    width = int(pixels / CHARACTER_WIDTH)
    return [line for own in text.splitlines() for line in textwrap.wrap(shortened(own, 3 * width), width)]


def names_across(names: Iterable[object], title: str = "") -> Axis:
    """The names are at 0, 1, 2 and so on, from the left."""
    ticks = {float(place): shortened(name, 18) for place, name in enumerate(names)}
    return Axis(title, ticks, (-0.6, len(ticks) - 0.4))


def names_down(names: Iterable[object], title: str = "") -> Axis:
    """The names are at 0, 1, 2 and so on, from the top."""
    ticks = {float(place): shortened(name) for place, name in enumerate(names)}
    return Axis(title, ticks, (len(ticks) - 0.4, -0.6))


def slanted_depth(axis: Axis, room: float) -> float:
    """The pixels that labels along the bottom take if they have to slant; 0 if they fit side by side in `room`."""
    widths = CHARACTER_WIDTH * np.array([len(label) for label in (axis.ticks or {}).values()])
    if len(widths) < 2 or (widths[1:] + widths[:-1]).max() / 2 * len(widths) <= room:
        return 0
    return 0.75 * widths.max() + 6


def rows_height(rows: int) -> float:
    return ROW_HEIGHT * (rows + 1)


def fold_axis(log2_values: ArrayLike, title: str = "Fold change") -> Axis:
    """For positions that are log2 fold changes. It reads 1/4, 1/2, same, 2x, 4x."""
    low, high = _span(log2_values, -1, 1)
    step = math.ceil((high - low) / _MOST_TICKS)
    ticks = {}
    for power in range(math.ceil(low / step) * step, math.floor(high) + 1, step):
        fold = f"{2 ** abs(power):,}" if abs(power) < 14 else f"2^{abs(power)}"
        ticks[float(power)] = f"{fold}x" if power > 0 else f"1/{fold}"
    ticks[0.0] = "same"
    margin = 0.04 * (high - low)
    return Axis(title, ticks, (low - margin, high + margin))


def count_axis(most: int, title: str) -> Axis:
    """From zero, with no fractions."""
    ticks = {float(count): str(count) for count in range(most + 1)} if most < _MOST_TICKS else None
    return Axis(title, ticks, from_zero=True)


def log_axis(log10_values: ArrayLike, title: str) -> Axis:
    """For positions that are log10 of the values."""
    low, high = _span(log10_values)
    powers = range(math.floor(low), math.ceil(high) + 1)
    multiples = (1, 2, 5) if high - low < 2 else (1,)
    step = max(math.ceil((high - low) / _MOST_TICKS), 1)
    values = [multiple * 10.0**power for power in powers[::step] for multiple in multiples]
    return Axis(title, {math.log10(value): f"{value:,g}" for value in values})


def evidence_axis(minus_log10_p: ArrayLike, title: str = "p-value") -> Axis:
    """For positions that are -log10 p, so that stronger evidence is further from the origin."""
    high = math.ceil(_span(minus_log10_p, 1)[1])
    powers = range(0, high + 1, math.ceil(high / (_MOST_TICKS - 1)))
    ticks = {float(power): f"{10.0**-power:g}" if power < 4 else f"1e-{power}" for power in powers}
    return Axis(title, ticks, from_zero=True)


def _span(values: ArrayLike, *included: float) -> tuple[float, float]:
    own = np.append(np.asarray(values, float), included)
    own = own[np.isfinite(own)]
    return (own.min(), own.max()) if len(own) else (0, 1)
