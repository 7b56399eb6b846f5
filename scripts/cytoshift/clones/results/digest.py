"""Keeps, as the final table streams past, the little of it that a report shows."""

from collections import Counter

import numpy as np
import pandas as pd

from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.design.plan import Labels
from cytoshift.clones.results.cells import cells_of_hits, hit_list
from cytoshift.clones.results.evaluation import evaluate
from cytoshift.clones.test.experiment import Experiment
from cytoshift.config.clones import Reporting
from cytoshift.errors import examples
from cytoshift.io.clones.pairs import EXPECTED
from cytoshift.results.clones import CloneFacts, CloneResult, Tally
from cytoshift.seeds import generator

_TOP_PAIRS = 2000
_BACKGROUND_PAIRS = 20_000
_INDICES = ["_clone", "_gene"]


class Digest:
    def __init__(self, experiment: Experiment, labels: Labels, options: Reporting) -> None:
        self.experiment, self.labels, self.options, self.fdr = experiment, labels, options, options.fdr
        self.rng = generator(options.seed, "digest")
        self.statuses: Counter[str] = Counter()
        self.calls: Counter[str] = Counter()
        self.kept: list[pd.DataFrame] = []
        self.evaluation: dict[str, float | None] | None = None
        self.errors = pd.DataFrame()

    def add(self, chunk: pd.DataFrame, pairs: Pairs) -> None:
        self.statuses.update(chunk["status"].value_counts().to_dict())
        significant, pvalue = chunk["significant"].to_numpy(), chunk["pvalue"].to_numpy()
        self.calls.update(
            down=int((chunk["lfc"][significant] < 0).sum()),
            up=int((chunk["lfc"][significant] >= 0).sum()),
            in_controls=int(
                np.isin(pairs.clone[significant], np.flatnonzero(self.experiment.comparison.control)).sum()
            ),
            between_tested=int(chunk["pvalue_between"].notna().sum()),
            between=int((chunk["p_adjusted_between"] < self.fdr).sum()),
        )
        sampled = self.rng.random(len(chunk)) < _BACKGROUND_PAIRS / max(self.labels.rows, 1)
        keep = sampled.copy()
        keep[_smallest(pvalue)] = keep[_smallest(chunk["pvalue_between"].to_numpy())] = True
        keep &= ~np.isnan(pvalue)
        self.kept.append(chunk[keep].assign(_clone=pairs.clone[keep], _gene=pairs.gene[keep], _sampled=sampled[keep]))
        if EXPECTED in chunk:
            self.evaluation, self.errors = evaluate(chunk)

    def result(
        self,
        dispersion: pd.DataFrame,
        alterations: pd.DataFrame,
        of_alterations: Pairs,
        positives: pd.DataFrame | None,
        controls_differ: bool,
    ) -> CloneResult:
        """`of_alterations` are the indices of that table's rows."""
        comparison, labels = self.experiment.comparison, self.labels
        kept = _strongest(pd.concat(self.kept, ignore_index=True), "pvalue")
        top, rest = kept.iloc[:_TOP_PAIRS], kept.iloc[_TOP_PAIRS:]
        between = _strongest(kept[kept["p_adjusted_between"] < self.fdr], "pvalue_between").head(_TOP_PAIRS)
        indexed = alterations.assign(_clone=comparison.n_clones + of_alterations.clone, _gene=of_alterations.gene)
        top_alterations = _strongest(indexed.iloc[_smallest(indexed["pvalue"].to_numpy(float))], "pvalue")
        sizes, depths = comparison.clones.sizes, comparison.clones.sums(comparison.layout.depth)
        clones = {"clone": labels.clones, "control": comparison.control, "cells": sizes}
        shown = [*labels.headers.values(), "symbol", "lfc", "pvalue", "p_adjusted", "significant", "distance"]
        hits = [hit_list(own, labels.headers["gene"], False) for own in (between, top[top["significant"]])]
        if labels.alterations:
            hits.insert(0, hit_list(top_alterations[top_alterations["significant"]], "gene", True))
        cells = cells_of_hits(self.experiment, labels, hits, self.rng)
        return CloneResult(
            top=top.drop(columns=[*_INDICES, "_sampled"]),
            top_between=between.drop(columns=[*_INDICES, "_sampled"]),
            background=rest.loc[rest["_sampled"], rest.columns.intersection(shown)].reset_index(drop=True),
            clones=pd.DataFrame(clones | {"mean_depth": depths / np.maximum(sizes, 1)}),
            dispersion=dispersion,
            hit_cells=cells.hit_cells,
            hit_model=cells.hit_model,
            alterations=top_alterations.drop(columns=_INDICES),
            hits_by_alteration=_hits_by_alteration(alterations, self.fdr),
            positives=pd.DataFrame() if positives is None else positives,
            errors=self.errors,
            facts=self._facts(alterations, positives, controls_differ),
        )

    def _facts(self, alterations: pd.DataFrame, positives: pd.DataFrame | None, controls_differ: bool) -> CloneFacts:
        comparison, labels, layout = self.experiment.comparison, self.labels, self.experiment.layout
        return {
            "kind": comparison.kind,
            "multiplicity": comparison.multiplicity,
            "against_controls": comparison.against_controls,
            "controls_differ_in_hits": controls_differ,
            "reference_cells": int(layout.reference.sum()),
            "batches": layout.groups,
            "headers": labels.headers,
            "test": self.options.test,
            "alternative": self.options.alternative,
            "adjust": self.options.adjust,
            "fdr": self.fdr,
            "cells": len(layout.depth),
            "genes": len(labels.genes),
            "mean_depth": float(layout.depth.mean()),
            "pairs": self.labels.rows,
            "all_pairs": labels.pairs is None,
            "statuses": {status: count for status, count in self.statuses.items() if count},
            "calls": {name: self.calls[name] for name in ("down", "up", "in_controls", "between_tested", "between")},
            "positives": None if positives is None else _tally(positives),
            "alterations": _tally(alterations) if labels.alterations else None,
            "evaluation": self.evaluation,
            "repairs": comparison.repairs,
            "notes": [*labels.notes, *self._without_target()],
        }

    def _without_target(self) -> list[str]:
        comparison = self.experiment.comparison
        if not comparison.pools_targets:
            return []
        lone = comparison.units[: comparison.n_clones] & ~comparison.control & (comparison.clones.sizes > 0)
        names = [self.labels.clones[guide] for guide in np.flatnonzero(lone)]
        note = (
            f"{len(names):,} of the guides have no target and are no controls: {examples(names)}. They were tested "
            "singly, so look for their hits among the results by guide."
        )
        return [note] if names else []


