"""A gene's model without any clone: a rate for each group and a slope for each covariate.

A count y with mean m has the variance m + m^2 / theta. In log m, its log-likelihood has

    the score                 theta (y - m) / (theta + m),
    the observed information  theta (y + theta) m / (theta + m)^2, which is minus the score's slope, and
    the expected information  theta m / (theta + m).

Newton's step is the score over the observed information, each summed over cells. A lane that has converged takes no
further step, so that a gene's fit does not depend on the other genes of its tile.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.test.kernels.lanes import Lanes, Mask, add, any_of, lane_array, load, spread, store, where
from cytoshift.clones.test.kernels.tile import COUNT, MEAN, GroupedCells, grouped_cells
from cytoshift.compiled import inline_kernel, inner_kernel

_TOLERANCE = 1e-3  # of the last step; the error that it leaves is about its square
_RIDGE = 1.0  # keeps the slopes of a barely expressed gene finite


class NullModel(NamedTuple):
    """All cells by group, and scratch space for the slopes."""

    cells: GroupedCells
    information: np.ndarray  # covariates x covariates
    score: np.ndarray
    step: np.ndarray
    centre: np.ndarray  # groups x covariates: their weighted means
    rate_step: np.ndarray  # for each group


def empty_null_model(layout: CellLayout) -> NullModel:
    groups, covariates = len(layout.group_start) - 1, len(layout.numeric)
    return NullModel(
        cells=grouped_cells(layout, np.ones(len(layout.depth), bool)),
        information=lane_array(covariates, covariates),
        score=lane_array(covariates),
        step=lane_array(covariates),
        centre=lane_array(groups, covariates),
        rate_step=lane_array(groups),
    )


@inline_kernel
def likelihood_sums(
    tile: np.ndarray, cells: np.ndarray, first: int, stop: int, rate: Lanes, theta: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Score, observed information, expected information and Pearson's sum, with the means multiplied by `rate`."""
    score = observed = expected = pearson = spread(0.0)
    for at in range(np.uint64(first), np.uint64(stop)):
        count, mean = load(tile, (cells[at], COUNT)), load(tile, (cells[at], MEAN)) * rate
        precision = 1.0 / (mean * (theta + mean))  # the one division serves all four
        weight, residual = precision * mean, count - mean
        score += residual * weight
        observed += (count + theta) * weight * (mean * weight)
        expected += mean * weight
        pearson += residual * residual * precision
    return theta * score, theta * observed, theta * expected, theta * pearson


@inline_kernel
def plain_sums(tile: np.ndarray, cells: np.ndarray, first: int, stop: int) -> tuple[Lanes, Lanes]:
    """The total of the counts, and of the means."""
    counts = means = spread(0.0)
    for at in range(np.uint64(first), np.uint64(stop)):
        counts += load(tile, (cells[at], COUNT))
        means += load(tile, (cells[at], MEAN))
    return counts, means


@inline_kernel
def step_factor(step: Lanes) -> Lanes:
    """Stands in for exp(step): the same near zero, far cheaper, and it does not overshoot."""
    factor = 1.0 + min(abs(step), 20.0)
    return where(step > 0.0, factor, 1.0 / factor)


@inner_kernel
def fit_rate(tile: np.ndarray, cells: GroupedCells, group: int, theta: Lanes) -> Lanes:
    """The likeliest factor for the means of a group's cells, starting from Poisson's."""
    first, stop = cells.start[group], cells.start[group + 1]
    counts, means = plain_sums(tile, cells.cell, first, stop)
    rate = max(counts, 1e-6) / means
    active = counts > 0.0
    for _ in range(30):
        if not any_of(active):
            break
        score, information, _, _ = likelihood_sums(tile, cells.cell, first, stop, rate, theta)
        step = score / information
        rate = where(active, rate * step_factor(step), rate)
        active = active & (abs(step) > _TOLERANCE)
    return rate


