"""Turns a column of text into numbers or categories."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from cytoshift.errors import UserError, examples
from cytoshift.io.tables.labels import is_missing, refuse_near_twins, sorted_labels
from cytoshift.io.tables.table import Table, as_text, is_chosen

_INDIVIDUAL = "donor|patient|subject|participant|individual|ind|indiv|person|volunteer|mouse|rat|animal|pt|subj|pid"
_GROUPING = (
    "sample|batch|plate|lane|run|pool|library|chip|well|rep|replicate|pair|block|cage|litter|family|site|center|"
    "centre|cohort|experiment|exp|cluster|line|id"
)
_ID_ENDING = r"(_?(id|guid|no|nr|num|number|code))?"
_AMOUNT = re.compile(
    r"(^|_)(age|time|timepoint|day|week|month|year|hour|hr|h|min|minute|dpi|hpi|dose|dosage|conc|concentration|bmi|"
    r"weight|height|score|stage|grade|visit|passage|temp|temperature|count|n|level|size|depth|duration|mg|nm|um)s?(_|$)"
)


def _words(header: str) -> str:
    """`subject.subjectGuid` as `subject_subject_guid`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", header)).strip("_").casefold()


def names_individuals(header: str) -> bool:
    return bool(re.fullmatch(rf"(.*_)?({_INDIVIDUAL}){_ID_ENDING}", _words(header)))


def names_identifiers(header: str) -> bool:
    """Whether numbers under this header name things, such as donors or batches, and measure nothing."""
    words = _words(header)
    if re.search(r"(^|_)(per|of|at)_", words):  # cells_per_sample, age_of_donor
        return False
    return bool(re.fullmatch(rf"(.*_)?({_INDIVIDUAL}|{_GROUPING}){_ID_ENDING}", words))


def read_covariate(
    table: Table, column: str, categorical: bool, row: str, numeric: bool = False
) -> pd.Categorical | np.ndarray:
    """Categories in natural order, or numbers. `row` says what a row stands for, such as a sample.

    `categorical` and `numeric` are what the user has said. Without either, the header and the values decide.
    """
    text = table.frame[column]
    _refuse_missing(table, column, row)
    distinct = text.drop_duplicates()
    padded = distinct.str.fullmatch(r"0\d+").any()  # as in 007
    identifiers = names_identifiers(column) and not (pd.to_numeric(distinct.astype(object), "coerce") % 1 > 0).any()
    if numeric or not (categorical or padded or identifiers):
        numbers = table.numbers(column)[:, 0]
        words = ~np.isfinite(numbers)
        if numeric:
            table.refuse(words, column, "which is no number. Correct it, or take the column out of numeric.")
        if not words.any():
            if not numeric and row == "sample":
                _refuse_possible_identifiers(table, column, numbers)
            return numbers
        if text[~words].nunique() > max(text[words].nunique(), 3):
            table.refuse(words, column, "among numbers. Correct it, or list the column under categorical.")
    levels = sorted_labels(distinct)
    refuse_near_twins(levels, f"{table.source}, column {column!r}", "levels", table.real_labels)
    return pd.Categorical.from_codes(pd.Index(levels, dtype=text.dtype).get_indexer(text), pd.Index(levels, object))


def describe_covariate(name: str, values: pd.Categorical | np.ndarray, rows: str) -> str:
    """How it was read, so that a wrong reading is seen before the run."""
    if isinstance(values, np.ndarray):
        return f"{name} is read as a number, from {values.min():g} to {values.max():g}, and fitted as a slope."
    sizes = np.bincount(values.codes, minlength=len(values.categories))
    listed = [f"{level} ({size:,})" for level, size in zip(values.categories[:12], sizes, strict=False)]
    if len(sizes) > len(listed):
        listed.append("...")
    return f"{name} is read as {len(sizes):,} categories, with these numbers of {rows}: {', '.join(listed)}."


def category_orders(holders: Iterable[object], names: Sequence[str]) -> dict[str, list[str]]:
    """The levels of those columns that are pandas categoricals, in DataFrames or obs. A later holder wins."""
    orders: dict[str, list[str]] = {}
    for holder in holders:
        frame = holder if isinstance(holder, pd.DataFrame) else getattr(holder, "obs", pd.DataFrame())
        for header, column in frame.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                levels = list(as_text(column.cat.categories))
                orders |= {name: levels for name in names if is_chosen(str(header), [name])}
    return orders


def _refuse_missing(table: Table, column: str, row: str) -> None:
    text = table.frame[column]
    # "None" is a common name for the untreated group, but names no donor.
    untreated = () if names_identifiers(column) else ("None", "none", "NONE")
    missing = is_missing(text, (*table.real_labels, *untreated))
    if not missing.any():
        return
    found = list(text[missing].unique())
    advice = f"Fill it in, or leave those {row}s out"
    if row == "sample":
        advice += f" with exclude: {{{column}: {found}}}"
    else:
        advice += " of a table under cells"
    if words := [label for label in found if label]:
        advice += f". If that text is a real level, set real_labels: {words}"
    raise UserError(f"{table.place(text.index[missing], column)}: the value is missing ({examples(found)}). {advice}.")


def _refuse_possible_identifiers(table: Table, column: str, numbers: np.ndarray) -> None:
    """Under an unknown header, uneven whole numbers that each mark a few samples are as likely IDs as amounts."""
    values, samples = np.unique(numbers, return_counts=True)
    if len(values) < 3 or values.min() < 0 or (values % 1).any():
        return
    many_or_large = len(values) >= 5 or values.min() > 100
    a_series = values.min() == 0 or (values % 5 == 0).all() or len(np.unique(values[1:] / values[:-1])) == 1
    if many_or_large and samples.min() > 1 and not a_series and not _AMOUNT.search(_words(column)):
        raise UserError(
            f"{table.source}, column {column!r}: {examples(table.frame[column].unique(), 4)} could be identifiers "
            f"or amounts. Set categorical: [{column}] if they name things such as donors, or numeric: [{column}] "
            "to fit a slope."
        )
