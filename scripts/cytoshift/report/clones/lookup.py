"""Chooses, from a table that may have many millions of pairs, those that the page has room to look up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytoshift.report.findings.words import counted, status_in_words

_TESTED = "tested"


class LookUp(NamedTuple):
    rows: pd.DataFrame
    tested: int  # in the whole table
    remarks: dict[str, str]  # for each name with pairs that are not among the rows


def look_up(chunks: Iterable[pd.DataFrame], names: Sequence[str], room: int) -> LookUp:
    """The tested pairs with the smallest p-values, in the table's own order. Memory does not grow with the table."""
    statuses: dict[str, dict[str, Counter[str]]] = {column: defaultdict(Counter) for column in names}
    kept: list[pd.DataFrame] = []
    tested, weakest = 0, np.inf
    for chunk in chunks:
        if "status" not in chunk:
            chunk["status"] = pd.Categorical.from_codes(np.zeros(len(chunk), np.int8), [_TESTED])
        for column in names:
            for (name, status), count in chunk.groupby([column, "status"], observed=True).size().items():
                statuses[column][name][status] += count
        tested += chunk["pvalue"].count()
        kept.append(chunk[chunk["pvalue"] < weakest])
        if sum(map(len, kept)) > 2 * room:
            kept = [_strongest(kept, room)]
            weakest = kept[0]["pvalue"].max()
    if not kept:
        return LookUp(pd.DataFrame(columns=[*names, "pvalue"]), 0, {})
    rows = _strongest(kept, room)

    remarks = {}
    for column in names:
        present = rows[column].value_counts().to_dict()
        for name, own in statuses[column].items():
            if remark := _remark(name, own, present.get(name, 0)):
                remarks[str(name)] = remark
    return LookUp(rows.drop(columns="status"), tested, remarks)


def _strongest(parts: list[pd.DataFrame], room: int) -> pd.DataFrame:
    rows = pd.concat(parts, ignore_index=True)
    if len(rows) <= room:
        return rows
    return rows.iloc[np.sort(np.argpartition(rows["pvalue"].to_numpy(), room)[:room])]


def _remark(name: str, statuses: Counter[str], present: int) -> str:
    tested = statuses.pop(_TESTED, 0)
    if not tested:
        return f"{name} was not tested: {_commonest(statuses)}."
    sentences = []
    if present < tested:
        sentences.append(f"This file holds {present:,} of the {counted(tested, 'tested pair')} of {name}.")
    if statuses:
        skipped, reason = counted(statuses.total(), "other pair"), _commonest(statuses)
        sentences.append(f"{skipped} of {name} could not be tested, most often: {reason}.")
    return " ".join(sentences)


def _commonest(statuses: Counter[str]) -> str:
    return status_in_words(statuses.most_common(1)[0][0])
