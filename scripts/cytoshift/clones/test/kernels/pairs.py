"""The loop over tiles of genes and over clones, and the functions through which Python reaches the kernels."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cytoshift.clones.design.membership import Membership
from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.test.kernels.effect import Runs, empty_runs, finish_fit, start_fit
from cytoshift.clones.test.kernels.lanes import LANES, Lanes, any_of, lane_array, load, spread, store, where
from cytoshift.clones.test.kernels.null_model import NullModel, empty_null_model, fit_means
from cytoshift.clones.test.kernels.permutation import permutation_test
from cytoshift.clones.test.kernels.reference import Reference, empty_reference, expand_reference, total_reference
from cytoshift.clones.test.kernels.saddlepoint import Pool, empty_pool
from cytoshift.clones.test.kernels.scores import Scores, empty_scores, fill_scores, tabulate_scores
from cytoshift.clones.test.kernels.tile import COUNT, MEAN, NO_GENE, empty_tile, load_genes
from cytoshift.compiled import inner_kernel, kernel
from cytoshift.io.matrices.store import CountStore

# What `fit_genes` gives for each pair.
FIELDS = ("total", "rest_total", "fold", "information", "asymmetry", "pearson", "exposure", "edge", "z", "floor")
_TOTAL, _REST_TOTAL, _FOLD, _INFORMATION, _ASYMMETRY, _PEARSON, _EXPOSURE, _EDGE, _Z, _FLOOR = range(len(FIELDS))


class _Tiles(NamedTuple):
    """The work, by tile and lane."""

    genes: np.ndarray  # rows of the offsets, or NO_GENE
    thetas: np.ndarray
    pairs: np.ndarray  # tiles x clones x lanes: a pair's place among the results, or -1


class _Scratch(NamedTuple):
    tile: np.ndarray
    model: NullModel
    reference: Reference
    runs: Runs
    scores: Scores
    pool: Pool
    fit: np.ndarray  # FIELDS, for the clone at hand


def fit_genes(
    words: np.ndarray,
    offsets: np.ndarray,
    genes: np.ndarray,
    thetas: np.ndarray,
    pair_start: np.ndarray,
    pair_clone: np.ndarray,
    layout: CellLayout,
    clones: Membership,
    permute: bool,
    clone_means: np.ndarray,
) -> np.ndarray:
    """FIELDS x pairs, where gene g has the pairs from `pair_start[g]`. A gene whose theta is NaN is only counted.

    `clone_means` (2 x genes x clones) gets every clone's log ratio to the null model, and its variance.
    """
    # Genes that are only counted go last, so that they leave few lanes idle in the tiles that are fitted.
    place = np.argsort(np.argsort(np.isnan(thetas), kind="stable"))
    tile, lane = np.divmod(place, LANES)
    tiles = _empty_tiles(math.ceil(len(genes) / LANES), len(clones.sizes))
    tiles.genes[tile, lane], tiles.thetas[tile, lane] = genes, thetas
    pair_place = np.repeat(tile * len(clones.sizes) * LANES + lane, np.diff(pair_start)) + pair_clone * LANES
    tiles.pairs.ravel()[pair_place] = np.arange(len(pair_clone))

    fits, means = np.empty((len(FIELDS), len(pair_clone))), np.empty((2, *tiles.pairs.shape))
    _fit_tiles(words, offsets, tiles, layout, clones, permute, _scratch(layout), fits, means)
    clone_means[:] = means.transpose(0, 1, 3, 2)[:, tile, lane]
    if np.count_nonzero(tiles.pairs >= 0) < len(pair_clone):  # a repeated pair was fitted once
        return fits[:, tiles.pairs.ravel()[pair_place]]
    return fits


class NullFit(NamedTuple):
    """One gene without any clone, in the layout's order of cells."""

    counts: np.ndarray
    means: np.ndarray
    scores: np.ndarray


def fit_nulls(counts: CountStore, genes: np.ndarray, theta: np.ndarray, layout: CellLayout) -> Iterator[NullFit]:
    """For ascending genes. `theta` is that of all genes."""
    scratch, no_clones = _scratch(layout), Membership(np.zeros(1, np.int64), np.empty(0, np.int32))
    for block in counts.blocks(genes, LANES):
        words, offsets, rows = counts.read(block)
        tiles, no_fits = _empty_tiles(1, clones=0), (np.empty((0, 0)), np.empty((2, 1, 0, LANES)))
        tiles.genes[0, : len(block)], tiles.thetas[0, : len(block)] = rows, theta[block]
        _fit_tiles(words, offsets, tiles, layout, no_clones, True, scratch, *no_fits)
        for lane in range(len(block)):
            own = scratch.tile[:-1, :, lane].astype(float)
            yield NullFit(own[:, COUNT], own[:, MEAN], scratch.scores.of_cell[:, lane].astype(int))


