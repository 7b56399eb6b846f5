"""Expression within cell types, which tells a clone that changed a gene from one that changed its fate."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cytoshift.clones.design.membership import membership
from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.design.plan import Labels
from cytoshift.clones.design.totals import SetTotals
from cytoshift.clones.results.gather import gene_names, named, skipped_tests
from cytoshift.clones.test.engine import pair_blocks
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.shards import alteration_pairs
from cytoshift.clones.test.statistics import Columns
from cytoshift.clones.test.status import Status
from cytoshift.config.clones import Testing
from cytoshift.multiple_testing import adjust
from cytoshift.results.clones import ADJUSTED_FOR_TYPE, BY_TYPE, TypeResult

_KEPT: dict[str, type] = {"clone": np.int32, "gene": np.int32, "n1": np.int64, "n0": np.int64}
_KEPT |= dict.fromkeys(("x1", "x0", "lfc", "lfc_lower", "lfc_upper", "pvalue"), np.float64)
_TOP_ROWS = 2000
_MOST_EXPLAINED = 50_000


def compare_within_types(
    experiment: Experiment, labels: Labels, options: Testing, fdr: float
) -> tuple[pd.DataFrame, TypeResult]:
    """The whole table, and what a report shows of it. A screen with targets is tested by target."""
    assert labels.cell_types is not None
    types = labels.cell_types["cell_type"].astype("category").array
    code, names = types.codes.astype(int), [ADJUSTED_FOR_TYPE, *types.categories]
    pairs = _main_pairs(experiment, labels)
    plain = _Rows()
    plain.test(experiment, pairs, options)
    found = plain.adjusted(options) < fdr
    hits = pd.DataFrame({name: values[found] for name, values in plain.columns.items()})
    del plain

    rows = _Rows()
    for level in (code, *(np.where(code == own, 0, -1) for own in range(len(types.categories)))):
        comparison = experiment.comparison.within(experiment.store, level)
        rows.test(replace(experiment, comparison=comparison) if comparison else None, pairs, options)
    results, across = rows.columns, rows.sizes[0]
    p_adjusted = np.r_[rows.adjusted(options, slice(1)), rows.adjusted(options, slice(1, None))]
    columns = results | _names(labels, results) | {"p_adjusted": p_adjusted, "significant": p_adjusted < fdr}
    columns["cell_type"] = named(names, np.arange(len(names))).repeat(rows.sizes)
    table = pd.DataFrame({name: columns[name] for name in BY_TYPE.columns if name in columns}, copy=False)

    explained = _explained(hits, {name: values[:across] for name, values in results.items()})
    shown = explained.nsmallest(_MOST_EXPLAINED, "pvalue").reset_index(drop=True)
    shown = shown.assign(**_with_their_types(experiment, code, shown, names[1:]), **_names(labels, shown))
    top = table.take(_smallest(results["pvalue"], _TOP_ROWS))
    return table, TypeResult(
        top=top.astype(dict.fromkeys(top.select_dtypes("category"), object)),
        explained=shown.astype(dict.fromkeys(shown.select_dtypes("category"), object)),
        facts={
            "types": len(types.categories),
            "untyped_cells": int(((code < 0) & (experiment.layout.position >= 0)).sum()),
            "hits": len(hits),
            "explained": len(explained),
            "found_adjusted": int(columns["significant"][:across].sum()),
            "found_within": int(columns["significant"][across:].sum()),
        },
    )


def _main_pairs(experiment: Experiment, labels: Labels) -> Pairs | None:
    comparison, listed = experiment.comparison, labels.listed
    if not comparison.pools_targets:
        return listed
    if listed is None:
        targets = Pairs.crossing(np.arange(len(labels.alterations)), np.arange(len(labels.genes)))
    else:
        targets = alteration_pairs(comparison, listed)
    return Pairs(comparison.n_clones + targets.clone, targets.gene)


class _Rows:
    """The tested pairs of one comparison after another. They can be many millions, so each column grows in place."""

    def __init__(self) -> None:
        self._bytes = {name: bytearray() for name in _KEPT}
        self.sizes: list[int] = []
        self._skipped: list[int] = []  # by min_x

    @property
    def columns(self) -> Columns:
        return {name: np.frombuffer(self._bytes[name], kind) for name, kind in _KEPT.items()}

    def test(self, experiment: Experiment | None, pairs: Pairs | None, options: Testing) -> None:
        """`experiment` is None where there are no cells to compare with."""
        self.sizes.append(0)
        self._skipped.append(0)
        if experiment is None:
            return
        if pairs is None:  # most clones have no cell of most types
            present = np.flatnonzero(experiment.sets.sizes >= options.min_n)
            pairs = Pairs.crossing(present, np.flatnonzero(experiment.comparison.gene_mean > 0))
        for block in pair_blocks(experiment, pairs, options, between=False):
            columns = block.pairs._asdict() | block.columns
            tested = np.flatnonzero(columns["status"] == Status.TESTED)
            for name, kind in _KEPT.items():
                self._bytes[name].extend(columns[name][tested].astype(kind, copy=False).data)
            self.sizes[-1] += len(tested)
            self._skipped[-1] += skipped_tests(columns["status"], options)

    def adjusted(self, options: Testing, comparisons: slice = slice(None)) -> np.ndarray:
        """The p-values of some consecutive comparisons, as one family."""
        first, size = sum(self.sizes[: comparisons.start or 0]), sum(self.sizes[comparisons])
        return adjust(self.columns["pvalue"][first : first + size], options.adjust, sum(self._skipped[comparisons]))


def _smallest(values: np.ndarray, count: int) -> np.ndarray:
    """Their places, in order. pandas would copy the whole table to find them."""
    if len(values) <= count:
        return np.argsort(values, kind="stable")
    near = np.flatnonzero(values <= np.partition(values, count)[count])
    return near[np.argsort(values[near], kind="stable")[:count]]


def _names(labels: Labels, results: Columns | pd.DataFrame) -> dict[str, pd.Categorical]:
    clone, gene = np.asarray(results["clone"]), np.asarray(results["gene"])
    return {"clone": named(labels.set_names, clone)} | gene_names(labels, gene, "gene")


def _explained(hits: pd.DataFrame, adjusted: Columns) -> pd.DataFrame:
    """The hits of which less than half is left among cells of the same type, on the scale of log fold changes."""
    place = Pairs(adjusted["clone"], adjusted["gene"]).places(Pairs(hits["clone"].to_numpy(), hits["gene"].to_numpy()))
    both = hits.loc[place >= 0, ["clone", "gene", "lfc", "pvalue"]].assign(
        lfc_within=adjusted["lfc"][place[place >= 0]]
    )
    return both[both["lfc_within"] / both["lfc"] < 0.5]


def _with_their_types(experiment: Experiment, code: np.ndarray, hits: pd.DataFrame, names: list[str]) -> Columns:
    """For each hit, the type whose share does most to explain it, with that share in the clone and outside it."""
    layout, sets = experiment.layout, experiment.sets
    cell_type = code[layout.matrix_rows]
    typed = np.flatnonzero(cell_type >= 0)
    members = membership(cell_type[typed], typed, len(names))
    genes, gene = np.unique(hits["gene"], return_inverse=True)
    rate = SetTotals(experiment.store, layout, members).counts(genes) / np.maximum(members.sums(layout.depth), 1)

    own = np.column_stack([sets.sums(cell_type == level) for level in range(len(names))])[hits["clone"]]
    usual = members.sums(layout.reference)
    own, usual = own / np.maximum(own.sum(1, keepdims=True), 1), usual / max(usual.sum(), 1)
    best = ((own - usual) * rate[gene] * np.sign(hits["lfc"].to_numpy())[:, None]).argmax(1)
    return {"cell_type": np.array(names, object)[best], "share": own[np.arange(len(best)), best], "usual": usual[best]}
