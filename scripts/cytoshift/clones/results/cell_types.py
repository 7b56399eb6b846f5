"""Expression within cell types, which tells a clone that changed a gene from one that changed its fate."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cytoshift.clones.design.membership import membership
from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.design.plan import Labels
from cytoshift.clones.design.totals import SetTotals
from cytoshift.clones.results.gather import adjusted_pvalues, gene_names, named, with_adjusted
from cytoshift.clones.test.engine import joined, pair_blocks
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.shards import alteration_pairs
from cytoshift.clones.test.statistics import Columns
from cytoshift.clones.test.status import Status
from cytoshift.config.clones import Testing
from cytoshift.results.clones import ADJUSTED_FOR_TYPE, BY_TYPE, TypeResult

_KEPT = ("n1", "n0", "x1", "x0", "lfc", "lfc_lower", "lfc_upper", "pvalue", "status")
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
    plain = _tested_pairs(experiment, pairs, options)
    nothing = {name: values[:0] for name, values in plain.items()}

    def tested(level: np.ndarray) -> Columns:
        comparison = experiment.comparison.within(experiment.store, level)
        if comparison is None:
            return nothing
        return _tested_pairs(replace(experiment, comparison=comparison), pairs, options)

    adjusted = with_adjusted(tested(code), options)
    parts = [tested(np.where(code == own, 0, -1)) for own in range(len(types.categories))]
    within = with_adjusted(joined(parts), options)
    results = joined([adjusted, within])
    results["cell_type"] = np.repeat(np.arange(len(names)), [len(part["status"]) for part in (adjusted, *parts)])
    results = {name: values[results["status"] == Status.TESTED] for name, values in results.items()}

    columns = results | _names(labels, results) | {"significant": results["p_adjusted"] < fdr}
    columns["cell_type"] = named(names, results["cell_type"])
    table = pd.DataFrame({name: columns[name] for name in BY_TYPE.columns if name in columns}, copy=False)

    hits = pd.DataFrame(plain)[adjusted_pvalues(plain, options)["p_adjusted"] < fdr]
    explained = _explained(hits, pd.DataFrame(adjusted))
    shown = explained.nsmallest(_MOST_EXPLAINED, "pvalue").reset_index(drop=True)
    shown = shown.assign(**_with_their_types(experiment, code, shown, names[1:]), **_names(labels, shown))
    top = table.nsmallest(_TOP_ROWS, "pvalue")
    return table, TypeResult(
        top=top.astype(dict.fromkeys(top.select_dtypes("category"), object)),
        explained=shown.astype(dict.fromkeys(shown.select_dtypes("category"), object)),
        facts={
            "types": len(types.categories),
            "untyped_cells": int(((code < 0) & (experiment.layout.position >= 0)).sum()),
            "hits": len(hits),
            "explained": len(explained),
            "found_adjusted": int((adjusted["p_adjusted"] < fdr).sum()),
            "found_within": int((within["p_adjusted"] < fdr).sum()),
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


def _tested_pairs(experiment: Experiment, pairs: Pairs | None, options: Testing) -> Columns:
    """Just the pairs that count in the adjustment, as most clones have no cell of most types."""
    if pairs is None:
        present = np.flatnonzero(experiment.sets.sizes >= options.min_n)
        pairs = Pairs.crossing(present, np.flatnonzero(experiment.comparison.gene_mean > 0))
    parts = []
    for block in pair_blocks(experiment, pairs, options):
        counted = np.isin(block.columns["status"], [Status.TESTED, Status.LOW_X])
        columns = block.pairs._asdict() | {name: block.columns[name] for name in _KEPT}
        parts.append({name: values[counted] for name, values in columns.items()})
    return joined(parts)


def _names(labels: Labels, results: Columns | pd.DataFrame) -> dict[str, pd.Categorical]:
    clone, gene = np.asarray(results["clone"]), np.asarray(results["gene"])
    return {"clone": named(labels.set_names, clone)} | gene_names(labels, gene, "gene")


def _explained(hits: pd.DataFrame, adjusted: pd.DataFrame) -> pd.DataFrame:
    """The hits of which less than half is left among cells of the same type, on the scale of log fold changes."""
    within = adjusted[["clone", "gene", "lfc"]].rename(columns={"lfc": "lfc_within"})
    both = hits[["clone", "gene", "lfc", "pvalue"]].merge(within)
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