def _empty_tiles(number: int, clones: int) -> _Tiles:
    shape = (number, LANES)
    return _Tiles(np.full(shape, NO_GENE), np.full(shape, np.nan), np.full((number, clones, LANES), -1, np.int32))


def _scratch(layout: CellLayout) -> _Scratch:
    scores = empty_scores(layout.stratum, layout.reference)
    return _Scratch(
        tile=empty_tile(layout),
        model=empty_null_model(layout),
        reference=empty_reference(layout),
        runs=empty_runs(layout),
        scores=scores,
        pool=empty_pool(scores),
        fit=lane_array(len(FIELDS)),
    )


@kernel
def _fit_tiles(
    words: np.ndarray,
    offsets: np.ndarray,
    tiles: _Tiles,
    layout: CellLayout,
    clones: Membership,
    permute: bool,
    scratch: _Scratch,
    fits: np.ndarray,
    means: np.ndarray,
) -> None:
    """`fits` is FIELDS x pairs, and `means` 2 x tiles x clones x lanes."""
    _, model, reference, runs, scores, pool, fit = scratch
    tile = scratch.tile[:-1]
    for number in range(len(tiles.genes)):
        load_genes(words, offsets, tiles.genes[number], layout, scratch.tile)
        fitted = load(tiles.thetas, number) > 0.0
        theta = where(fitted, load(tiles.thetas, number), 1.0)
        pearson = count_step = spread(0.0)
        if any_of(fitted):
            fit_means(tile, theta, layout.numeric, model)
        reference_total = total_reference(tile, reference)
        if any_of(fitted):
            pearson = expand_reference(tile, theta, layout.group_start, reference)
            if permute:
                count_step = fill_scores(tile, theta, scores)
                tabulate_scores(scores)
        dispersion = where(fitted, pearson / len(reference.cells.cell), np.nan)

        for clone in range(len(clones.start) - 1):
            cells = clones.cell[clones.start[clone] : clones.start[clone + 1]]
            total, inside, log_ratio, variance = _clone_mean(tile, cells, scores.is_reference, theta)
            store(means, (0, number, clone), where(fitted, log_ratio, np.nan))
            store(means, (1, number, clone), variance * dispersion)
            wanted = load(tiles.pairs, (number, clone)) > -1.0
            if not any_of(wanted):
                continue
            for field in range(len(fit)):
                store(fit, field, np.nan)
            store(fit, _TOTAL, total)
            store(fit, _REST_TOTAL, reference_total - inside)

            if any_of(wanted & fitted):
                groups, fold, edge, comparable = start_fit(tile, cells, layout, reference, runs)
                active = wanted & fitted & comparable
                fold, information, asymmetry, change, exposure = finish_fit(
                    tile, cells, theta, reference, runs, groups, fold, edge == 0.0, active
                )
                store(fit, _FOLD, where(active, fold, np.nan))
                store(fit, _INFORMATION, information)
                store(fit, _ASYMMETRY, asymmetry)
                store(fit, _PEARSON, pearson + change)
                store(fit, _EXPOSURE, where(active, exposure, np.nan))
                store(fit, _EDGE, where(active, edge, np.nan))
                if permute:
                    permutation_test(cells, scores, count_step, edge < 0.0, active, pool, fit[_Z], fit[_FLOOR])

            for lane in range(LANES):
                pair = tiles.pairs[number, clone, lane]
                if pair >= 0:
                    for field in range(len(fit)):
                        fits[field, pair] = fit[field, lane]


@inner_kernel
def _clone_mean(
    tile: np.ndarray, cells: np.ndarray, is_reference: np.ndarray, theta: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The clone's count, the part of it in reference cells, its log ratio to the null model, and that one's variance.

    The variance has a part for the dispersion, and a Poisson part that makes a Wald statistic equal the likelihood
    ratio's: the squared log ratio over the deviance. Half a count on both sides keeps the ratio finite.
    """
    total = inside = means = squares = spread(0.0)
    for cell in cells:
        count, mean = load(tile, (cell, COUNT)), load(tile, (cell, MEAN))
        total += count
        inside += count * (1.0 if is_reference[cell] else 0.0)
        means += mean
        squares += mean * mean
    count, expected = total + 0.5, means + 0.5
    log_ratio = math.log(count / expected)
    deviance = 2.0 * (count * log_ratio - count + expected)
    poisson = where(deviance > 1e-6, log_ratio * log_ratio / deviance, 1.0 / expected)
    return total, inside, log_ratio, poisson + squares / (theta * expected * expected)
