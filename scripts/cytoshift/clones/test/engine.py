"""Tests clone and gene pairs. Discovery, the null checks and power analyses all come through here."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytoshift.clones.test import between, intervals
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.kernels.pairs import FIELDS, fit_genes
from cytoshift.clones.test.statistics import Columns, pair_statistics
from cytoshift.clones.test.status import Status
from cytoshift.config.clones import TestOptions

_PAIRS_PER_BLOCK = 60_000


class Pairs(NamedTuple):
    """Indices of clones and genes."""

    clone: np.ndarray
    gene: np.ndarray


class Block(NamedTuple):
    genes: np.ndarray
    rows: np.ndarray  # each pair's place among all the pairs
    columns: Columns
    clone_means: between.CloneMeans


def compare_pairs(experiment: Experiment, pairs: Pairs, options: TestOptions) -> pd.DataFrame:
    """Unadjusted results, in the order of `pairs`."""
    blocks = list(pair_blocks(experiment, pairs, options))
    rows = np.concatenate([block.rows for block in blocks])
    return pd.DataFrame(joined([block.columns for block in blocks]), rows).sort_index()


def joined(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def pair_blocks(
    experiment: Experiment, pairs: Pairs | None, options: TestOptions, genes: np.ndarray | None = None
) -> Iterator[Block]:
    """Results, a few genes at a time, and at least one block. Without `pairs`, every clone meets every gene."""
    clones = len(experiment.clones.sizes)
    if pairs is not None:
        by_gene = np.argsort(pairs.gene, kind="stable")
        gene_start = np.searchsorted(pairs.gene[by_gene], np.arange(len(experiment.theta) + 1))
        genes = np.flatnonzero(np.diff(gene_start)) if genes is None else genes[np.diff(gene_start)[genes] > 0]
    elif genes is None:
        genes = np.arange(len(experiment.theta))

    tester = _Tester(experiment, options)
    for block in experiment.store.blocks(genes, _PAIRS_PER_BLOCK // max(clones, 1)) or [genes]:
        if pairs is None:
            rows = (block[:, None] * clones + np.arange(clones)).ravel()
            yield tester.run(block, np.full(len(block), clones), rows % max(clones, 1), rows)
        else:
            rows = np.concatenate([by_gene[:0], *(by_gene[gene_start[g] : gene_start[g + 1]] for g in block)])
            yield tester.run(block, np.diff(gene_start)[block], pairs.clone[rows], rows)


def usable_clones(experiment: Experiment, options: TestOptions) -> np.ndarray:
    return experiment.clones.sizes >= options.min_n


class _Tester:
    def __init__(self, experiment: Experiment, options: TestOptions) -> None:
        self.experiment, self.options = experiment, options
        self.mu = experiment.gene_mean
        self.n1, self.n0 = experiment.clones.sizes, experiment.other_cells()
        self.usable = usable_clones(experiment, options)
        layout = experiment.layout
        self.mean_depth = layout.depth.mean()
        self.clone_depth = experiment.clones.sums(layout.depth)
        self.coefficients = len(layout.group_start) + len(layout.numeric)

    def run(self, genes: np.ndarray, pairs_of_gene: np.ndarray, clone: np.ndarray, rows: np.ndarray) -> Block:
        experiment, options = self.experiment, self.options
        local = np.repeat(np.arange(len(genes)), pairs_of_gene)
        expressed = (self.mu[genes] >= options.min_mu) & (self.mu[genes] > 0)
        means = np.full((2, len(genes), len(self.n1)), np.nan)
        fitted = fit_genes(
            *experiment.store.read(genes),
            np.where(expressed, experiment.theta[genes], np.nan),
            np.r_[0, np.cumsum(pairs_of_gene)].astype(np.int64),
            clone.astype(np.int64),
            experiment.layout,
            experiment.clones,
            not options.published,
            means,
        )
        fit = dict(zip(FIELDS, fitted, strict=True))
        with np.errstate(all="ignore"):
            n0, n1 = self.n0[clone], self.n1[clone]
            columns = {"n0": n0, "n1": n1, "x0": fit["rest_total"] / n0, "x1": fit["total"] / n1}
            columns |= {"mu": self.mu[genes][local], "theta": experiment.theta[genes][local]}
            status = self._status(columns, fit, expressed[local])
            tested = np.flatnonzero(status == Status.TESTED)
            fit = {name: values[tested] for name, values in fit.items()}
            results = pair_statistics(
                fit, n1[tested], (n0 + n1)[tested] - self.coefficients, columns["theta"][tested], options
            )
            results["xb"] *= self.mean_depth / self.clone_depth[clone[tested]]
            results["pvalue_between"] = self._between(between.CloneMeans(*means), local[tested], clone[tested], results)
        for name, values in results.items():
            columns[name] = np.full(len(rows), np.nan)
            columns[name][tested] = values
        return Block(genes, rows, columns | {"status": status}, between.CloneMeans(*means))

    def _status(self, columns: Columns, fit: Columns, expressed: np.ndarray) -> np.ndarray:
        options = self.options
        uninformative = np.isnan(fit["fold" if options.published else "z"])
        reasons = {
            Status.FEW_CELLS: columns["n1"] < options.min_n,
            Status.LOW_MEAN: ~expressed,
            Status.NO_THETA: np.isnan(columns["theta"]),
            Status.NO_COMPARISON: uninformative | (columns["n0"] + columns["n1"] <= self.coefficients),
            Status.LOW_X: np.maximum(columns["x0"], columns["x1"]) < options.min_x,
        }
        return np.select(list(reasons.values()), list(reasons), Status.TESTED).astype(np.int8)

    def _between(self, means: between.CloneMeans, gene: np.ndarray, clone: np.ndarray, results: Columns) -> np.ndarray:
        """A pair must stand out among cells as well as among clones, so this is never below its p-value."""
        if self.usable.sum() < between.FEWEST_CLONES:
            return np.full(len(gene), np.nan)
        comparison = between.clone_against_others(means, self.usable, gene, clone)
        among_clones = intervals.pvalues(comparison.deviate(), self.options.alternative)
        return np.maximum(among_clones, results["pvalue"])
