"""Theta for every gene: per-gene estimates, smoothed against expression as in decal and sctransform."""

import numpy as np
import pandas as pd

from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.design.totals import gene_means
from cytoshift.clones.test.kernels.dispersion import DepthBins, raw_dispersions
from cytoshift.io.matrices.store import CountStore
from cytoshift.threads import in_parallel

THETA_RANGE = (0.01, 10_000.0)
_ANCHOR_GENES = 2000
_LOWEST_ANCHOR_MEAN = 0.02
_DEPTH_BINS = 128
_FEWEST_DEPTH_BINS = 32  # for each group
_GENES_AT_ONCE = 200


def dispersion_table(store: CountStore, layout: CellLayout, given: float | np.ndarray | None = None) -> pd.DataFrame:
    """`mu`, `raw_theta` and `theta`, a row for each gene. `given` replaces the estimate."""
    mu = gene_means(store, layout)
    table = pd.DataFrame({"mu": mu, "raw_theta": np.nan, "theta": np.nan if given is None else given})
    if given is None:
        anchors = _spread_over_expression(mu)
        alpha = gene_dispersions(store, layout, anchors)
        table.loc[anchors, "raw_theta"] = as_theta(alpha)
        table["theta"] = np.where(mu > 0, as_theta(_smooth(mu[anchors], alpha, mu)), np.nan)
    return table


def as_theta(alpha: np.ndarray) -> np.ndarray:
    return 1 / np.clip(alpha, 1 / THETA_RANGE[1], 1 / THETA_RANGE[0])


def gene_dispersions(store: CountStore, layout: CellLayout, genes: np.ndarray) -> np.ndarray:
    """Each gene's own 1 / theta."""
    bins = _depth_bins(layout)

    def fit(block: np.ndarray) -> np.ndarray:
        return raw_dispersions(store.read(block), store.gene_peak[block], bins)

    return np.concatenate(list(in_parallel(fit, store.blocks(genes, _GENES_AT_ONCE))))


def _depth_bins(layout: CellLayout) -> DepthBins:
    """Equal steps of log depth, within each group."""
    groups = len(layout.group_start) - 1
    group, log_depth = layout.stratum_group[layout.stratum].astype(np.int64), np.log(layout.depth)
    steps = max(_DEPTH_BINS // groups, _FEWEST_DEPTH_BINS)
    step = ((log_depth - log_depth.min()) / (np.ptp(log_depth) + 1e-9) * steps).astype(int)
    keys, in_bin, cells = np.unique(group * steps + step, return_inverse=True, return_counts=True)
    bin_group = keys // steps
    mean_depth = np.bincount(in_bin, layout.depth) / cells
    return DepthBins(
        of_cell=np.where(layout.position >= 0, in_bin[layout.position], -1).astype(np.int32),
        cells=cells,
        share=mean_depth / np.bincount(group, layout.depth)[bin_group],
        group_start=np.searchsorted(bin_group, np.arange(groups + 1)),
    )


def _spread_over_expression(mu: np.ndarray) -> np.ndarray:
    genes = np.flatnonzero(mu >= min(_LOWEST_ANCHOR_MEAN, np.median(mu[mu > 0])))
    if len(genes) <= _ANCHOR_GENES:
        return genes
    genes = genes[np.argsort(mu[genes], kind="stable")]
    # Even in rank and in log mean at once, so that the few highly expressed genes are all kept.
    log_mu = np.log(mu[genes])
    place = np.linspace(0, 3, len(genes)) + (log_mu - log_mu[0]) / (np.ptp(log_mu) + 1e-9)
    return np.unique(genes[np.searchsorted(place, np.linspace(0, place[-1], _ANCHOR_GENES))])


def _smooth(anchor_mu: np.ndarray, alpha: np.ndarray, mu: np.ndarray) -> np.ndarray:
    """A robust local linear fit of log(1 + mu / theta) on log mu. Beyond the anchors, theta stays as at their ends."""
    # Only the departure from one common theta is smoothed, so the curve's own bend causes no bias.
    common = max(np.median(alpha[anchor_mu >= np.median(anchor_mu)]), 0)
    x, y = np.log(anchor_mu), np.log(np.maximum(1 + anchor_mu * alpha, 0.5) / (1 + anchor_mu * common))
    grid = np.linspace(x.min(), x.max(), 100)
    offset = x - grid[:, None]
    neighbours = min(len(x) - 1, 20)
    bandwidth = np.maximum(np.partition(np.abs(offset), neighbours, axis=1)[:, [neighbours]], 0.6)
    nearness = np.exp(-0.5 * (offset / bandwidth) ** 2)
    nearness /= nearness.sum(1, keepdims=True)
    robustness = np.ones(len(x))
    for _ in range(4):
        weight = nearness * robustness
        weight /= weight.sum(1, keepdims=True)
        centre = (weight * offset).sum(1)
        centred = offset - centre[:, None]
        slope = (weight * centred) @ y / ((weight * centred**2).sum(1) + 0.01)
        fitted = weight @ y - slope * centre
        # Genes with real effects, or that mark a cell state, must not drag the trend.
        distance = np.abs(y - np.interp(x, grid, fitted))
        robustness = 1 / (1 + (distance / (3 * np.interp(x, grid, weight @ distance) + 1e-12)) ** 2)
    trend = np.maximum((np.exp(fitted) * (1 + np.exp(grid) * common) - 1) / np.exp(grid), common / 30)
    return np.interp(np.log(np.maximum(mu, 1e-300)), grid, trend)
