"""Power curves, and the table behind them."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd

from cytoshift.report.charts.axes import log_axis
from cytoshift.report.charts.colours import colour
from cytoshift.report.charts.shapes import Axis, Band, Chart, Line, Mark, Panel, Points, Rule
from cytoshift.report.findings.words import change_in_words, percent
from cytoshift.report.section import Part
from cytoshift.report.tables.table import Table
from cytoshift.results.power import CLONE_POWER_TABLES, COMPOSITION_POWER_TABLES, PowerResult

_POWER = Axis("Chance to find it (%)", limits=(0, 103))
_BANDS = "Bands are 95% intervals, from the limited number of simulations."
_DECLARED = {table.name: table for table in (*CLONE_POWER_TABLES, *COMPOSITION_POWER_TABLES)}
_TITLES = {"clones": "Gene expression", "composition": "Cell-type abundance"}
_METHODS = {
    "clones": "Power in clones was the share of planted changes that the same test found in negative-binomial "
    "simulations.",
    "composition": "Power for cell-type abundance was the share of simulated two-group studies in which a planted "
    "change was found, using a normal approximation to the posterior.",
}


def power_methods(power: Mapping[str, PowerResult]) -> list[str]:
    return [_METHODS[kind] for kind in power]


def power_part(power: PowerResult) -> Part:
    kind = "clones" if "clones" in power.tables else "composition"
    chart = _clones(power.tables) if kind == "clones" else _composition(power.tables[kind])
    table = Table(
        kind,
        "The chance to find a change",
        _DECLARED[kind].about,
        power.tables[kind],
        _DECLARED[kind].columns,
        names=["cell_type", "lfc"],
        folds=["lfc"],
        shares=["power", "lower", "upper", "proportion"],
    )
    return Part(_TITLES[kind], [chart, table])


def _curves(table: pd.DataFrame, x: str, heading: str, lines: str, key: Callable[[float], str]) -> Iterator[Mark]:
    """A curve for each value of the column `lines`."""
    yield Rule("y", 80, key="80%")
    for number, (value, own) in enumerate(table.groupby(lines)):
        across = np.log10(own[x]) if x == "mean_count" else own[x]
        tips = pd.DataFrame({"Curve": key(value), heading: own[x].round(3), "Chance": own["power"].map(percent)})
        yield Band(across, 100 * own["lower"], 100 * own["upper"], colour=colour(number))
        yield Line(across, 100 * own["power"], colour=colour(number), key=key(value))
        yield Points(across, 100 * own["power"], tips, 5, colour=colour(number))


def _clones(tables: Mapping[str, pd.DataFrame]) -> Chart:
    expression = np.log10(tables["clones_by_expression"]["mean_count"])
    axes = (
        ("clones", "clone_size", Axis("Cells in the clone")),
        ("clones_by_expression", "mean_count", log_axis(expression, "Gene's mean count")),
        ("clones_by_depth", "relative_depth", Axis("Depth, relative to now")),
    )
    panels = [
        Panel(list(_curves(tables[name], x, axis.title, "lfc", change_in_words)), axis, _POWER)
        for name, x, axis in axes
    ]
    caption = f"The second and third panels average over the clones' sizes. {_BANDS}"
    return Chart("clones", "The chance that a real change in a gene is found", caption, panels, columns=3)


def _composition(table: pd.DataFrame) -> Chart:
    x, panels = Axis("Samples in each group"), []
    for (lfc, cell_type), own in table.sort_values("lfc", kind="stable").groupby(["lfc", "cell_type"], sort=False):
        marks = list(_curves(own, "samples", x.title, "cells", "{:,} cells a sample".format))
        title = f"{cell_type} ({percent(own['proportion'].iloc[0])})\n{change_in_words(lfc)}"
        panels.append(Panel(marks, x, _POWER, title, 140))
    return Chart("composition", "The chance that a real change in one cell type is found", _BANDS, panels, columns=3)
