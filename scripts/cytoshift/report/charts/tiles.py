"""A heat map, in a few classes of colour."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cytoshift.report.charts.axes import names_across, names_down, rows_height
from cytoshift.report.charts.colours import DOWN, UP, WASH, lighter
from cytoshift.report.charts.shapes import Boxes, Mark, Opens, Panel, Points

# Classes of a log2 ratio: the upper end of each, its colour and its key.
FOLD_CLASSES = (
    (-3, DOWN, "Over 8-fold lower"),
    (-1, lighter(DOWN, 0.6), "2 to 8-fold lower"),
    (1, WASH, "Within 2-fold"),
    (3, lighter(UP, 0.6), "2 to 8-fold higher"),
    (np.inf, UP, "Over 8-fold higher"),
)
SHARE_CLASSES = (
    (0.01, WASH, "Under 1%"),
    (0.1, lighter(DOWN, 0.75), "1 to 10%"),
    (0.3, lighter(DOWN, 0.5), "10 to 30%"),
    (0.6, lighter(DOWN, 0.25), "30 to 60%"),
    (np.inf, DOWN, "Over 60%"),
)
_HALF_TILE = 0.46


def tiles_panel(
    tips: pd.DataFrame,
    values: pd.Series,
    classes: Sequence[tuple[float, str, str]],
    down: Sequence[str],
    across: Sequence[str],
    significant: pd.Series | None = None,
    opens: Opens | None = None,
) -> Panel:
    """The first two columns of `tips` name each tile's row and column. Only those on both axes are drawn."""
    y, x = pd.Index(down).get_indexer(tips.iloc[:, 0]), pd.Index(across).get_indexer(tips.iloc[:, 1])
    shown = (x >= 0) & (y >= 0) & values.notna().to_numpy()
    of_class = np.searchsorted([end for end, _, _ in classes], values.to_numpy(float))
    marks: list[Mark] = []
    for place, (_, colour, key) in enumerate(classes):
        if (own := shown & (of_class == place)).any():
            edges = (x[own] - _HALF_TILE, x[own] + _HALF_TILE, y[own] - _HALF_TILE, y[own] + _HALF_TILE)
            own_rows = Opens(opens.table, opens.names[own]) if opens else None
            marks.append(Boxes(*edges, tips[own], own_rows, colour=colour, key=key))
    if significant is not None and (own := shown & significant.to_numpy(bool)).any():
        marks.append(Points(x[own], y[own], tips[own], size=5, key="Significant"))
    return Panel(marks, names_across(across), names_down(down), height=rows_height(len(down)))
