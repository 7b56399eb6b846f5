"""Joins the shards' results, adjusts p-values over all of them, and puts the users' names on."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd

from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.design.plan import Labels, distinct_pairs, indices, own_columns
from cytoshift.clones.test.engine import joined
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.shards import Tested, run_shard
from cytoshift.clones.test.statistics import Columns
from cytoshift.clones.test.status import STATUS_TEXT, Status
from cytoshift.config.clones import Testing
from cytoshift.multiple_testing import adjust
from cytoshift.results.clones import ALTERATIONS, PAIR_COLUMNS
from cytoshift.threads import in_parallel

COLUMNS = list(PAIR_COLUMNS)
# What the adjustment needs to know of a family of tests.
FAMILY = ["status", "pvalue", "pvalue_between"]

# Gives the unadjusted results from the start, in order, with just these columns (or all, for None).
RawResults = Callable[[list[str] | None], Iterable[Columns]]


def skipped_tests(status: np.ndarray, options: Testing) -> int:
    """min_x looks at the outcome, so the pairs that it skips still count. The published test leaves them out."""
    return 0 if options.published else int(np.count_nonzero(status == Status.LOW_X))


def adjusted_pvalues(family: Columns, options: Testing) -> Columns:
    """`p_adjusted`, and `p_adjusted_between` where the family has those p-values."""
    untested = skipped_tests(family["status"], options)
    names = {"pvalue": "p_adjusted", "pvalue_between": "p_adjusted_between"}
    present = [name for name in names if name in family]
    adjusted = in_parallel(lambda name: adjust(family[name], options.adjust, untested), present)
    return {names[name]: values for name, values in zip(present, adjusted, strict=True)}


def with_adjusted(family: Columns, options: Testing) -> Columns:
    return family | adjusted_pvalues(family, options) if family else family


def run_tests(experiment: Experiment, listed: Pairs | None, options: Testing) -> Tested:
    """The results of the pairs and of the alterations, in memory and with their adjusted p-values."""
    rows = experiment.comparison.n_clones * len(experiment.theta) if listed is None else len(listed.gene)
    pairs: Columns = {}
    alterations, filled = [], 0
    for part in run_shard(experiment, listed, options):
        # Each block is put in its place as it comes, so the results are never held twice.
        pairs = pairs or {name: np.empty(rows, values.dtype) for name, values in part.pairs.items()}
        stop = filled + len(part.pairs["status"])
        for name, values in part.pairs.items():
            pairs[name][filled:stop] = values
        alterations.append(part.alterations)
        filled = stop
    pairs = {name: values[:filled] for name, values in pairs.items()}
    return Tested(with_adjusted(pairs, options), with_adjusted(joined(alterations), options))


def family_of(raw: RawResults) -> Columns:
    return {name: np.concatenate([part[name] for part in raw([name])]) for name in FAMILY}


def finished_chunks(
    raw: RawResults, adjusted: Columns, labels: Labels, fdr: float, chunk_rows: float = np.inf
) -> Iterator[tuple[pd.DataFrame, Pairs]]:
    """The final table in chunks whose sizes do not depend on the shards, each with its pairs' indices."""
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
    status = np.select([gene < 0, clone < 0], [Status.UNKNOWN_GENE, Status.FEW_CELLS], rows["status"])
    rows["status"] = status.astype(np.int8)
    rows.loc[clone < 0, "n1"] = 0
    if rows[["n0", "n1"]].isna().any(axis=None):
        rows = rows.astype({"n0": "Int64", "n1": "Int64"})
    return _finish(own_columns(listed), rows, fdr)


def finish_alterations(results: Columns, labels: Labels, fdr: float) -> pd.DataFrame:
    """From their adjusted results. Where there are no alterations, the table has its headers alone."""
    if not results:
        return pd.DataFrame(columns=list(ALTERATIONS.columns))
    table = results | gene_names(labels, results["gene"], "gene") | verdict_columns(results, fdr)
    table["alteration"] = named(labels.alterations, results["alteration"])
    if "p_adjusted_between" in table:
        table["p_adjusted_between"] = np.where(table["significant"], table["p_adjusted_between"], np.nan)
    if "rests_on_one" in table:
        table["rests_on_one"] = table["rests_on_one"] & table["significant"]
    return pd.DataFrame({name: table[name] for name in ALTERATIONS.columns if name in table}, copy=False)


def pair_names(labels: Labels, pairs: Pairs) -> pd.DataFrame:
    names = labels.set_names if pairs.clone.max(initial=0) >= len(labels.clones) else labels.clones
    genes = gene_names(labels, pairs.gene, labels.headers["gene"])
    return pd.DataFrame({labels.headers["clone"]: named(names, pairs.clone)} | genes)


def gene_names(labels: Labels, gene: np.ndarray, header: str) -> dict[str, pd.Categorical]:
    names = {header: named(labels.genes["id"], gene)}
    if not labels.genes["symbol"].equals(labels.genes["id"]):
        names.setdefault("symbol", named(labels.genes["symbol"], gene))
    return names


def verdict_columns(results: Columns | pd.DataFrame, fdr: float) -> Columns:
    status = pd.Categorical.from_codes(results["status"], list(STATUS_TEXT.values()))
    return {"significant": results["p_adjusted"] < fdr, "status": status}


def clear_of_results(own: pd.DataFrame) -> pd.DataFrame:
    return own.rename(columns={name: f"{name}_input" for name in COLUMNS})


def named(names: Iterable[str], index: np.ndarray) -> pd.Categorical:
    codes, distinct = pd.factorize(pd.Series(names))
    return pd.Categorical.from_codes(codes[index], distinct)


def _finish(names: pd.DataFrame, results: Columns | pd.DataFrame, fdr: float) -> pd.DataFrame:
    values = {**results, **verdict_columns(results, fdr)}
    return pd.DataFrame({**clear_of_results(names), **{name: values[name] for name in COLUMNS}}, copy=False)


def _even_chunks(parts: Iterable[Columns], rows: float) -> Iterator[Columns]:
    waiting: list[Columns] = []
    for part in parts:
        waiting.append(part)
        while sum(len(own["status"]) for own in waiting) > rows:
            whole = joined(waiting)
            yield {name: values[: int(rows)] for name, values in whole.items()}
            waiting = [{name: values[int(rows) :] for name, values in whole.items()}]
    yield joined(waiting)
