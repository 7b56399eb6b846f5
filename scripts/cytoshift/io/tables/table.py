"""A table of text that knows where it came from, so that every complaint can point at a line."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from cytoshift.errors import UserError, examples, suggestion
from cytoshift.io.tables.labels import is_missing, refuse_near_twins
from cytoshift.io.tables.numbers import AmbiguousNumberError, parse_numbers

TEXT = "string[pyarrow]"
ROW_NAMES = ""  # the header of R's and pandas' unnamed first column
ColumnChoice = Collection[str] | Callable[[str], bool] | None  # names, a test of a header, or None for all


def folded(name: str) -> str:
    """Headers are matched whatever their case, and whether words are joined by a space, a dot or a dash."""
    return name.casefold().translate(str.maketrans(" .-", "___"))


def is_chosen(header: str, choice: ColumnChoice) -> bool:
    if choice is None or callable(choice):
        return choice is None or choice(header)
    return any(folded(header) in (folded(name), folded(name).replace("_", "")) for name in choice)


def as_text(values: pd.Series | pd.Index) -> pd.Series:
    """Labels as a file would hold them: missing ones empty, and 101.0 as 101."""
    codes, distinct = pd.factorize(values)
    labels = pd.Series(distinct).astype(object).astype(str).astype(TEXT).str.strip()
    if pd.api.types.is_float_dtype(distinct):
        labels = labels.str.removesuffix(".0")
    return pd.Series(labels.array.take(codes, allow_fill=True, fill_value=""))


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # all text, indexed by line number
    source: str
    unit: str = "line"  # or "row", for a DataFrame, whose numbers nobody typed
    decimal_comma: bool = False
    real_labels: tuple[str, ...] = ()  # meant as they stand, though they look missing or like another

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: str, index_as: str = ROW_NAMES, only: ColumnChoice = None) -> Self:
        if not isinstance(frame, pd.DataFrame):
            raise UserError(f"{source}: expected a pandas DataFrame, but got {type(frame).__name__}.")
        names = [str(name).strip() for name in frame.columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise UserError(f"{source}: more than one column is called {examples(repeated)}. Keep one of each.")
        # Columns that are not wanted stay, empty, so that a message can still list them.
        empty = pd.Series("", pd.RangeIndex(len(frame)), TEXT)
        columns = {
            name: as_text(frame.iloc[:, place]) if is_chosen(name, only) else empty for place, name in enumerate(names)
        }
        if index_as not in columns and (index_as or not isinstance(frame.index, pd.RangeIndex)):
            columns = {index_as: as_text(frame.index.to_flat_index())} | columns
        return cls(pd.DataFrame(columns).set_axis(pd.RangeIndex(1, len(frame) + 1)), source, unit="row")

    def keeping(self, real_labels: Sequence[str]) -> Self:
        return replace(self, real_labels=tuple(real_labels))

    def find(self, *names: str) -> str | None:
        """The header that the first of `names` to occur stands for."""
        for name in names:
            if name in self.frame.columns:
                return name
            alike = [header for header in self.frame.columns if folded(header) == folded(name)] or [
                header for header in self.frame.columns if name and folded(header) == folded(name).replace("_", "")
            ]
            if len(alike) > 1:
                raise UserError(f"{self.source}: {name!r} could mean {examples(alike)}. Spell it exactly.")
            if alike:
                return alike[0]
        return None

    def require(self, key: str, name: str, *fallbacks: str) -> str:
        """Like `find`, for the column that the config's `key` names."""
        header = self.find(name, *fallbacks)
        if header is None:
            raise self.lacks(key, name)
        return header

    def lacks(self, key: str, name: str) -> UserError:
        headers = [header for header in self.frame.columns if header]
        return UserError(
            f"{self.source}: there is no column {name!r}.{suggestion(name, headers)} Its columns are "
            f"{examples(headers, 12)}. Rename the column, or change {key}."
        )

    def place(self, lines: Iterable[int], column: str | None = None) -> str:
        listed = list(lines)
        unit = self.unit if len(listed) == 1 else f"{self.unit}s"
        where = f"{self.source}, {unit} {', '.join(map(str, listed[:4]))}"
        if len(listed) > 4:
            where += f" and {len(listed) - 4:,} more"
        return f"{where}, column {column!r}" if column else where

    def where(self, keep: pd.Series | np.ndarray) -> Self:
        return replace(self, frame=self.frame[np.asarray(keep, bool)])

    def labels(self, column: str, what: str) -> pd.Series:
        """The column, empty wherever it says that the label is missing. `what` is what one label names."""
        values = self.frame[column]
        missing = is_missing(values, self.real_labels)
        if missing.any():
            values = values.mask(missing, "")
        refuse_near_twins(values.unique(), f"{self.source}, column {column!r}", f"{what}s", self.real_labels)
        return values

    def refuse_shared_columns(self, **roles: str | None) -> None:
        """`roles` holds the header that each key of the config was found to mean."""
        for header, count in Counter(roles.values()).items():
            if header is not None and count > 1:
                keys = " and ".join(key for key, own in roles.items() if own == header)
                raise UserError(f"{self.source}: {keys} both mean the column {header!r}. Give each its own column.")

    def filled(self, column: str, what: str) -> pd.Series:
        values = self.frame[column]
        if (empty := values == "").any():
            raise UserError(f"{self.place(values.index[empty], column)}: the {what} is missing. Fill it in.")
        return values

    def unique(self, column: str, what: str) -> pd.Series:
        values = self.filled(column, what)
        if (repeated := values.duplicated(keep=False)).any():
            raise UserError(
                f"{self.place(values.index[repeated], column)}: duplicate {what} "
                f"{examples(values[repeated].unique())}. Keep one row for each {what}."
            )
        return values

    def numbers(self, *columns: str, whole: bool = False) -> np.ndarray:
        """Rows x columns, NaN where a value is no number. The columns share one way of writing numbers."""
        text = pd.concat([self.frame[column] for column in columns])
        codes, distinct = pd.factorize(text)
        try:
            values = parse_numbers(pd.Series(distinct), whole and self.unit == "line", self.decimal_comma)
        except AmbiguousNumberError as error:
            at = int((codes == error.args[0]).argmax())
            raise UserError(
                f"{self.place([text.index[at]], columns[at // len(self.frame)])}: {text.iloc[at]!r} could be a "
                "decimal or hold thousands. Save plain numbers, with a decimal point and no thousands separator."
            ) from None
        return values[codes].reshape(len(columns), -1).T

    def refuse(self, bad: np.ndarray, column: str, cause: str) -> None:
        if bad.any():
            values = self.frame[column][bad]
            raise UserError(f"{self.place(values.index, column)}: found {examples(values.unique(), 3)}, {cause}")
