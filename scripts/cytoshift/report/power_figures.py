"""Power curves."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from cytoshift.report import drawing
from cytoshift.report.drawing import INK, Plot, colour, label, panels
from cytoshift.results.power import PowerResult

_CAPTION = " Bands are 95% Monte Carlo intervals, and the dashed line is 80% power."


def _curves(axes: Axes, table: pd.DataFrame, x: str, lines: str) -> list[Line2D]:
    handles = []
    for number, (_, own) in enumerate(table.groupby(lines)):
        axes.fill_between(own[x], own["lower"], own["upper"], color=colour(number), alpha=0.18, linewidth=0)
        marker = drawing.MARKERS[number % len(drawing.MARKERS)]
        handles += axes.plot(own[x], own["power"], marker=marker, color=colour(number), markersize=3, linewidth=1.2)
    axes.axhline(0.8, color=INK, linestyle="--", linewidth=0.7)
    axes.set(ylim=(0, 1.02))
    return handles


def power_curves(power: PowerResult) -> Iterator[Plot]:
    if "clones" in power.tables:
        effects = sorted(power.tables["clones"]["lfc"].unique())
        figure, grid = panels(3, 3, 2.2, top=0.2 + drawing.legend_height(len(effects)))
        axes_of = (
            ("clones", "clone_size", "Cells in the clone"),
            ("clones_by_expression", "mean_count", "Gene's mean count"),
            ("clones_by_depth", "relative_depth", "Depth, relative to now"),
        )
        for axes, (table, x, name) in zip(grid, axes_of, strict=True):
            handles = _curves(axes, power.tables[table], x, "lfc")
            axes.set_xlabel(name)
        drawing.log_axis(grid[1], "x")
        grid[0].set_ylabel("Power")
        drawing.legend(figure, handles, [f"{lfc:g}" for lfc in effects], "log2 fold change")
        yield Plot(
            "clones",
            figure,
            "The chance that a real change in a clone is called. The second and third panels average over clone sizes."
            + _CAPTION,
        )
    if "composition" in power.tables:
        table = power.tables["composition"]
        cases, cells = list(table.groupby(["lfc", "cell_type"], sort=False)), sorted(table["cells"].unique())
        cases.sort(key=lambda case: case[0][0])
        figure, grid = panels(len(cases), 3, 1.7, top=0.55 + drawing.legend_height(len(cells)))
        for axes, ((lfc, cell_type), own) in zip(grid, cases, strict=True):
            handles = _curves(axes, own, "samples", "cells")
            title = f"{label(cell_type, 24)} ({100 * own['proportion'].iloc[0]:.2g}%)\nlog2 fold change {lfc:g}"
            axes.set(title=title, xlabel="Samples a group")
        for axes in grid[::3]:
            axes.set_ylabel("Power")
        drawing.legend(figure, handles, [f"{count:,} cells a sample" for count in cells])
        yield Plot("composition", figure, "The chance that a real change in one cell type is called." + _CAPTION)
