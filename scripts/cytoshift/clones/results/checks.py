"""The three null checks, through the engine that tests the real pairs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from cytoshift.clones.design.membership import matched_random_sets
from cytoshift.clones.design.plan import Labels, distinct_pairs
from cytoshift.clones.results.gather import pair_names
from cytoshift.clones.test.engine import Pairs, compare_pairs, usable_clones
from cytoshift.clones.test.experiment import Experiment
from cytoshift.config.clones import TestOptions
from cytoshift.io.matrices.entries import Entries
from cytoshift.io.matrices.store import store_in_memory
from cytoshift.multiple_testing import adjust
from cytoshift.results.clones import NullChecks
from cytoshift.seeds import generator

_MOST_PAIRS = 20_000
_MOST_GENES = 400
_MOST_SIMULATED_COUNTS = 20_000_000
_FEWEST_PAIRS = 50
# A check fails when, at either threshold, p-values are this many times too frequent, beyond chance.
_INFLATED = {0.05: 1.25, 0.001: 2.5}
# Pairs that expect fewer counts can hardly give a small p-value, and would dilute the others.
_TELLING_COUNTS = 3


def null_checks(experiment: Experiment, labels: Labels, options: TestOptions, seed: int) -> NullChecks:
    rng = generator(seed, "null checks")
    real = None if labels.pairs is None else distinct_pairs(labels.pairs)[0]
    clones, genes = _testable(experiment, real, options, rng)
    crossed = rng.choice(len(clones) * len(genes), min(len(clones) * len(genes), _MOST_PAIRS), replace=False)
    mixed = Pairs(clones[crossed % max(len(clones), 1)], genes[crossed // max(len(clones), 1)])
    # With all pairs tested, no pair is unlisted. A random sample of them must then stand in.
    unlisted = slice(None) if real is None else ~np.isin(mixed.gene << 32 | mixed.clone, real.gene << 32 | real.clone)
    shuffled = Pairs(mixed.clone[unlisted], mixed.gene[unlisted])
    few = np.isin(mixed.gene, genes[: max(_MOST_SIMULATED_COUNTS // len(experiment.layout.depth), 10)])
    simulated = Pairs(mixed.clone[few], mixed.gene[few])
    random_sets = replace(experiment, clones=matched_random_sets(experiment.clones, experiment.layout, rng))
    runs = {
        "shuffled pairs": (experiment, shuffled),
        "simulated counts": (_simulated(experiment, np.unique(simulated.gene), rng), simulated),
        "random cell sets": (random_sets, mixed),
    }
    tables = []
    for name, (own, pairs) in runs.items():
        results = compare_pairs(own, pairs, options)[["n1", "mu", "z", "pvalue", "pvalue_between"]].reset_index(
            drop=True
        )
        table = pd.concat([pair_names(labels, pairs).astype(object), results], axis=1).dropna(subset="pvalue")
        table.insert(0, "check", name, allow_duplicates=True)
        tables.append(table)
    verdicts = pd.DataFrame([_verdict(name, table) for name, table in zip(runs, tables, strict=True)])
    return NullChecks(verdicts, pd.concat(tables, ignore_index=True))


def _testable(
    experiment: Experiment, real: Pairs | None, options: TestOptions, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The usable clones, and in random order some expressed genes, among those of the real pairs."""
    mu = experiment.gene_mean
    clones = np.flatnonzero(usable_clones(experiment, options))
    genes = np.flatnonzero((mu >= options.min_mu) & (mu > 0) & ~np.isnan(experiment.theta))
    if real is not None:
        clones, genes = np.intersect1d(clones, real.clone), np.intersect1d(genes, real.gene)
    return clones, rng.permutation(genes)[:_MOST_GENES]


def _simulated(experiment: Experiment, genes: np.ndarray, rng: np.random.Generator) -> Experiment:
    """The same cells and clones, with these genes' counts drawn from their fitted models."""
    store = experiment.store
    cells = np.flatnonzero(experiment.layout.position >= 0).astype(np.int32)

    def slabs() -> Iterator[Entries]:
        for gene in genes:
            mean, theta = (
                experiment.null_fit(gene)[1][experiment.layout.position[cells]],
                experiment.theta[gene],
            )
            counts = rng.negative_binomial(theta, theta / (theta + mean)).astype(np.int32)
            yield Entries(cells[counts > 0], np.full(np.count_nonzero(counts), gene, np.int32), counts[counts > 0])

    drawn = store_in_memory(slabs(), len(store.depth), len(store.gene_total))
    return replace(experiment, store=replace(drawn, depth=store.depth))


def _verdict(name: str, table: pd.DataFrame) -> dict[str, object]:
    pvalues = table["pvalue"].to_numpy()
    row: dict[str, object] = {"check": name, "verdict": _judge(table, "pvalue"), "pairs": len(pvalues)}
    row |= {f"share_below_{level}": (pvalues < level).sum() / max(len(pvalues), 1) for level in _INFLATED}
    row["discoveries"] = int((adjust(pvalues) < 0.05).sum())
    row["verdict_between"] = _judge(table, "pvalue_between")
    return row


def _judge(table: pd.DataFrame, column: str) -> str:
    tested = table.dropna(subset=column)
    if len(tested) < _FEWEST_PAIRS:
        return "too few pairs"
    chances = [
        special.bdtrc((pvalues < level).sum() - 1, len(pvalues), level * factor)
        for pvalues in (tested[column], tested[column][tested["n1"] * tested["mu"] >= _TELLING_COUNTS])
        for level, factor in _INFLATED.items()
    ]
    return "inflated" if min(chances) < 0.005 else "passed"