@inner_kernel
def fit_means(tile: np.ndarray, theta: Lanes, numeric: np.ndarray, model: NullModel) -> None:
    """Turns the tile's means from depths into expected counts."""
    _fit_rates(tile, theta, model.cells)
    if len(numeric) == 0:
        return
    active = theta > 0.0
    for _ in range(12):
        _sum_normal_equations(tile, theta, numeric, model)
        largest_step = _solve_normal_equations(model)
        _take_step(tile, numeric, model, active)
        active = active & (largest_step > _TOLERANCE)
        if not any_of(active):
            break
    _fit_rates(tile, theta, model.cells)


@inner_kernel
def _fit_rates(tile: np.ndarray, theta: Lanes, cells: GroupedCells) -> None:
    for group in range(len(cells.start) - 1):
        rate = fit_rate(tile, cells, group, theta)
        for cell in range(cells.start[group], cells.start[group + 1]):
            store(tile, (cell, MEAN), load(tile, (cell, MEAN)) * rate)


@inner_kernel
def _sum_normal_equations(tile: np.ndarray, theta: Lanes, numeric: np.ndarray, model: NullModel) -> None:
    """Newton's equations for the slopes, with the groups' rates eliminated.

    With w a cell's observed information and r its score, a group's rate takes up the w-weighted mean of each
    covariate x. That leaves the score sum of r (x - mean), and the information sum of w (x - mean) (x' - mean').
    """
    cells, information, score, _, centre, rate_step = model
    covariates = len(numeric)
    for a in range(covariates):
        store(score, a, 0.0)
        for b in range(a + 1):
            store(information, (a, b), _RIDGE if a == b else 0.0)
    for group in range(len(rate_step)):
        weights = residuals = spread(0.0)
        for a in range(covariates):
            store(centre, (group, a), 0.0)
        for cell in range(cells.start[group], cells.start[group + 1]):
            count, mean = load(tile, (cell, COUNT)), load(tile, (cell, MEAN))
            inverse = 1.0 / (theta + mean)
            weight, residual = theta * (count + theta) * mean * inverse * inverse, theta * (count - mean) * inverse
            weights += weight
            residuals += residual
            for a in range(covariates):
                weighted = weight * numeric[a, cell]
                add(centre, (group, a), weighted)
                add(score, a, residual * numeric[a, cell])
                for b in range(a + 1):
                    add(information, (a, b), weighted * numeric[b, cell])
        store(rate_step, group, residuals / weights)
        for a in range(covariates):
            own = load(centre, (group, a)) / weights
            store(centre, (group, a), own)
            add(score, a, -residuals * own)
            for b in range(a + 1):
                add(information, (a, b), -weights * own * load(centre, (group, b)))


@inner_kernel
def _solve_normal_equations(model: NullModel) -> Lanes:
    """By Gauss and Seidel's method, from the lower triangle. Returns the largest step in a slope."""
    information, score, step = model.information, model.score, model.step
    largest = spread(0.0)
    for a in range(len(step)):
        store(step, a, 0.0)
    for _ in range(200):
        largest = spread(0.0)
        for a in range(len(step)):
            rest = load(score, a)
            for b in range(len(step)):
                if b != a:
                    rest -= load(information, (a, b) if a > b else (b, a)) * load(step, b)
            store(step, a, rest / load(information, (a, a)))
            largest = max(largest, abs(load(step, a)))
    return largest


@inner_kernel
def _take_step(tile: np.ndarray, numeric: np.ndarray, model: NullModel, active: Mask) -> None:
    cells, _, _, step, centre, rate_step = model
    for group in range(len(rate_step)):
        intercept = load(rate_step, group)
        for a in range(len(step)):
            intercept -= load(step, a) * load(centre, (group, a))
        for cell in range(cells.start[group], cells.start[group + 1]):
            change = intercept
            for a in range(len(step)):
                change += load(step, a) * numeric[a, cell]
            mean = load(tile, (cell, MEAN))
            store(tile, (cell, MEAN), where(active, max(mean * _bounded_exp(change), 1e-12), mean))


@inline_kernel
def _bounded_exp(x: Lanes) -> Lanes:
    """exp(x) to nine digits, with x held between -2 and 2: Taylor's series at x / 16, squared four times."""
    small = min(max(x, -2.0), 2.0) / 16
    result = spread(1.0)
    for k in range(6, 0, -1):
        result = 1.0 + result * small * (1.0 / k)
    for _ in range(4):
        result *= result
    return result
