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
    hit_model: pd.DataFrame  # the model's mean, and the range that should hold 95% of cells


def cells_of_hits(
    experiment: Experiment, labels: Labels, lists: Sequence[pd.DataFrame], rng: np.random.Generator
) -> HitCells:
    """For as many hits as is quick. The lists, and the rows of each, come in order of importance."""
    shares_symbol = labels.genes["symbol"].duplicated(keep=False).to_numpy()
    chosen = [_leading(hits[["_clone", "_gene", "lfc"]].astype(float)) for hits in lists]
    hits = pd.concat(chosen).drop_duplicates(["_clone", "_gene"])
    hits = hits[~shares_symbol[hits["_gene"].to_numpy(int)]].head(_MOST_HITS)
    genes = hits["_gene"].unique()[: max(_MOST_COUNTS // len(experiment.layout.depth), 2 * _LEADING_EACH_WAY)]
    return cells_of_pairs(experiment, labels, hits[hits["_gene"].isin(genes)], rng, _CELLS_A_SIDE)


def _leading(hits: pd.DataFrame) -> pd.DataFrame:
    """The strongest few in each direction come first, however many stronger ones go the other way."""
    later = hits.groupby(hits["lfc"] > 0).cumcount() >= _LEADING_EACH_WAY
    return hits.iloc[np.argsort(later.to_numpy(), kind="stable")]


def cells_of_pairs(
    experiment: Experiment, labels: Labels, pairs: pd.DataFrame, rng: np.random.Generator, most: int
) -> HitCells:
    """`pairs` has `lfc`, and the indices `_clone` (among clones and then alterations) and `_gene`."""
    if pairs.empty:
        return HitCells(pd.DataFrame(), pd.DataFrame())
    sets, genes, lfc = pairs["_clone"].to_numpy(int), pairs["_gene"].to_numpy(int), pairs["lfc"].to_numpy(float)
    is_reference = experiment.layout.reference.astype(bool)
    reference = rng.permutation(np.flatnonzero(is_reference))
    usual, drawn = np.empty(len(pairs)), [np.empty(0)] * (2 * len(pairs))
    for gene in np.unique(genes):
        counts, expected = experiment.null_fit(gene)
        scaled = np.divide(counts * expected.mean(), expected, out=np.zeros(len(counts)), where=expected > 0)
        total, expected_total = counts[is_reference].sum(), expected[is_reference].sum()
        for row in np.flatnonzero(genes == gene):
            own = experiment.sets.cells_of(sets[row])
            among = own[is_reference[own]]
            usual[row] = expected.mean() * (total - counts[among].sum()) / (expected_total - expected[among].sum())
            others = reference[: most + len(among)]
            drawn[2 * row] = scaled[others[~np.isin(others, among)][:most]]
            drawn[2 * row + 1] = scaled[rng.permutation(own)[:most]]

    names, symbols = labels.set_names, labels.genes["symbol"].to_numpy()
    pair = [f"{names[own]}\n{symbols[gene]}" for own, gene in zip(sets, genes, strict=True)]
    sides = pd.DataFrame(
        {
            "pair": pd.Categorical(np.repeat(pair, 2)),
            "of_alteration": np.repeat(sets >= len(labels.clones), 2),
            "cells": pd.Categorical(_SIDES * len(pairs)),
        }
    )
    mean, theta = np.column_stack([usual, usual * 2**lfc]).ravel(), np.repeat(experiment.theta[genes], 2)
    lower, upper = (np.ceil(special.nbdtrik(level, theta, theta / (theta + mean))) for level in (0.025, 0.975))
    cells = sides.iloc[np.repeat(np.arange(len(sides)), list(map(len, drawn)))].reset_index(drop=True)
    return HitCells(
        cells.assign(count=np.concatenate(drawn).astype(np.float32)),
        sides.assign(lfc=np.repeat(lfc, 2), mean=mean, lower=lower, upper=upper),
    )
