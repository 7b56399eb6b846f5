"""Keeps, as the final table streams past, the little of it that a report shows."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from cytoshift.clones.design.plan import Labels, distinct_pairs
from cytoshift.clones.results.evaluation import evaluate
from cytoshift.clones.results.gather import adjust_results, finish_listed
from cytoshift.clones.test.engine import Pairs, compare_pairs
from cytoshift.clones.test.experiment import Experiment
from cytoshift.config.clones import Testing
from cytoshift.io.clones.pairs import EXPECTED
from cytoshift.results.clones import CloneFacts, CloneResult, Tally
from cytoshift.seeds import generator

_TOP_PAIRS = 2000
_BACKGROUND_PAIRS = 20_000
_PLOTTED_HITS = 3  # in each direction
_PLOTTED_CELLS = 400


def _tally(table: pd.DataFrame) -> Tally:
    return {"listed": len(table), "tested": int(table["pvalue"].count()), "found": int(table["significant"].sum())}


class Digest:
    def __init__(self, experiment: Experiment, labels: Labels, options: Testing, fdr: float, seed: int) -> None:
        self.experiment, self.labels, self.options, self.fdr = experiment, labels, options, fdr
        self.rng = generator(seed, "digest")
        self.total = len(labels.clones) * len(labels.genes) if labels.pairs is None else len(labels.pairs)
        self.statuses: Counter[str] = Counter()
        self.calls: Counter[str] = Counter()
        self.kept: list[pd.DataFrame] = []
        self.evaluation: tuple[Any, pd.DataFrame] = (None, pd.DataFrame())

    def add(self, chunk: pd.DataFrame, pairs: Pairs) -> None:
        self.statuses.update(chunk["status"].value_counts().to_dict())
        significant, pvalue = chunk["significant"].to_numpy(), chunk["pvalue"].to_numpy()
        self.calls.update(
            down=int((chunk["lfc"][significant] < 0).sum()),
            up=int((chunk["lfc"][significant] >= 0).sum()),
            between_tested=int(chunk["pvalue_between"].notna().sum()),
            between=int((chunk["p_adjusted_between"] < self.fdr).sum()),
        )
        sampled = self.rng.random(len(chunk)) < _BACKGROUND_PAIRS / max(self.total, 1)
        keep = sampled.copy()
        keep[np.argpartition(pvalue, _TOP_PAIRS)[:_TOP_PAIRS] if len(chunk) > _TOP_PAIRS else slice(None)] = True
        keep &= ~np.isnan(pvalue)
        self.kept.append(chunk[keep].assign(_clone=pairs.clone[keep], _gene=pairs.gene[keep], _sampled=sampled[keep]))
        if EXPECTED in chunk:
            self.evaluation = evaluate(chunk)

    def _positive_controls(self) -> pd.DataFrame | None:
        """Tested as a family of their own, whether or not they are among the pairs."""
        listed = self.labels.positives
        if listed is None:
            return None
        results = compare_pairs(self.experiment, distinct_pairs(listed)[0], self.options)
        results = results.assign(**adjust_results(lambda name: results[name].to_numpy(), self.options))
        return finish_listed(results, listed, self.fdr)

    def result(self, dispersion: pd.DataFrame, alterations: pd.DataFrame) -> CloneResult:
        experiment, labels = self.experiment, self.labels
        kept = pd.concat(self.kept, ignore_index=True).sort_values("pvalue", kind="stable", ignore_index=True)
        kept = kept.astype(dict.fromkeys(kept.select_dtypes("category"), object))
        top, background = kept.iloc[:_TOP_PAIRS], kept.iloc[_TOP_PAIRS:]
        background = background[background["_sampled"]].reset_index(drop=True)
        sizes, positives = experiment.clones.sizes, self._positive_controls()
        depths = experiment.clones.sums(experiment.layout.depth)
        facts: CloneFacts = {
            "headers": labels.headers,
            "test": self.options.test,
            "alternative": self.options.alternative,
            "adjust": self.options.adjust,
            "fdr": self.fdr,
            "cells": len(experiment.layout.depth),
            "genes": len(labels.genes),
            "mean_depth": float(experiment.layout.depth.mean()),
            "pairs": self.total,
            "all_pairs": labels.pairs is None,
            "statuses": {status: count for status, count in self.statuses.items() if count},
            "calls": {name: self.calls[name] for name in ("down", "up", "between_tested", "between")},
            "positives": None if positives is None else _tally(positives),
            "alterations": None if labels.alterations is None else _tally(alterations),
            "evaluation": self.evaluation[0],
            "repairs": labels.repairs,
            "notes": labels.notes,
        }
        return CloneResult(
            top=top.drop(columns=["_clone", "_gene", "_sampled"]),
            background=background[[name for name in ("lfc", "pvalue", "significant", "distance") if name in kept]],
            clones=labels.clones.assign(cells=sizes, mean_depth=depths / np.maximum(sizes, 1)),
            dispersion=dispersion,
            **self._hits(top),
            alterations=alterations.nsmallest(_TOP_PAIRS, "pvalue"),
            positives=pd.DataFrame() if positives is None else positives,
            errors=self.evaluation[1],
            facts=facts,
        )

    def _hits(self, top: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """For the strongest calls: counts scaled to the mean cell, and the model's mean and 95% range."""
        called = top[top["significant"]].drop_duplicates(["_clone", "_gene"])
        hits = pd.concat([called[called["lfc"] < 0].head(_PLOTTED_HITS), called[called["lfc"] > 0].head(_PLOTTED_HITS)])
        cells, model = [], []
        for _, hit in hits.iterrows():
            counts, expected = self.experiment.null_fit(hit["_gene"])
            scaled = counts * expected.mean() / expected
            own = self.experiment.clones.cells_of(hit["_clone"])
            others = np.setdiff1d(np.flatnonzero(self.experiment.layout.reference), own)
            pair = f"{self.labels.clones['clone'][hit['_clone']]}\n{self.labels.genes['symbol'][hit['_gene']]}"
            rest_mean = counts[others].sum() / expected[others].sum() * expected.mean()
            for side, members, mean in (
                ("other cells", others, rest_mean),
                ("clone", own, rest_mean * 2 ** hit["lfc"]),
            ):
                shown = self.rng.permutation(members)[:_PLOTTED_CELLS]
                cells.append(pd.DataFrame({"pair": pair, "cells": side, "count": scaled[shown]}))
                bounds = np.ceil(special.nbdtrik([0.025, 0.975], hit["theta"], hit["theta"] / (hit["theta"] + mean)))
                model.append(
                    {
                        "pair": pair,
                        "cells": side,
                        "lfc": hit["lfc"],
                        "mean": mean,
                        "lower": bounds[0],
                        "upper": bounds[1],
                    }
                )
        return {
            "hit_cells": pd.concat(cells or [pd.DataFrame()], ignore_index=True),
            "hit_model": pd.DataFrame(model),
        }
