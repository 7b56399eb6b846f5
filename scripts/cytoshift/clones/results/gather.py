"""Joins the shards' results, adjusts p-values over all of them, and puts the users' names on."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd

from cytoshift.clones.design.plan import Labels, distinct_pairs, indices, own_columns
from cytoshift.clones.test.engine import Pairs, joined
from cytoshift.clones.test.statistics import Columns
from cytoshift.clones.test.status import STATUS_TEXT, Status
from cytoshift.config.clones import Testing
from cytoshift.multiple_testing import adjust

COLUMNS = [
    "n0", "n1", "x0", "x1", "mu", "theta", "xb", "z", "lfc", "pvalue", "p_adjusted", "lfc_lower", "lfc_upper",
    "significant", "status", "pvalue_between", "p_adjusted_between",
]  # fmt: skip

# Gives the unadjusted results from the start, in order, with just these columns (or all, for None).
RawResults = Callable[[list[str] | None], Iterable[Columns]]


def adjust_results(column: Callable[[str], np.ndarray], options: Testing) -> dict[str, np.ndarray]:
    # min_x looks at the outcome, so the pairs that it skips still count. The published test leaves them out.
    untested = 0 if options.published else int(np.count_nonzero(column("status") == Status.LOW_X))
    return {f"p_adjusted{kind}": adjust(column(f"pvalue{kind}"), options.adjust, untested) for kind in ("", "_between")}


def finished_chunks(
    raw: RawResults, labels: Labels, options: Testing, fdr: float, chunk_rows: float = np.inf
) -> Iterator[tuple[pd.DataFrame, Pairs]]:
    """The final table in chunks whose sizes do not depend on the shards, each with its pairs' indices."""

    def column(name: str) -> np.ndarray:
        return np.concatenate([part[name] for part in raw([name])])

    adjusted = adjust_results(column, options)
    if labels.pairs is not None:
        results = pd.DataFrame(joined(list(raw(None))) | adjusted, copy=False)
        yield finish_listed(results, labels.pairs, fdr), indices(labels.pairs)
        return
    first = 0
    for chunk in _even_chunks(raw(None), chunk_rows):
        stop = first + len(chunk["status"])
        gene, clone = np.divmod(np.arange(first, stop), len(labels.clones))
        chunk |= {name: values[first:stop] for name, values in adjusted.items()}
        yield _finish(pair_names(labels, Pairs(clone, gene)), chunk, fdr), Pairs(clone, gene)
        first = stop


def finish_listed(results: pd.DataFrame, listed: pd.DataFrame, fdr: float) -> pd.DataFrame:
    """Every row of the user's table, from the results of its distinct pairs."""
    clone, gene = indices(listed)
    rows = results.reindex(distinct_pairs(listed)[1]).reset_index(drop=True)
    rows["status"] = np.select([gene < 0, clone < 0], [Status.UNKNOWN_GENE, Status.FEW_CELLS], rows["status"]).astype(
        np.int8
    )
    rows.loc[clone < 0, "n1"] = 0
    if rows[["n0", "n1"]].isna().any(axis=None):
        rows = rows.astype({"n0": "Int64", "n1": "Int64"})
    return _finish(own_columns(listed), rows, fdr)


def pair_names(labels: Labels, pairs: Pairs) -> pd.DataFrame:
    def named(names: pd.Series, index: np.ndarray) -> pd.Categorical:
        codes, distinct = pd.factorize(names)
        return pd.Categorical.from_codes(codes[index], distinct)

    names = {
        labels.headers["clone"]: named(labels.clones["clone"], pairs.clone),
        labels.headers["gene"]: named(labels.genes["id"], pairs.gene),
    }
    if not labels.genes["symbol"].equals(labels.genes["id"]):
        names.setdefault("symbol", named(labels.genes["symbol"], pairs.gene))
    return pd.DataFrame(names)


def _finish(names: pd.DataFrame, results: Columns | pd.DataFrame, fdr: float) -> pd.DataFrame:
    status = pd.Categorical.from_codes(results["status"], list(STATUS_TEXT.values()))
    values = {**results, "significant": results["p_adjusted"] < fdr, "status": status}
    return pd.DataFrame({**clear_of_results(names), **{name: values[name] for name in COLUMNS}}, copy=False)


def clear_of_results(own: pd.DataFrame) -> pd.DataFrame:
    return own.rename(columns={name: f"{name}_input" for name in COLUMNS})


def _even_chunks(parts: Iterable[Columns], rows: float) -> Iterator[Columns]:
    waiting: list[Columns] = []
    for part in parts:
        waiting.append(part)
        while sum(len(own["status"]) for own in waiting) > rows:
            whole = joined(waiting)
            yield {name: values[: int(rows)] for name, values in whole.items()}
            waiting = [{name: values[int(rows) :] for name, values in whole.items()}]
    yield joined(waiting)
