"""Figures of the changes that a composition analysis estimates."""

from collections.abc import Iterator

import pandas as pd

from cytoshift.report.charts.axes import fold_axis
from cytoshift.report.charts.estimates import WHY_GREY, estimates_panel
from cytoshift.report.charts.shapes import Chart
from cytoshift.results.composition import CompositionResult

_MOST_COMPARISONS = 24
_ROWS_ON_A_PAGE = 48


def _comparisons(table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Each comparison's rows, under a title that says which way round it is."""
    found = []
    for (term, level, baseline, within), rows in table.groupby(["term", "level", "baseline", "within"], sort=False):
        title = f"{term}: {level}" if baseline.startswith("mean (") else f"{term}: {level}, compared with {baseline}"
        found.append((f"{title}\nwhere {within}" if within else title, rows))
    return found


def forests(fit: CompositionResult) -> Iterator[Chart]:
    comparisons = _comparisons(fit.effects)
    caption = (
        "Each type's change relative to the types that did not change, with its 95% interval. Right of the dashed "
        f"line, it is higher in the group that is named first. {WHY_GREY}"
    )
    if len(comparisons) > _MOST_COMPARISONS:
        caption += f" Only the first {_MOST_COMPARISONS} comparisons are drawn; the table has them all."
    per_figure = 2 * max(_ROWS_ON_A_PAGE // (fit.counts.shape[1] + 5), 1)
    for page, first in enumerate(range(0, min(len(comparisons), _MOST_COMPARISONS), per_figure), 1):
        shown = comparisons[first : min(first + per_figure, _MOST_COMPARISONS)]
        axis = fold_axis(pd.concat(rows[["lower", "upper"]] for _, rows in shown))
        panels = [
            estimates_panel(
                rows, rows["cell_type"], title, axis=axis, rings=(rows["absent_from"] != "", "Absent from a group")
            )
            for title, rows in shown
        ]
        yield Chart("effects" if page == 1 else f"effects-{page}", "The change in each cell type", caption, panels, 2)
