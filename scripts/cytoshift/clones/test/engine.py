"""Tests clone and gene pairs. Discovery, the null checks and power analyses all come through here."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.test import intervals
from cytoshift.clones.test.between import FEWEST_CLONES, CloneMeans, deviates_among_clones
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.fit import fit_pairs
from cytoshift.clones.test.reference import ChangedClones
from cytoshift.clones.test.statistics import Columns
from cytoshift.clones.test.switched_on import SwitchedOn
from cytoshift.clones.test.typical import typical_clones
from cytoshift.config.clones import TestOptions
from cytoshift.threads import in_parallel

_PAIRS_PER_BLOCK = 60_000


class Block(NamedTuple):
    genes: np.ndarray
    pairs: Pairs
    rows: np.ndarray  # each pair's place among all the pairs
    columns: Columns
    clone_means: CloneMeans


def compare_pairs(experiment: Experiment, pairs: Pairs, options: TestOptions) -> pd.DataFrame:
    """Unadjusted results, in the order of `pairs`."""
    blocks = list(pair_blocks(experiment, pairs, options))
    rows = np.concatenate([block.rows for block in blocks])
    return pd.DataFrame(joined([block.columns for block in blocks]), rows).sort_index()


def joined(parts: list[Columns]) -> Columns:
    if len(parts) == 1:
        return dict(parts[0])
    columns = in_parallel(lambda name: np.concatenate([part[name] for part in parts]), parts[0])
    return dict(zip(parts[0], columns, strict=True))


def pair_blocks(
    experiment: Experiment,
    pairs: Pairs | None,
    options: TestOptions,
    genes: np.ndarray | None = None,
    between: bool = True,
) -> Iterator[Block]:
    """Results, a few genes at a time, and at least one block. Without `pairs`, every set meets every gene.

    `between` is for `pvalue_between`, which takes a fifth of the time.
    """
    sets = len(experiment.sets.sizes)
    if pairs is not None:
        by_gene = np.argsort(pairs.gene, kind="stable")
        gene_start = np.searchsorted(pairs.gene[by_gene], np.arange(len(experiment.theta) + 1))
        genes = np.flatnonzero(np.diff(gene_start)) if genes is None else genes[np.diff(gene_start)[genes] > 0]
    elif genes is None:
        genes = np.arange(len(experiment.theta))

    tester = _Tester(experiment, options, between)

    def run(block: np.ndarray) -> Block:
        if pairs is None:
            own = Pairs.crossing(np.arange(sets), block)
            return tester.run(block, own, own.gene * sets + own.clone)
        rows = np.concatenate([by_gene[:0], *(by_gene[gene_start[g] : gene_start[g + 1]] for g in block)])
        return tester.run(block, pairs.take(rows), rows)

    return in_parallel(run, experiment.store.blocks(genes, _PAIRS_PER_BLOCK // max(sets, 1)) or [genes])


def usable_clones(experiment: Experiment, options: TestOptions) -> np.ndarray:
    return experiment.comparison.clones.sizes >= options.min_n


class _Tester:
    """The published test takes `min_mu` and the reference cells as they come."""

    def __init__(self, experiment: Experiment, options: TestOptions, between: bool) -> None:
        self.experiment, self.options, self.between = experiment, options, between
        self.usable = usable_clones(experiment, options)
        self.switched_on = SwitchedOn(experiment, options.min_mu)
        self.changed = ChangedClones(experiment.comparison, options.min_n)

    def run(self, genes: np.ndarray, pairs: Pairs, rows: np.ndarray) -> Block:
        experiment, options = self.experiment, self.options
        local, expressed = np.searchsorted(genes, pairs.gene), self._expressed(genes)
        with np.errstate(all="ignore"):
            columns, means = fit_pairs(experiment, genes, pairs, expressed, options)
            for own, comparison in () if options.published else self.changed.references(means):
                again = np.flatnonzero(np.isin(local, own))
                narrowed = replace(experiment, comparison=comparison)
                for name, values in fit_pairs(narrowed, genes[own], pairs.take(again), expressed[own], options)[
                    0
                ].items():
                    columns[name][again] = values
            means = means.of_clones(slice(len(self.usable)))
            if self.between:
                columns["pvalue_between"] = self._between(means, local, pairs.clone, columns["pvalue"])
        return Block(genes, pairs, rows, columns, means)

    def _expressed(self, genes: np.ndarray) -> np.ndarray:
        """Genes x sets."""
        mean = self.experiment.comparison.gene_mean[genes]
        enough = (mean >= self.options.min_mu) & (mean > 0)
        expressed = np.repeat(enough[:, None], len(self.experiment.sets.sizes), axis=1)
        if not self.options.published and (low := ~enough & (mean > 0)).any():
            expressed[low] = self.switched_on.among(genes[low])
        return expressed

    def _between(self, means: CloneMeans, gene: np.ndarray, clone: np.ndarray, pvalue: np.ndarray) -> np.ndarray:
        """A pair must stand out among cells as well as among clones, so this is never below its p-value."""
        result = np.full(len(gene), np.nan)
        if self.usable.sum() >= FEWEST_CLONES:
            tested = np.flatnonzero(~np.isnan(pvalue) & (clone < len(self.usable)))
            fitted = np.bincount(gene[tested], minlength=len(means.log_ratio)) > 0
            means, row = means.of_genes(fitted), np.cumsum(fitted)[gene[tested]] - 1
            typical = typical_clones(means, self.usable, self.experiment.comparison.control)
            deviates = deviates_among_clones(means, typical, row, clone[tested])
            result[tested] = np.maximum(intervals.pvalues(deviates, self.options.alternative), pvalue[tested])
        return result
