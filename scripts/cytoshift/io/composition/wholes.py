"""Finds, from the counts themselves, the rows and columns that only sum up others."""

import math
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from cytoshift.errors import UserError
from cytoshift.io.tables.table import folded

_TOTAL = re.compile(r"(grand_|row_?|col_?)?(totals?|sums?|all)(_cells|_counts?|_events)?|n_?cells")
_TOTAL_WORD = re.compile(r"(^|_)(total|sum|events)(_|$)")
_MEAN = re.compile(r"mean|average|avg")
_STATISTIC = re.compile(rf"{_MEAN.pattern}|median|min(imum)?|max(imum)?|s_?d|st_?d(_?dev)?|stdev|sem?|%?cv|var(iance)?")
# A match counts when chance would give it less than once in 2 ** 14 tables.
_SURE_BITS = 14
_MOST_SOLVED, _MOST_EQUATIONS = 100, 300
_MOST_SUMMARY_ROWS = 8


def find_wholes(counts: pd.DataFrame) -> dict[str, list[str]]:
    """The columns that are, in every row, the sum of other columns; each with those parts, smallest whole first."""
    values, names = np.unique(counts.to_numpy(np.int64), axis=0), counts.columns
    # Equal sums of columns have equal sums of fingerprints, so most candidates cost no pass over the rows.
    weights = np.random.default_rng(0).integers(2**63, size=len(values), dtype=np.uint64)
    fingerprint, size = weights @ values.astype(np.uint64), values.sum(0)
    is_part, wholes = size > 0, {}
    for column in np.argsort(size, kind="stable"):
        smaller = np.flatnonzero(is_part & (size < size[column]))
        if len(smaller) < 2:
            continue
        named = _TOTAL.fullmatch(folded(names[column]))
        for parts, log2_tried in _possible_parts(values, fingerprint, column, smaller):
            sure = named or _bits(values[:, column]) > _SURE_BITS + log2_tried
            if sure and len(parts) > 1 and np.array_equal(values[:, parts].sum(1), values[:, column]):
                wholes[names[column]] = list(names[parts])
                is_part[column] = False
                break
    return wholes


def _possible_parts(
    values: np.ndarray, fingerprint: np.ndarray, column: int, smaller: np.ndarray
) -> Iterator[tuple[np.ndarray, float]]:
    """Sets of the `smaller` columns that may add up to `column`, each with the log2 of the number of such sets."""
    if fingerprint[smaller].sum() == fingerprint[column]:
        yield smaller, 0
    for neighbours in (smaller[smaller > column], smaller[smaller < column][::-1]):
        for last in np.flatnonzero(np.cumsum(fingerprint[neighbours]) == fingerprint[column]):
            yield np.sort(neighbours[: last + 1]), 2 * math.log2(len(fingerprint))
    if len(fingerprint) <= _MOST_SOLVED:
        within = smaller[(values[:, smaller] <= values[:, [column]]).all(0)]
        if len(within) > 1:
            some = values[:: len(values) // _MOST_EQUATIONS + 1].astype(float)
            parts = within[np.linalg.lstsq(some[:, within], some[:, column])[0] > 0.5]
            yield parts, math.log2(len(fingerprint) * math.comb(len(within), len(parts)))


def _bits(counts: np.ndarray) -> float:
    """How unlikely it is to hit all these counts by chance: a Poisson count n has odds of 1 / sqrt(2 pi n) at best."""
    return float(np.log2(1 + 2 * np.pi * counts).sum() / 2)


def refuse_false_totals(counts: pd.DataFrame, source: str) -> None:
    for name in counts.columns:
        plainly = _TOTAL.fullmatch(folded(name)) and folded(name) != "all"  # which is also a leukaemia
        if plainly or (_TOTAL_WORD.search(folded(name)) and (2 * counts[name] >= counts.sum(axis=1)).all()):
            raise UserError(f"{source}: {name!r} looks like a total but is not the sum. Remove or rename it.")


def find_summaries(values: np.ndarray, names: pd.Index, source: str) -> np.ndarray:
    """Which rows hold a statistic of the others, as the Mean and SD below FlowJo's tables do."""
    named = np.array([bool(_STATISTIC.fullmatch(folded(name))) for name in names])
    total = np.array([bool(_TOTAL.fullmatch(folded(name))) for name in names])
    summary = np.zeros(len(names), bool)
    for last in range(min(_MOST_SUMMARY_ROWS, len(names) - 3), 0, -1):
        statistics = _statistics(values[:-last][~(named | total)[:-last]])
        if all(_is_among(values[row], statistics, named[row]) for row in range(-last, 0)):
            summary[-last:] = True
            break
    # A sample may be called SD or Max, so the name alone is not enough.
    statistics = _statistics(values[~(named | total | summary)])
    for row in np.flatnonzero(named & ~summary):
        summary[row] = _is_among(values[row], statistics, named=True)
        if not summary[row] and _MEAN.fullmatch(folded(names[row])):
            raise UserError(f"{source}: {names[row]!r} looks like a summary but is not the mean. Remove or rename it.")
    return summary


def _statistics(values: np.ndarray) -> np.ndarray:
    """The first four are those that no sample equals as a matter of course."""
    if len(values) < 2:
        return np.empty((0, values.shape[1]))
    mean, sd = values.mean(0), values.std(0, ddof=1)
    variation = sd / np.maximum(mean, 1e-9)
    spread = [sd**2, sd / np.sqrt(len(values)), variation, 100 * variation]
    return np.array(
        [values.sum(0), mean, sd, values.std(0), np.median(values, 0), values.min(0), values.max(0), *spread]
    )


def _is_among(row: np.ndarray, statistics: np.ndarray, named: bool) -> bool:
    if named:  # it may be rounded to three digits, and any cell may be empty
        return bool((np.isclose(row, statistics, rtol=0.005, atol=1) | np.isnan(row + statistics)).all(1).any())
    if not len(statistics) or not (row >= 0).all():
        return False
    # Where samples hardly vary, one of them can equal their mean.
    sure = np.log2(1 + statistics[2]).sum() > _SURE_BITS + 6
    return bool(sure and np.isclose(row, statistics[:4], rtol=0, atol=0.5).all(1).any())
