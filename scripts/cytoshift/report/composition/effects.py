"""Figures of the changes that a composition analysis estimates."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import pandas as pd

from cytoshift.report.charts.axes import fold_axis, names_down, shortened
from cytoshift.report.charts.estimates import WHY_GREY, estimates_panel
from cytoshift.report.charts.shapes import Axis, Chart, Panel
from cytoshift.results.composition import ROOT, CompositionResult

_MOST_COMPARISONS = 24
_ROWS_ON_A_PAGE = 48
_FURTHEST = 7  # log2. A type that is absent from a group would otherwise squeeze all the others


def forests(fit: CompositionResult) -> Iterator[Chart]:
    def panel(rows: pd.DataFrame, title: str, axis: Axis) -> Panel:
        rings = (rows["absent_from"] != "", "Absent from a group")
        return estimates_panel(rows, rows["cell_type"], title, axis=axis, rings=rings)

    caption = (
        "Each type's change relative to the types that did not change, with its 95% interval. Right of the dashed "
        f"line, it is higher in the group that is named first. {WHY_GREY}"
    )
    return _by_comparison(fit.effects, Chart("effects", "The change in each cell type", caption, [], 2), panel)


def tree(fit: CompositionResult) -> Iterator[Chart]:
    def panel(rows: pd.DataFrame, title: str, axis: Axis) -> Panel:
        rows = _from_the_root(rows)
        outline = [shortened(node, 20) + " │" * depth for node, depth in zip(rows["node"], rows["depth"], strict=True)]
        drawn = estimates_panel(rows, rows["node"] + ", within " + rows["parent"], title, axis=axis)
        return replace(drawn, y=names_down(outline))

    caption = (
        "Each branch's change relative to the others of its parent, with its 95% interval. A parent's branches stand "
        "below it, marked by a line. A lineage that moves as a block shows once, in its own row."
    )
    return _by_comparison(fit.tree, Chart("tree", "Where in the tree the change lies", caption, [], 2), panel)


def _from_the_root(nodes: pd.DataFrame) -> pd.DataFrame:
    """Each branch and then its own branches, with their `depth`."""
    children: dict[str, list[int]] = {}
    for row, parent in enumerate(nodes["parent"]):
        children.setdefault(parent, []).append(row)

    def below(parent: str, depth: int) -> Iterator[tuple[int, int]]:
        for row in children.pop(parent, []):
            yield row, depth
            yield from below(nodes["node"].iloc[row], depth + 1)

    # An only child has no row, so its branches are not reached from the root.
    found = [entry for parent in (ROOT, *children) for entry in below(parent, 0)]
    return nodes.iloc[[row for row, _ in found]].assign(depth=[depth for _, depth in found])


def variability(fit: CompositionResult) -> Iterator[Chart]:
    def panel(rows: pd.DataFrame, title: str, axis: Axis) -> Panel:
        spread = replace(axis, title="Fold change in spread")
        return estimates_panel(rows, rows["cell_type"], title, ("log2_sd_ratio", "lower", "upper"), spread)

    caption = f"Right of the dashed line, a type varies more between the samples of the group named first. {WHY_GREY}"
    if fit.variability_effects["significant"].any():
        blank = Chart("variability-effects", "Is a type more variable in one group?", caption, [], 2)
        yield from _by_comparison(fit.variability_effects.assign(within=""), blank, panel)


def _by_comparison(
    table: pd.DataFrame, blank: Chart, panel: Callable[[pd.DataFrame, str, Axis], Panel]
) -> Iterator[Chart]:
    """The blank chart with a panel for each comparison, in as many figures as it takes for each to fit a page."""
    comparisons = list(table.groupby(["term", "level", "baseline", "within"], sort=False))
    if not comparisons:
        return
    if len(comparisons) > _MOST_COMPARISONS:
        comparisons = sorted(comparisons, key=lambda own: -own[1]["significant"].sum())[:_MOST_COMPARISONS]
        cut = f"Only the {_MOST_COMPARISONS} comparisons with the most findings are drawn; the table has them all."
        blank = replace(blank, caption=f"{blank.caption} {cut}")
    per_figure = 2 * max(_ROWS_ON_A_PAGE // (len(comparisons[0][1]) + 5), 1)
    for page, first in enumerate(range(0, len(comparisons), per_figure), 1):
        shown = comparisons[first : first + per_figure]
        ends = pd.concat(rows[["lower", "upper"]] for _, rows in shown)
        axis, caption = fold_axis(ends.clip(-_FURTHEST, _FURTHEST)), blank.caption
        if ends.abs().max(axis=None) > _FURTHEST:
            caption += f" The scale ends near {2**_FURTHEST}-fold, and anything beyond is drawn at its edge."
        panels = [panel(rows, _title(*labels), axis) for labels, rows in shown]
        chart = replace(blank, caption=caption, panels=panels)
        yield chart if page == 1 else replace(chart, name=f"{blank.name}-{page}", title=f"{blank.title} ({page})")


def _title(term: str, level: str, baseline: str, within: str) -> str:
    """It says which way round the comparison is."""
    title = f"{term}: {level}" if baseline.startswith("mean (") else f"{term}: {level}, compared with {baseline}"
    return f"{title}\nwhere {within}" if within else title
