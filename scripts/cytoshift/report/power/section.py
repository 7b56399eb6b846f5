"""Power curves, and the table behind them."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice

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
_BANDS = "Bands are 95% ranges, from the limited size of the simulation and of any pilot."
_DECLARED = {table.name: table for table in (*CLONE_POWER_TABLES, *COMPOSITION_POWER_TABLES)}
_TITLES = {"clones": "Gene expression", "composition": "Cell-type abundance"}
_METHODS = {
    "clones": "Power for gene expression was the share of changes, planted in copies of cells, that the same test "
    "found at the experiment's cut-off.",
    "composition": "Power for cell-type abundance came from simulated studies that went through the same tests, with "
    "an approximation to the posterior in place of the sampler.",
}
_TABLE_TITLES = {
    "clones_needed": "The cells that are needed",
    "clones_by_carriers": "The chance to find a change, by the number of clones",
    "clones_budget": "More cells or more reads?",
    "clones": "The chance to find a change",
    "composition_needed": "The samples that are needed",
    "composition_budget": "More samples or more cells?",
    "composition": "The chance to find a change",
}
_MOST_TYPES_DRAWN = 15


def power_methods(power: Mapping[str, PowerResult]) -> list[str]:
    return [_METHODS[kind] for kind, result in power.items() if not result.problems]


def power_part(power: PowerResult) -> Part:
    kind = "clones" if "clones" in power.tables else "composition"
    if power.problems:
        return Part(_TITLES[kind], [])
    chart = _clones(power.tables) if kind == "clones" else _composition(power.tables[kind])
    tables = [_table(name, power.tables[name]) for name in _TABLE_TITLES if name in power.tables]
    return Part(_TITLES[kind], [chart, *(table for table in tables if len(table.rows))])


def _table(name: str, rows: pd.DataFrame) -> Table:
    return Table(
        name,
        _TABLE_TITLES[name],
        _DECLARED[name].about,
        rows.dropna(axis=1, how="all"),
        _DECLARED[name].columns,
        names=["cell_type", "lfc"],
        folds=[column for column in ("lfc", "detectable_log2_fold_change") if column in rows],
        shares=["power", "power_now", "lower", "upper", "proportion"],
    )


def _curves(table: pd.DataFrame, x: str, heading: str, lines: str, key: Callable[[float], str]) -> Iterator[Mark]:
    """A curve for each value of the column `lines`."""
    yield Rule("y", 80, key="80%")
    for number, (value, own) in enumerate(table.groupby(lines)):
        across = np.log10(own[x]) if x != "relative_depth" else own[x]
        tips = pd.DataFrame({"Curve": key(value), heading: own[x].round(3), "Chance": own["power"].map(percent)})
        yield Band(across, 100 * own["lower"], 100 * own["upper"], colour=colour(number))
        yield Line(across, 100 * own["power"], colour=colour(number), key=key(value))
        yield Points(across, 100 * own["power"], tips, 5, colour=colour(number))


def _clones(tables: Mapping[str, pd.DataFrame]) -> Chart:
    expression = np.log10(tables["clones_by_expression"]["mean_count"])
    axes = (
        ("clones", "clone_size", log_axis(np.log10(tables["clones"]["clone_size"]), "Cells in the clone or target")),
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
    """A panel for each of the commonest types, at the most cells a sample."""
    cells = table["cells"].max()
    x, panels = log_axis(np.log10(table["samples"]), "Samples in each group"), []
    for cell_type, own in islice(table[table["cells"] == cells].groupby("cell_type", sort=False), _MOST_TYPES_DRAWN):
        marks = list(_curves(own, "samples", x.title, "lfc", change_in_words))
        panels.append(Panel(marks, x, _POWER, f"{cell_type} ({percent(own['proportion'].iloc[0])})", 140))
    caption = f"At {cells:,} cells a sample. {_BANDS}"
    if table["cell_type"].nunique() > _MOST_TYPES_DRAWN:
        caption += " The rarer types are in the tables."
    return Chart("composition", "The chance that a real change in one cell type is found", caption, panels, columns=3)
