"""The negative-binomial fit of one clone, at the cost of the clone's size.

Each group of cells has its own rate, and the clone's cells have that rate times a fold change. The rest of a group
is its reference cells, whose sums `reference.py` has, minus those of them that are in the clone.

Let a group's clone cells have the score u and the observed information a, and its rest v and b. For a step s in the
log fold change, Newton's step in the group's log rate is (u + v - a s) / (a + b). Putting that in leaves

    s = sum of [u - a (u + v) / (a + b)]  over  sum of [a b / (a + b)].

The denominator, with expected in place of observed information, is the information of the log fold change.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.test.kernels.lanes import Lanes, Mask, any_of, lane_array, load, spread, store, where
from cytoshift.clones.test.kernels.null_model import likelihood_sums, step_factor
from cytoshift.clones.test.kernels.reference import Reference, reference_sums
from cytoshift.clones.test.kernels.tile import COUNT, MEAN
from cytoshift.compiled import inner_kernel

_TOLERANCE = 5e-4  # of the last step; the error that it leaves in the fold change is about its square
_LONGEST_STEP = 3.0
_NO_RATE = 1e-10  # stands for zero, in a group without a count


class Runs(NamedTuple):
    """Scratch space: the clone's cells, in a run for each group where it has a comparison."""

    group: np.ndarray
    first: np.ndarray
    stop: np.ndarray
    inside_start: np.ndarray  # runs of `inside`
    inside: np.ndarray  # the clone's cells that are reference cells
    counts: np.ndarray  # of the clone and the rest together
    own_means: np.ndarray
    rest_means: np.ndarray
    rate: np.ndarray
    rate_step: np.ndarray  # at a fixed fold change
    coupling: np.ndarray  # how much of a step in the fold change the rate takes back


def empty_runs(layout: CellLayout) -> Runs:
    groups = len(layout.group_start) - 1
    return Runs(
        group=np.empty(groups, np.int64),
        first=np.empty(groups, np.int64),
        stop=np.empty(groups, np.int64),
        inside_start=np.zeros(groups + 1, np.int64),
        inside=np.empty(len(layout.depth), np.int32),
        counts=lane_array(groups),
        own_means=lane_array(groups),
        rest_means=lane_array(groups),
        rate=lane_array(groups),
        rate_step=lane_array(groups),
        coupling=lane_array(groups),
    )


@inner_kernel
def start_fit(
    tile: np.ndarray, cells: np.ndarray, layout: CellLayout, reference: Reference, runs: Runs
) -> tuple[int, Lanes, Lanes, Mask]:
    """Fills the runs. Returns their number, a starting fold change, an edge, and the lanes that have a comparison.

    The start is Mantel and Haenszel's ratio. The edge is -1 where the clone has no count and 1 where the rest has
    none. The likelihood then has no maximum, and the fold change is the one that half a count more on both sides
    would give.
    """
    number = stop = 0
    above = below = spread(0.0)
    while stop < len(cells):
        first, group = stop, layout.stratum_group[layout.stratum[cells[stop]]]
        inside_first = inside_stop = runs.inside_start[number]
        own_counts = own_means = inside_counts = inside_means = spread(0.0)
        next_group = layout.group_start[group + 1]
        while stop < len(cells) and cells[np.uint64(stop)] < next_group:
            cell = np.uint32(cells[np.uint64(stop)])
            count, mean, is_reference = load(tile, (cell, COUNT)), load(tile, (cell, MEAN)), layout.reference[cell]
            own_counts += count
            own_means += mean
            inside_counts += count * is_reference
            inside_means += mean * is_reference
            runs.inside[np.uint64(inside_stop)] = cell
            inside_stop += is_reference > 0
            stop += 1
        if inside_stop - inside_first == reference.cells.start[group + 1] - reference.cells.start[group]:
            continue
        rest_counts = load(reference.counts, group) - inside_counts
        rest_means = load(reference.means, group) - inside_means
        share = own_means / (own_means + rest_means)
        above += own_counts * (1.0 - share)
        below += rest_counts * share
        runs.group[number], runs.first[number], runs.stop[number] = group, first, stop
        runs.inside_start[number + 1] = inside_stop
        store(runs.counts, number, own_counts + rest_counts)
        store(runs.own_means, number, own_means)
        store(runs.rest_means, number, rest_means)
        number += 1

    edge = where(above > 0.0, where(below > 0.0, 0.0, 1.0), -1.0)
    fold = where(edge == 0.0, above / below, (above + 0.5) / (below + 0.5))
    for run in range(number):
        means = fold * load(runs.own_means, run) + load(runs.rest_means, run)
        store(runs.rate, run, max(load(runs.counts, run) / means, _NO_RATE))
    return number, fold, edge, above + below > 0.0


