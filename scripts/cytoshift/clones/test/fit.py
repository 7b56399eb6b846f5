"""Takes some genes' pairs through the kernel, to their statistics or to the reason why they have none."""

import numpy as np

from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.test.between import CloneMeans
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.kernels.pairs import FIELDS, fit_genes
from cytoshift.clones.test.statistics import Columns, pair_statistics
from cytoshift.clones.test.status import Status
from cytoshift.config.clones import TestOptions


def fit_pairs(
    experiment: Experiment, genes: np.ndarray, pairs: Pairs, expressed: np.ndarray, options: TestOptions
) -> tuple[Columns, CloneMeans]:
    """`pairs` are sorted by gene, and `expressed` is genes x sets, as are the means that come back."""
    comparison, layout, sets = experiment.comparison, experiment.layout, experiment.sets
    clone, gene = pairs
    means = np.full((2, len(genes), len(sets.sizes)), np.nan)
    fitted = fit_genes(
        *experiment.store.read(genes),
        np.where(expressed.any(1), experiment.theta[genes], np.nan),
        np.r_[np.searchsorted(gene, genes), len(gene)].astype(np.int64),
        clone.astype(np.int64),
        *experiment.for_kernels,
        not options.published,
        means,
    )
    fit = dict(zip(FIELDS, fitted, strict=True))
    n0, n1, theta = comparison.cells_compared_with[clone], sets.sizes[clone], experiment.theta[gene]
    columns = {"n0": n0, "n1": n1, "x0": fit["rest_total"] / n0, "x1": fit["total"] / n1}
    columns |= {"mu": comparison.gene_mean[gene], "theta": theta}

    df = n0 + n1 - (layout.groups + 1 + len(layout.numeric))
    reasons = {
        Status.FEW_CELLS: n1 < options.min_n,
        Status.LOW_MEAN: ~expressed[np.searchsorted(genes, gene), clone],
        Status.NO_THETA: np.isnan(theta),
        Status.NO_COMPARISON: np.isnan(fit["fold" if options.published else "z"]) | (df <= 0),
        Status.LOW_X: np.maximum(columns["x0"], columns["x1"]) < options.min_x,
    }
    status = np.select(list(reasons.values()), list(reasons), Status.TESTED).astype(np.int8)

    tested = np.flatnonzero(status == Status.TESTED)
    fit = {name: values[tested] for name, values in fit.items()}
    results = pair_statistics(fit, n1[tested], df[tested], theta[tested], options)
    results["xb"] /= comparison.relative_depth[clone[tested]]
    for name, values in results.items():
        columns[name] = np.full(len(gene), np.nan)
        columns[name][tested] = values
    return columns | {"status": status}, CloneMeans(*means)