def _smallest(pvalues: np.ndarray) -> np.ndarray:
    tested = np.flatnonzero(~np.isnan(pvalues))
    if len(tested) <= _TOP_PAIRS:
        return tested
    return np.sort(tested[np.argpartition(pvalues[tested], _TOP_PAIRS)[:_TOP_PAIRS]])


def _strongest(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Strongest first. P-values have a floor, so the size of the change breaks ties."""
    order = np.lexsort((-np.abs(table["lfc"].to_numpy(float)), table[column].to_numpy(float)))
    table = table.iloc[order].reset_index(drop=True)
    return table.astype(dict.fromkeys(table.select_dtypes("category"), object))


def _tally(table: pd.DataFrame) -> Tally:
    return {"listed": len(table), "tested": int(table["pvalue"].count()), "found": int(table["significant"].sum())}


def _hits_by_alteration(alterations: pd.DataFrame, fdr: float) -> pd.DataFrame:
    """By each of the adjusted p-values that a summary may go by."""
    columns = alterations.columns.intersection(["p_adjusted", "p_adjusted_between"])
    counts = [_hit_counts(alterations, alterations[column] < fdr).assign(judged_by=column) for column in columns]
    return pd.concat(counts, ignore_index=True)


def _hit_counts(alterations: pd.DataFrame, hit: pd.Series) -> pd.DataFrame:
    tested = alterations["pvalue"].notna()
    counts = pd.DataFrame(
        {"tested": tested, "down": hit & (alterations["lfc"] < 0), "up": hit & (alterations["lfc"] >= 0)}
    )
    if "rests_on_one" in alterations:
        counts["rests_on_one"] = hit & alterations["rests_on_one"].astype(bool)
    groups = alterations["alteration"]
    sizes = alterations[["n_clones", "n1"]].groupby(groups, observed=True).max()
    table = sizes.join(counts.groupby(groups, observed=True).sum()).reset_index().astype({"alteration": object})
    table = table[table["tested"] > 0]
    return table.iloc[np.argsort(-(table["down"] + table["up"]), kind="stable")].reset_index(drop=True)
