"""The panel that most analyses need: named estimates in folds, with their intervals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cytoshift.report.charts.axes import fold_axis, names_down, rows_height
from cytoshift.report.charts.colours import by_outcome
from cytoshift.report.charts.shapes import Axis, Mark, Panel, Points, Rule, segments
from cytoshift.report.findings.words import change_in_words, interval_in_words, p_in_words

WHY_GREY = (
    "An interval that misses the dashed line can still be grey: it is for one row alone, while significance allows "
    "for the many rows tested, some of which would miss the line by chance."
)


def estimates_panel(
    table: pd.DataFrame,
    names: Sequence[str] | pd.Series,
    title: str = "",
    columns: tuple[str, str, str] = ("log2_fold_change", "lower", "upper"),
    axis: Axis | None = None,
    rings: tuple[pd.Series, str] | None = None,
) -> Panel:
    """A row for each of the table's, which has `significant`, `p_adjusted` and the three log2 `columns`.

    `axis` is for panels that share a scale. `rings` gives the rows to draw with an open point, and what that means.
    """
    estimate, lower, upper = (table[name].to_numpy(float) for name in columns)
    axis = axis or fold_axis([estimate, lower, upper])
    assert axis.limits
    place = np.arange(len(table))
    tips = pd.DataFrame(
        {
            "Name": list(names),
            "Change": map(change_in_words, estimate),
            "95% interval": map(interval_in_words, lower, upper),
            "Adjusted p-value": map(p_in_words, table["p_adjusted"]),
        }
    )
    low, high = axis.limits
    estimate = estimate.clip(low + 0.02 * (high - low), high - 0.02 * (high - low))
    ringed = rings[0].to_numpy(bool) if rings else np.zeros(len(table), bool)
    marks: list[Mark] = [Rule("x", 0, key="No change")]
    for rows, colour, key in by_outcome(estimate, table["significant"]):
        if rows.any():
            start, end = np.clip([lower[rows], upper[rows]], low, high)
            marks.append(segments(start, place[rows], end, place[rows], colour, width=2))
            filled = rows & ~ringed
            marks.append(Points(estimate[filled], place[filled], tips[filled], colour=colour, key=key))
        if rings and (own := rows & ringed).any():
            marks.append(Points(estimate[own], place[own], tips[own], symbol="ring", colour=colour, key=rings[1]))
    return Panel(marks, axis, names_down(names), title, rows_height(len(table)))
