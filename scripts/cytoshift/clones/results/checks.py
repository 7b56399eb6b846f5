"""The three null checks, through the engine that tests the real pairs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cytoshift.clones.design.comparison import Comparison
from cytoshift.clones.design.membership import matched_random_sets
from cytoshift.clones.design.pairs import Pairs, distinct
from cytoshift.clones.design.plan import Labels
from cytoshift.clones.results.gather import pair_names
from cytoshift.clones.results.verdict import LOOSE, judge, shares_below
from cytoshift.clones.test.engine import compare_pairs, usable_clones
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.kernels.pairs import fit_nulls
from cytoshift.clones.test.shards import alteration_pairs, carrier_pairs
from cytoshift.config.clones import TestOptions
from cytoshift.io.matrices.entries import Entries
from cytoshift.io.matrices.store import store_in_memory
from cytoshift.multiple_testing import adjust
from cytoshift.results.clones import RANDOM_SETS, SHUFFLED, SIMULATED, NullChecks
from cytoshift.seeds import generator

_MOST_PAIRS = 20_000
_MOST_GENES = 400
_MOST_SIMULATED_COUNTS = 20_000_000
_SEVERAL_HITS = 2


def null_checks(experiment: Experiment, labels: Labels, options: TestOptions, seed: int) -> NullChecks:
    rng, comparison = generator(seed, "null checks"), experiment.comparison
    real = None if (listed := labels.listed) is None else _with_related(comparison, listed)
    usable = np.flatnonzero(usable_clones(experiment, options))
    genes = rng.permutation(_expressed_genes(experiment, real, options))[:_MOST_GENES]
    mixed = _sample(usable if real is None else np.intersect1d(usable, real.clone), genes, rng)

    controls = usable[comparison.control[usable]]
    if len(controls) >= (2 if comparison.against_controls else 1):
        runs = {f"control {comparison.kind}": (experiment, _sample(controls, genes, rng))}
    else:
        # With all pairs tested, no pair is unlisted. A random sample of them must then stand in.
        runs = {SHUFFLED: (experiment, mixed if real is None else mixed.take(real.places(mixed) < 0))}
    few = mixed.take(np.isin(mixed.gene, genes[: max(_MOST_SIMULATED_COUNTS // len(experiment.layout.depth), 10)]))
    runs[SIMULATED] = _simulated(experiment, np.unique(few.gene), rng), few
    runs[RANDOM_SETS] = _random_sets(experiment, rng), mixed

    verdicts, tables = [], []
    for name, (own, pairs) in runs.items():
        results = compare_pairs(own, pairs, options)[["n1", "mu", "z", "pvalue", "pvalue_between"]]
        tested = results["pvalue"].notna().to_numpy()
        results, pairs = results[tested].reset_index(drop=True), pairs.take(tested)
        verdicts.append(_verdicts(name, results, pairs))
        table = pd.concat([pair_names(labels, pairs).astype(object), results], axis=1)
        table.insert(0, "check", name, allow_duplicates=True)
        tables.append(table)
    return NullChecks(pd.DataFrame(verdicts), pd.concat(tables, ignore_index=True))


def _with_related(comparison: Comparison, listed: Pairs) -> Pairs:
    """The listed pairs, and those of the other clones of the same alterations, which may be as real."""
    return distinct(listed, carrier_pairs(comparison, alteration_pairs(comparison, listed)))


def _expressed_genes(experiment: Experiment, real: Pairs | None, options: TestOptions) -> np.ndarray:
    mean = experiment.comparison.gene_mean
    genes = np.flatnonzero((mean >= options.min_mu) & (mean > 0) & ~np.isnan(experiment.theta))
    return genes if real is None else np.intersect1d(genes, real.gene)


def _sample(clones: np.ndarray, genes: np.ndarray, rng: np.random.Generator) -> Pairs:
    count = len(clones) * len(genes)
    gene, clone = np.divmod(rng.choice(count, min(count, _MOST_PAIRS), replace=False), max(len(clones), 1))
    return Pairs(clones[clone], genes[gene])


def _random_sets(experiment: Experiment, rng: np.random.Generator) -> Experiment:
    comparison = experiment.comparison
    sets = matched_random_sets(comparison.clones, comparison.layout, rng)
    return replace(experiment, comparison=Comparison.of_sets(comparison.layout, sets, comparison.gene_mean))


def _simulated(experiment: Experiment, genes: np.ndarray, rng: np.random.Generator) -> Experiment:
    """The same cells and clones, with these genes' counts drawn from their fitted models."""
    store, position = experiment.store, experiment.layout.position
    cells = np.flatnonzero(position >= 0).astype(np.int32)

    def slabs() -> Iterator[Entries]:
        for gene, fit in zip(genes, fit_nulls(store, genes, experiment.theta, experiment.layout), strict=True):
            mean, theta = fit.means[position[cells]], experiment.theta[gene]
            counts = rng.negative_binomial(theta, theta / (theta + mean)).astype(np.int32)
            yield Entries(cells[counts > 0], np.full(np.count_nonzero(counts), gene, np.int32), counts[counts > 0])

    drawn = store_in_memory(slabs(), len(store.depth), len(store.gene_total))
    return replace(experiment, store=replace(drawn, depth=store.depth))


def _verdicts(name: str, results: pd.DataFrame, pairs: Pairs) -> dict[str, object]:
    pvalues = results["pvalue"].to_numpy()
    judged = results[_without_clear_effects(pvalues, pairs)] if name == SHUFFLED else results
    counts = (judged["n1"] * judged["mu"]).to_numpy()
    control = None if name in (SHUFFLED, SIMULATED, RANDOM_SETS) else pairs.clone
    main, between = (
        judge(judged[column].to_numpy(), counts, name == SHUFFLED, control) for column in ("pvalue", "pvalue_between")
    )
    return {
        "check": name,
        "verdict": main.verdict,
        "pairs": len(pvalues),
        **shares_below(pvalues),
        "discoveries": int((adjust(pvalues) < 0.05).sum()),
        "verdict_between": between.verdict,
        "judged_at": main.threshold,
        "share_judged": main.share,
    }


def _without_clear_effects(pvalues: np.ndarray, pairs: Pairs) -> np.ndarray:
    """Leaves out the clones and the genes that have several clear hits, but never over half of either.

    Real effects, even a response that many clones share, lie in some clones and some genes, and bring weaker ones
    with them. Inherited differences are everywhere, and so remain.
    """
    clear, kept = adjust(pvalues) < LOOSE, np.ones(len(pvalues), bool)
    for index in pairs:
        place = np.unique(index, return_inverse=True)[1]
        hits = np.bincount(place, clear)
        most = np.argsort(-hits, kind="stable")[: len(hits) // 2]
        kept &= ~np.isin(place, most[hits[most] >= _SEVERAL_HITS])
    return kept
