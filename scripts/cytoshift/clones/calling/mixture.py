"""The probability that each entry of one library is a tag that the cell carries, and not stray UMIs.

    stray count:  mean = the cell's rate x the tag's rate
    real count:   mean log = overall + the tag's effect + the cell's effect
    prior odds:   the tag's share of the cells, tilted by the number of tags in the cell

Everything is learnt from the counts, by turns, as in EM. What an entry is judged against is always worked out from
the other entries, so that it cannot vouch for itself. A single UMI is always stray: that anchors the noise, which
weak real counts could otherwise explain away bit by bit.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cytoshift.clones.calling import shapes
from cytoshift.clones.calling.entries import (
    REAL,
    REAL_SQUARED,
    REAL_UMIS,
    RESIDUAL,
    RESIDUAL_SQUARED,
    STRAY_UMIS,
    Entries,
    effect_of_others,
    expose_tags,
    select_entries,
    sum_by_cell,
    sum_by_tag,
)
from cytoshift.clones.calling.multiplicity import refit_tilt, weigh_within_cells
from cytoshift.clones.calling.stray import StrayRates, factor_from_others, rate_from_others, refit_rates
from cytoshift.compiled import kernel

_MOST_ROUNDS = 8  # in each of the two phases
_SETTLED_SHARE = 4e-3  # of the real entries, that may still change in the last round
_MOST_TAGS_PER_CELL = 200
_LARGEST_BURST = 1 / 8  # of a typical real count: larger bursts could not be told from weak tags
_ORDINARY = 0.05  # a count that stray UMIs reach so often is never real
_STRAY_STEPS, _REAL_STEPS = 50, 10  # stray shapes are much alike, so their weights move slowly
_FIRST_BURST_WEIGHT = 0.01
_MANY_OTHERS = 2.5  # so many other tags tell a cell's depth, and its real counts have a tighter blend
_SMALLEST_REAL_ROW = 7  # a real count is never expected below exp(7 * STEP) = 2.4


class _Fit(NamedTuple):
    by_cell: np.ndarray
    by_tag: np.ndarray
    cell_rates: StrayRates
    tag_rates: StrayRates
    overall: float
    residuals: np.ndarray
    cell_shrinkage: float
    tag_shrinkage: float
    even_prior: float  # a tag's share of the cells is this, plus `prior_per_cell` for each other cell with the tag
    prior_per_cell: float


def real_probabilities(counts: sparse.csr_array, clonal: bool = False) -> np.ndarray:
    """For each stored entry of cells x tags. `clonal` says that most cells may carry the very same tags."""
    entries, places = select_entries(counts)
    real = _first_guess(entries, clonal)
    mixture = _Mixture(entries)
    # The real counts' blend stays broad at first, or it would learn the sharp edge of the first guess.
    for learn_real_blend in (False, True):
        for _ in range(_MOST_ROUNDS):
            previous, real = real, mixture.improve(real, learn_real_blend)
            if np.abs(real - previous).sum() <= _SETTLED_SHARE * real.sum():
                break
    probability = np.zeros(counts.nnz, np.float32)
    probability[places] = real
    return probability


def _typical_count(entries: Entries) -> float:
    """The geometric mean of the count that a UMI belongs to, which the many small stray counts hardly move."""
    umis = np.bincount(entries.column) * shapes.COUNTS[: entries.column.max() + 1]
    return float(np.exp(np.average(np.log(shapes.COUNTS[: len(umis)]), weights=umis)))


def _first_guess(entries: Entries, clonal: bool) -> np.ndarray:
    """Real are the counts that are large for the library, and against their tag's usual share.

    A tag with its usual share in every cell is contamination, unless one clone can have taken over.
    """
    umis, lengths = entries.umis, np.diff(entries.starts)
    firsts, lengths = entries.starts[:-1][lengths > 0], lengths[lengths > 0]
    least = max(0.125 * _typical_count(entries), 2)
    share = (np.bincount(entries.tag, umis) / umis.sum(dtype=float)).astype(np.float32)
    usual = np.repeat(np.add.reduceat(umis, firsts), lengths) * share[entries.tag]
    usual *= 0.1 if clonal else 0.99
    return ((umis >= least) & (umis >= usual)).astype(np.float32)


class _Mixture:
    def __init__(self, entries: Entries) -> None:
        self.entries = entries
        self.stray_weights = np.where(shapes.burst_sizes() > 1, _FIRST_BURST_WEIGHT, 1.0)
        self.stray_weights[shapes.burst_sizes() > max(_LARGEST_BURST * _typical_count(entries), 2)] = 0
        self.stray_weights /= self.stray_weights.sum()
        n_real_shapes = shapes.real_shapes().seen.shape[1]
        self.real_weights = np.full((2, n_real_shapes), 1 / n_real_shapes)
        self.tilt = np.ones(min(np.diff(entries.starts).max(), _MOST_TAGS_PER_CELL) + 2)
        self.even_share = 0.3
        self.cell_following = self.tag_following = 0.5

    def improve(self, real: np.ndarray, learn_real_blend: bool) -> np.ndarray:
        fit = self._fit(real)
        places = _place_entries(self.entries, real, fit)
        stray_shapes, real_shapes = shapes.stray_shapes(), shapes.real_shapes()
        shapes.refit_blend(self.stray_weights, stray_shapes, places.stray_entries, _STRAY_STEPS)
        if learn_real_blend:
            for weights, entries in zip(self.real_weights, places.real_entries, strict=True):
                shapes.refit_blend(weights, real_shapes, entries, _REAL_STEPS)
        self.even_share = (places.even_entries + 0.5) / (places.real_entries.sum() + 1)

        stray_table = stray_shapes.chance @ self.stray_weights
        at_least = np.cumsum((stray_table * shapes.WIDTHS)[:, ::-1], axis=1)[:, ::-1]
        stray_table[(at_least > _ORDINARY) | (shapes.COUNTS == 1)] = np.inf
        real_table = np.vstack([real_shapes.chance @ weights for weights in self.real_weights])
        improved = _judge_alone(places, self.entries.column, stray_table, real_table)
        self.tilt = refit_tilt(weigh_within_cells(self.entries.starts, improved, self.tilt))
        return improved

    def _fit(self, real: np.ndarray) -> _Fit:
        entries, log_counts = self.entries, np.log(shapes.COUNTS)
        by_column = np.bincount(entries.column, real, len(log_counts))
        n_real = by_column.sum() + 1e-9
        overall = by_column @ log_counts / n_real
        residuals = log_counts - overall
        variance = by_column @ residuals**2 / n_real + 1e-3

        by_tag = sum_by_tag(entries, real, residuals)
        tag_share = _shared_variance(by_tag, variance)
        tag_shrinkage = 1 / tag_share - 1
        by_cell = sum_by_cell(entries, real, residuals, by_tag, tag_shrinkage)
        cell_shrinkage = 1 / _shared_variance(by_cell, variance * (1 - tag_share)) - 1

        burst = self.stray_weights @ shapes.burst_sizes()
        stray_share = by_tag[:, STRAY_UMIS] / (by_tag[:, STRAY_UMIS].sum() + 1)
        cell_rates = refit_rates(by_cell, self.cell_following, burst, stray_share @ stray_share)
        expose_tags(entries, real, cell_rates.base + cell_rates.slope * by_cell[:, REAL_UMIS], by_tag)
        tag_rates = refit_rates(by_tag, self.tag_following, burst, 0.0)
        self.cell_following, self.tag_following = cell_rates.following, tag_rates.following

        return _Fit(
            by_cell,
            by_tag,
            cell_rates,
            tag_rates,
            overall,
            residuals,
            cell_shrinkage,
            tag_shrinkage,
            even_prior=self.even_share * n_real / len(by_tag) / len(by_cell),
            prior_per_cell=(1 - self.even_share) / len(by_cell),
        )


@kernel
def _shared_variance(sums: np.ndarray, variance: float) -> float:
    """The share of `variance` that the real counts of one cell or tag have in common: two residuals' mean product."""
    products, pairs = 0.0, 10.0
    for row in range(len(sums)):
        products += sums[row, RESIDUAL] ** 2 - sums[row, RESIDUAL_SQUARED]
        pairs += sums[row, REAL] ** 2 - sums[row, REAL_SQUARED]
    return min(max(products / pairs / variance, 0.01), 0.9)