@inner_kernel
def finish_fit(
    tile: np.ndarray,
    cells: np.ndarray,
    theta: Lanes,
    reference: Reference,
    runs: Runs,
    number: int,
    fold: Lanes,
    free: Mask,
    active: Mask,
) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """Newton's method in the active lanes, for the rates and, where it is `free`, the fold change.

    Returns the fold change, its information, that information's asymmetry, the change in Pearson's sum from the
    reference cells' own, and the clone's expected total at a fold change of one. Other lanes have NaN in the three.
    """
    last_information = last_skew = last_pearson = spread(np.nan)
    two_over_theta = 2.0 / theta
    for _ in range(100):
        score = curvature = information = skew = pearson = spread(0.0)
        for run in range(number):
            first, stop, group, rate = runs.first[run], runs.stop[run], runs.group[run], load(runs.rate, run)
            own_score, own_observed, own_expected, own_pearson = likelihood_sums(
                tile, cells, first, stop, rate * fold, theta
            )
            inside_score, inside_observed, inside_expected, inside_pearson = likelihood_sums(
                tile, runs.inside, runs.inside_start[run], runs.inside_start[run + 1], rate, theta
            )
            all_score, all_observed, all_expected, all_pearson = reference_sums(
                tile, reference, group, rate, theta, active
            )
            rest_observed = max(all_observed - inside_observed, 1e-12)
            rest_expected = max(all_expected - inside_expected, 1e-12)

            inverse = 1.0 / (own_observed + rest_observed)
            rate_step, coupling = (own_score + all_score - inside_score) * inverse, own_observed * inverse
            store(runs.rate_step, run, rate_step)
            store(runs.coupling, run, coupling)
            score += own_score - own_observed * rate_step
            curvature += rest_observed * coupling

            # The likelihood's third derivative. A cell's is its information i times 1 - 2 i / theta, and of a step
            # in the fold change, the clone's mean takes 1 - share and the rest's -share.
            share = own_expected / (own_expected + rest_expected)
            own_share = 1.0 - share
            reference_cells = reference.cells.start[group + 1] - reference.cells.start[group]
            own_third = own_expected * (1.0 - own_expected * two_over_theta * (1.0 / (stop - first)))
            rest_third = rest_expected * (1.0 - all_expected * two_over_theta * (1.0 / reference_cells))
            skew += own_third * own_share * own_share * own_share - rest_third * share * share * share
            information += rest_expected * share
            pearson += own_pearson + all_pearson - inside_pearson - load(reference.pearson, group)
        last_information = where(active, information, last_information)
        last_skew = where(active, skew, last_skew)
        last_pearson = where(active, pearson, last_pearson)

        step = where(active & free, min(max(score / curvature, -_LONGEST_STEP), _LONGEST_STEP), 0.0)
        fold *= step_factor(step)
        active = active & (max(abs(step), _step_rates(runs, number, step, active)) > _TOLERANCE)
        if not any_of(active):
            break

    exposure = spread(0.0)
    for run in range(number):
        exposure += load(runs.own_means, run) * load(runs.rate, run)
    return fold, last_information, last_skew / (3.0 * last_information), last_pearson, exposure


@inner_kernel
def _step_rates(runs: Runs, number: int, fold_step: Lanes, active: Mask) -> Lanes:
    """Returns the largest step."""
    largest = spread(0.0)
    for run in range(number):
        rate, step = load(runs.rate, run), load(runs.rate_step, run) - load(runs.coupling, run) * fold_step
        step = where(active & ((rate > 10 * _NO_RATE) | (step > 0.0)), step, 0.0)
        store(runs.rate, run, rate * step_factor(step))
        largest = max(largest, abs(step))
    return largest
