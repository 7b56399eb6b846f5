"""Applies `subset` and `exclude`, to whichever table has their columns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytoshift.config.composition_inputs import Selection
from cytoshift.errors import UserError
from cytoshift.io.tables.labels import is_missing, level_index, refuse_near_twins, sorted_labels


class Condition(NamedTuple):
    key: str  # subset or exclude
    column: str
    values: list[str]
    real_labels: list[str]

    def passes(self, labels: pd.Series | pd.Index) -> np.ndarray:
        place, levels = f"{self.key}.{self.column}", sorted_labels(labels)
        refuse_near_twins(pd.Index(levels)[~is_missing(pd.Index(levels))], place, "levels", self.real_labels)
        listed = np.asarray(labels.isin([levels[level_index(levels, value, place)] for value in self.values]), bool)
        return listed if self.key == "subset" else ~listed


def conditions(selection: Selection) -> list[Condition]:
    by_key = {"subset": selection.subset, "exclude": selection.exclude}
    return [
        Condition(key, column, values, selection.real_labels)
        for key, columns in by_key.items()
        for column, values in columns.items()
    ]


def passing(chosen: list[Condition], labels_of: Callable[[str], pd.Series | pd.Index], rows: int) -> np.ndarray:
    """Which rows meet all the conditions, given a way to get a column's labels."""
    keep = np.ones(rows, bool)
    for condition in chosen:
        keep &= condition.passes(labels_of(condition.column))
    if chosen and not keep.any():
        raise UserError("subset and exclude leave nothing to analyse. Choose values that occur together.")
    return keep
