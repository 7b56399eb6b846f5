"""One sequencing library's matrix, opened but not yet read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.errors import UserError, examples
from cytoshift.io.matrices.entries import Entries
from cytoshift.io.tables.table import ColumnChoice, Table

_LARGEST_COUNT = 10_000_000


@dataclass(frozen=True)
class Library:
    source: str
    barcodes: pd.Index
    features: pd.DataFrame  # id, symbol, type, alias and genome of every row, genes or not
    slabs: Callable[[], Iterator[Entries]]
    obs: Callable[[ColumnChoice], Table] | None = None
    note: str = ""
    obsm: Callable[[str], Any] | None = None  # gives None for a name that it lacks
    types_apart: tuple[str, ...] = ()  # of features that lie in other matrices of the same file or folder

    def __post_init__(self) -> None:
        enforce_shape(len(self.barcodes), len(self.features), self.source)
        if self.barcodes.has_duplicates:
            raise UserError(
                f"{self.source}: duplicate barcode {examples(self.barcodes[self.barcodes.duplicated()])}. "
                "Make the cells' names unique, or give each library as a matrix of its own."
            )
        if self.features.empty or self.barcodes.empty:
            raise UserError(f"{self.source}: it has no cell, or no gene. Export the matrix again.")

    @property
    def types(self) -> list[str]:
        return list(dict.fromkeys([*self.features["type"].unique(), *self.types_apart]))

    def whole_counts(self, slab: Entries) -> np.ndarray:
        if fault := count_fault(slab.value):
            at, cause = fault
            raise UserError(
                f"{self.source}: gene {self.features['id'].iloc[slab.gene[at]]!r} in cell "
                f"{self.barcodes[slab.cell[at]]!r} has {slab.value[at]:.6g}, {cause}. Give raw UMI counts; "
                "in an .h5ad, layer can name where they are."
            )
        return slab.value.astype(np.int32, copy=False)


def enforce_shape(cells: int, features: int, source: str) -> None:
    limits.enforce("cells", cells, source, "Give the filtered matrix, not the raw one.")
    limits.enforce("genes", features, source, "Are cells and genes swapped?")


def count_fault(values: np.ndarray) -> tuple[int, str] | None:
    """The position of a value that is no count, and why."""
    if not len(values):
        return None
    if not values.min() >= 0:
        return int(np.argmin(values >= 0)), "but a count cannot be negative or missing, so the values may be scaled"
    if values.max() > _LARGEST_COUNT:
        return int(values.argmax()), "which is too large for a count"
    if values.dtype.kind == "f" and (fractional := values != np.trunc(values)).any():
        return int(fractional.argmax()), "which is not a whole number, so the values look normalised"
    return None
