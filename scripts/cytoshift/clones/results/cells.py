"""The cells behind pairs, for figures."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from cytoshift.clones.design.plan import Labels
from cytoshift.clones.test.experiment import Experiment

_CELLS_A_SIDE = 150
_MOST_HITS = 1000
_LEADING_EACH_WAY = 3
_MOST_COUNTS = 10_000_000  # each gene costs a pass over all cells
_SIDES = ["other cells", "clone"]


class HitCells(NamedTuple):
    """Both have `pair` (a name and a gene's symbol, on two lines), `of_alteration`, and `cells`, which is the side."""

    hit_cells: pd.DataFrame  # a sample of the cells, with counts scaled to the mean cell
    hit_model: pd.DataFrame  # the mean, the model's range that should hold 95% of cells, and the gene's `listed_as`


def hit_list(hits: pd.DataFrame, gene_header: str, of_alteration: bool) -> pd.DataFrame:
    """The strongest few in each direction come first, however many stronger ones go the other way."""
    rows = hits[["_clone", "_gene", "lfc"]].astype(float)
    rows = rows.assign(of_alteration=of_alteration, listed_as=hits.get("symbol", hits[gene_header]).astype(str))
    later = rows.groupby(rows["lfc"] > 0).cumcount() >= _LEADING_EACH_WAY
    return rows.iloc[np.argsort(later.to_numpy(), kind="stable")]


def cells_of_hits(
    experiment: Experiment, labels: Labels, lists: Sequence[pd.DataFrame], rng: np.random.Generator
) -> HitCells:
    """For as many hits as is quick. The lists are from `hit_list`, and come in order of importance."""
    shares_symbol = labels.genes["symbol"].duplicated(keep=False).to_numpy()
    hits = pd.concat(lists).drop_duplicates(["_clone", "_gene", "of_alteration"])
    hits = hits[~shares_symbol[hits["_gene"].to_numpy(int)]].head(_MOST_HITS)
    genes = hits["_gene"].unique()[: max(_MOST_COUNTS // len(experiment.layout.depth), 2 * _LEADING_EACH_WAY)]
    return cells_of_pairs(experiment, labels, hits[hits["_gene"].isin(genes)], rng, _CELLS_A_SIDE)


def cells_of_pairs(
    experiment: Experiment, labels: Labels, pairs: pd.DataFrame, rng: np.random.Generator, most: int
) -> HitCells:
    """`pairs` has the columns of a `hit_list`. Its index `_clone` runs over clones and then alterations."""
    if pairs.empty:
        return HitCells(pd.DataFrame(), pd.DataFrame())
    sets, genes, lfc = pairs["_clone"].to_numpy(int), pairs["_gene"].to_numpy(int), pairs["lfc"].to_numpy(float)
    is_reference = experiment.layout.reference.astype(bool)
    reference = rng.permutation(np.flatnonzero(is_reference))
    means, drawn = np.empty((len(pairs), 2)), [np.empty(0)] * (2 * len(pairs))
    for gene in np.unique(genes):
        counts, expected = experiment.null_fit(gene)
        scaled = np.divide(counts * expected.mean(), expected, out=np.zeros(len(counts)), where=expected > 0)
        total, expected_total = counts[is_reference].sum(), expected[is_reference].sum()
        for row in np.flatnonzero(genes == gene):
            own = _cells_of(experiment, sets[row])
            among = own[is_reference[own]]
            observed = np.array([total - counts[among].sum(), counts[own].sum()])
            means[row] = expected.mean() * observed / [expected_total - expected[among].sum(), expected[own].sum()]
            others = reference[: most + len(among)]
            drawn[2 * row] = scaled[others[~np.isin(others, among)][:most]]
            drawn[2 * row + 1] = scaled[rng.permutation(own)[:most]]

    names, symbols = labels.set_names, labels.genes["symbol"].to_numpy()
    pair = [f"{names[own]}\n{symbols[gene]}" for own, gene in zip(sets, genes, strict=True)]
    sides = pd.DataFrame(
        {
            "pair": pd.Categorical(np.repeat(pair, 2)),
            "of_alteration": np.repeat(pairs["of_alteration"].to_numpy(bool), 2),
            "cells": pd.Categorical(_SIDES * len(pairs)),
        }
    )
    mean, theta = means.ravel(), np.repeat(experiment.theta[genes], 2)
    lower, upper = (np.ceil(special.nbdtrik(level, theta, theta / (theta + mean + 1e-6))) for level in (0.025, 0.975))
    cells = sides.iloc[np.repeat(np.arange(len(sides)), list(map(len, drawn)))].reset_index(drop=True)
    return HitCells(
        cells.assign(count=np.concatenate(drawn).astype(np.float32)),
        sides.assign(
            listed_as=np.repeat(pairs["listed_as"].to_numpy(), 2),
            lfc=np.repeat(lfc, 2),
            mean=mean,
            lower=lower,
            upper=upper,
        ),
    )


def _cells_of(experiment: Experiment, index: int) -> np.ndarray:
    """Only a screen's targets are sets of their own. An alteration of clones has the cells of its carriers."""
    comparison = experiment.comparison
    if index < len(comparison.sets.sizes):
        return comparison.sets.cells_of(index)
    carriers = comparison.carriers[[index - comparison.n_clones]].nonzero()[1]
    return np.unique(np.concatenate([comparison.sets.cells_of(clone) for clone in carriers]))
