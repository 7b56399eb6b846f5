"""Turns a column of text into numbers or categories."""

import numpy as np
import pandas as pd
from natsort import natsorted, ns

from cytoshift.errors import UserError, examples
from cytoshift.io.tables.table import Table, refuse_case_twins

_MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "<NA>", "NULL", "null"]


def sorted_labels(labels: pd.Series | pd.Index) -> list[str]:
    return natsorted(sorted(labels.unique()), alg=ns.IGNORECASE)


def read_covariate(table: Table, column: str, categorical: bool, row: str) -> pd.Categorical | np.ndarray:
    """Categories in natural order, or numbers. `row` says what a row stands for, such as a sample."""
    text = table.frame[column]
    missing = text.isin(_MISSING[:1] if categorical else _MISSING).to_numpy(bool)
    if missing.any():
        raise UserError(
            f"{table.place(text.index[missing], column)}: the value is missing ({examples(text[missing].unique())}). "
            f"Fill it in or leave that {row} out. If that text is a real level, list {column!r} under categorical."
        )
    # A leading zero, as in 007, marks an identifier.
    if not categorical and not text.str.fullmatch(r"0\d+").any():
        numbers = table.numbers(column)[:, 0]
        words = ~np.isfinite(numbers)
        if not words.any():
            return numbers
        if text[~words].nunique() > max(text[words].nunique(), 3):
            table.refuse(words, column, "among numbers. Correct it, or list the column under categorical.")
    levels = sorted_labels(text)
    refuse_case_twins(levels, f"{table.source}, column {column!r}", "levels")
    return pd.Categorical.from_codes(pd.Index(levels, dtype=text.dtype).get_indexer(text), pd.Index(levels, object))
