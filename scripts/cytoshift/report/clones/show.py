"""Any pair of a finished run, whether or not the report had room for it."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytoshift.errors import UserError
from cytoshift.report.clones.pair_tables import PairTable, pair_tables
from cytoshift.report.clones.whole_tables import read_chunks
from cytoshift.report.findings.words import interval_in_words, listing
from cytoshift.results.run import RunResults


class Found(NamedTuple):
    source: PairTable
    rows: pd.DataFrame  # the strongest first, indexed by their place in the whole table


def find_pairs(results: RunResults, folder: Path, names: Sequence[str]) -> list[Found]:
    """The rows of each table in `folder` that have all the names, in capitals or not."""
    if results.clones is None:
        raise UserError(f"{folder.parent}: this run tested no genes, so it has no pairs to show.")
    wanted, found = [name.casefold() for name in names], []
    known: set[str] = set()
    for source in pair_tables(results.clones, results.cell_types, []):
        parts, first = [], 0
        for chunk in read_chunks(folder / source.whole.file, source.table.rows):
            chunk.index += first
            first += len(chunk)
            matching = []
            for column in source.labels:
                codes, distinct = pd.factorize(chunk[column])
                known.update(map(str, distinct))
                lowered = np.array([*(str(label).casefold() for label in distinct), None], object)
                matching.append([(lowered == name)[codes] for name in wanted])
            parts.append(chunk[_in_different_columns(np.array(matching))])
        if parts and len(rows := pd.concat(parts)):
            found.append(Found(source, rows.sort_values("pvalue", kind="stable")))
    if not found:
        raise UserError(_why_not(names, known))
    return found


def _in_different_columns(matching: np.ndarray) -> np.ndarray:
    """From columns x names x rows. A target is often named after its gene, so one column cannot answer for both."""
    return matching.any(axis=0).all(axis=0) & (matching.any(axis=1).sum(axis=0) >= matching.shape[1])


def _why_not(names: Sequence[str], known: set[str]) -> str:
    lowered = {name.casefold() for name in known}
    for name in names:
        if name.casefold() not in lowered:
            like = difflib.get_close_matches(name, sorted(known))
            return f"{name}: no pair of this run has that name." + (f" The nearest: {listing(like)}." if like else "")
    return f"{' and '.join(names)}: both are in the run, but it did not test them as a pair."


def in_words(found: Found, row: pd.Series) -> str:
    """A row as the report shows it when it is clicked."""
    table, lines = found.source.table, {}
    for name, value in row[list(dict.fromkeys([*table.leading(), *row.index]))].dropna().items():
        if name == "lfc_lower":
            lines["95% interval"] = interval_in_words(value, row["lfc_upper"])
        elif name != "lfc_upper":
            lines[table.column(str(name)).heading] = table.wording(str(name))(value)
    width = max(map(len, lines))
    return "\n".join(f"{heading:{width}}  {text}" for heading, text in lines.items())
