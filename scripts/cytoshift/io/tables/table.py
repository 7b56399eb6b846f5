"""A table of text that knows where it came from, so that every complaint can point at a line."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from cytoshift.errors import UserError, examples, suggestion
from cytoshift.io.tables.numbers import AmbiguousNumberError, parse_numbers

TEXT = "string[pyarrow]"
ROW_NAMES = ""  # the header of R's and pandas' unnamed first column
_SPACES, _INVISIBLE = re.compile("[\u00a0\u2009\u202f]"), re.compile("[\u200b\u00ad\ufeff]")


def folded(name: str) -> str:
    """Headers are matched whatever their case, and whether words are joined by a space, a dot or a dash."""
    return name.casefold().translate(str.maketrans(" .-", "___"))


def plain_text(text: str) -> str:
    """Labels that look the same must be the same: one kind of space, and one encoding of each accent."""
    return text if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", _SPACES.sub(" ", text)))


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

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: str, index_as: str = ROW_NAMES) -> Self:
        if not isinstance(frame, pd.DataFrame):
            raise UserError(f"{source}: expected a pandas DataFrame, but got {type(frame).__name__}.")
        names = [str(name).strip() for name in frame.columns]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise UserError(f"{source}: more than one column is called {examples(repeated)}. Keep one of each.")
        columns = {name: as_text(frame.iloc[:, place]) for place, name in enumerate(names)}
        if index_as not in columns and (index_as or not isinstance(frame.index, pd.RangeIndex)):
            columns = {index_as: as_text(frame.index.to_flat_index())} | columns
        return cls(pd.DataFrame(columns).set_axis(pd.RangeIndex(1, len(frame) + 1)), source, unit="row")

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
        listed = [str(line) for line in lines]
        where = f"{self.source}, {self.unit}{'s' * (len(listed) > 1)} {', '.join(listed[:4])}"
        return where + f" and {len(listed) - 4:,} more" * (len(listed) > 4) + f", column {column!r}" * bool(column)

    def where(self, keep: pd.Series | np.ndarray) -> Self:
        return replace(self, frame=self.frame[np.asarray(keep, bool)])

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


def refuse_case_twins(labels: Iterable[str], source: str, what: str) -> None:
    distinct = pd.Series(list(labels), dtype=object).drop_duplicates()
    twins = distinct[distinct.str.normalize("NFKC").str.casefold().str.rstrip(".").duplicated(keep=False)]
    if len(twins):
        raise UserError(
            f"{source}: the {what} {examples(sorted(twins, key=str.casefold))} differ only in case or a full stop. "
            "Spell each one way, or give them distinct names."
        )
