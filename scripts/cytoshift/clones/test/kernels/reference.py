"""What a group's reference cells add to the likelihood at any rate, without a pass over them.

Every pair needs these sums, each at a slightly different rate. Let m be a cell's mean at the reference cells' own
best rate, w = 1 / (theta + m) and p = m w. At r times that rate,

    1 / (theta + r m) = w / (1 - (1 - r) p) = w * sum over k of (1 - r)^k p^k.

So the sums of y w p^k, m w p^k and y^2 w p^k / m are the coefficients of power series in 1 - r that serve every
clone. Where (1 - r) p is too large for a few terms, the cells are summed after all.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.test.kernels.lanes import Lanes, Mask, any_of, lane_array, load, spread, store, where
from cytoshift.clones.test.kernels.null_model import fit_rate, likelihood_sums, plain_sums
from cytoshift.clones.test.kernels.tile import COUNT, MEAN, GroupedCells, grouped_cells
from cytoshift.compiled import inline_kernel, inner_kernel

_TERMS = 6
_REACH = 0.125  # the first term left out is then below 4e-6 of any cell's part
_OF_COUNTS, _OF_MEANS, _OF_SQUARES = range(3)


class Reference(NamedTuple):
    """The reference cells, and for each group their sums in the tile at hand."""

    cells: GroupedCells
    counts: np.ndarray
    means: np.ndarray
    pearson: np.ndarray  # at their own best rate
    inverse_rate: np.ndarray  # one over that rate
    largest_p: np.ndarray
    series: np.ndarray  # groups x 3 x terms


def empty_reference(layout: CellLayout) -> Reference:
    groups = len(layout.group_start) - 1
    return Reference(
        cells=grouped_cells(layout, layout.reference > 0),
        counts=lane_array(groups),
        means=lane_array(groups),
        pearson=lane_array(groups),
        inverse_rate=lane_array(groups),
        largest_p=lane_array(groups),
        series=lane_array(groups, 3, _TERMS),
    )


@inner_kernel
def total_reference(tile: np.ndarray, reference: Reference) -> Lanes:
    """Fills `counts` and `means`. Returns the count of all groups."""
    start, cells = reference.cells
    total = spread(0.0)
    for group in range(len(start) - 1):
        counts, means = plain_sums(tile, cells, start[group], start[group + 1])
        store(reference.counts, group, counts)
        store(reference.means, group, means)
        total += counts
    return total


@inner_kernel
def expand_reference(tile: np.ndarray, theta: Lanes, group_start: np.ndarray, reference: Reference) -> Lanes:
    """Fills the series, after `total_reference`. Returns Pearson's sum over all groups."""
    start, cells = reference.cells
    series, total = reference.series, spread(0.0)
    for group in range(len(start) - 1):
        zero = spread(0.0)
        if 0 < start[group + 1] - start[group] < group_start[group + 1] - group_start[group]:
            rate = fit_rate(tile, reference.cells, group, theta)
        else:  # the null model was fitted to these very cells
            rate = spread(1.0)
        of_counts = of_means = of_squares = (zero, zero, zero, zero, zero, zero)
        largest_p = zero
        for at in range(np.uint64(start[group]), np.uint64(start[group + 1])):
            count, mean = load(tile, (cells[at], COUNT)), load(tile, (cells[at], MEAN)) * rate
            w_over_mean = 1.0 / (mean * (theta + mean))
            w = w_over_mean * mean
            p = mean * w
            of_counts = _add_powers(of_counts, count * w, p)
            of_means = _add_powers(of_means, p, p)
            of_squares = _add_powers(of_squares, count * count * w_over_mean, p)
            largest_p = max(largest_p, p)
        for k in range(_TERMS):
            store(series, (group, _OF_COUNTS, k), of_counts[k])
            store(series, (group, _OF_MEANS, k), of_means[k])
            store(series, (group, _OF_SQUARES, k), of_squares[k])
        pearson = theta * (of_squares[0] - 2.0 * of_counts[0] + of_means[0])
        pearson = where(load(reference.counts, group) > 0.0, pearson, 0.0)
        store(reference.pearson, group, pearson)
        store(reference.inverse_rate, group, 1.0 / rate)
        store(reference.largest_p, group, largest_p)
        total += pearson
    return total


@inline_kernel
def _add_powers(sums: tuple[Lanes, ...], value: Lanes, p: Lanes) -> tuple[Lanes, ...]:
    """Adds value * p^k to the k-th sum. A tuple stays in registers, where an array would not."""
    p2 = p * p
    p4 = p2 * p2
    return (
        sums[0] + value,
        sums[1] + value * p,
        sums[2] + value * p2,
        sums[3] + value * (p2 * p),
        sums[4] + value * p4,
        sums[5] + value * (p4 * p),
    )


@inline_kernel
def reference_sums(
    tile: np.ndarray, reference: Reference, group: int, rate: Lanes, theta: Lanes, active: Mask
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """What `likelihood_sums` gives for the group's reference cells, in the active lanes."""
    series = reference.series
    r = rate * load(reference.inverse_rate, group)
    gap = 1.0 - r
    counts = means = squares = slope = spread(0.0)
    for k in range(_TERMS - 1, -1, -1):  # Horner's rule, which also gives the slope in 1 - r
        slope = slope * gap + counts - r * means
        counts = counts * gap + load(series, (group, _OF_COUNTS, k))
        means = means * gap + load(series, (group, _OF_MEANS, k))
        squares = squares * gap + load(series, (group, _OF_SQUARES, k))
    score = theta * (counts - r * means)
    observed = theta * r * (means + slope)
    expected = theta * r * means
    pearson = theta * (squares / r - 2.0 * counts + r * means)

    far = active & (abs(gap) * load(reference.largest_p, group) > _REACH)
    if any_of(far):
        start, cells = reference.cells
        exact = likelihood_sums(tile, cells, start[group], start[group + 1], rate, theta)
        score, observed = where(far, exact[0], score), where(far, exact[1], observed)
        expected, pearson = where(far, exact[2], expected), where(far, exact[3], pearson)
    return score, observed, expected, pearson