class _Places(NamedTuple):
    """Each entry's rows in the tables of shapes and its prior odds; and how many entries are at each place."""

    stray_row: np.ndarray
    real_row: np.ndarray  # in the two blends' tables, one below the other
    odds: np.ndarray
    stray_entries: np.ndarray
    real_entries: np.ndarray
    even_entries: float  # the real entries that the even part of the prior accounts for


@kernel
def _place_entries(entries: Entries, real: np.ndarray, fit: _Fit) -> _Places:
    stray_rows, real_rows = np.empty(len(real), np.uint8), np.empty(len(real), np.uint8)
    odds = np.empty(len(real), np.float32)
    stray_entries = np.zeros((shapes.STRAY_ROWS, len(fit.residuals)))
    real_entries, even_entries = np.zeros((2, shapes.REAL_ROWS, len(fit.residuals))), 0.0
    by_cell, by_tag = fit.by_cell, fit.by_tag
    for cell in range(len(by_cell)):
        for entry in range(entries.starts[cell], entries.starts[cell + 1]):
            tag, umis, column, own = entries.tag[entry], entries.umis[entry], entries.column[entry], real[entry]
            rest = 1 - own
            cell_rate = rate_from_others(fit.cell_rates, by_cell, cell, own * umis)
            tag_rate = rate_from_others(fit.tag_rates, by_tag, tag, own * umis)
            tag_rate *= factor_from_others(fit.tag_rates, by_tag, tag, tag_rate, rest * umis, rest * cell_rate)
            cell_rate *= factor_from_others(fit.cell_rates, by_cell, cell, cell_rate, rest * umis, rest * tag_rate)
            stray_mean = np.float32(cell_rate * tag_rate)
            stray_row = int((np.log(stray_mean) - shapes.SMALLEST_LOG_STRAY) / shapes.STEP + 0.5)
            stray_rows[entry] = stray_row = min(max(stray_row, 0), shapes.STRAY_ROWS - 1)
            stray_entries[stray_row, column] += entries.singles_per_sampled if umis == 1 else rest

            residual = fit.residuals[column]
            tag_effect = effect_of_others(by_tag, tag, own, residual, fit.tag_shrinkage)
            cell_effect = effect_of_others(by_cell, cell, own, residual - tag_effect, fit.cell_shrinkage)
            real_row = int((fit.overall + tag_effect + cell_effect) / shapes.STEP + 0.5)
            real_row = min(max(real_row, _SMALLEST_REAL_ROW), shapes.REAL_ROWS - 1)
            blend = int(by_cell[cell, REAL] - own > _MANY_OTHERS)
            real_rows[entry] = blend * shapes.REAL_ROWS + real_row
            real_entries[blend, real_row, column] += own

            share = fit.even_prior + fit.prior_per_cell * max(by_tag[tag, REAL] - own, 0.0)
            odds[entry] = share / max(1 - share, 0.05)
            even_entries += own * fit.even_prior / share
    return _Places(stray_rows, real_rows, odds, stray_entries, real_entries, even_entries)


@kernel
def _judge_alone(places: _Places, column: np.ndarray, stray_table: np.ndarray, real_table: np.ndarray) -> np.ndarray:
    real = np.empty(len(column), np.float32)
    for entry in range(len(column)):
        if_real = places.odds[entry] * real_table[places.real_row[entry], column[entry]]
        real[entry] = if_real / (if_real + stray_table[places.stray_row[entry], column[entry]])
    return real
