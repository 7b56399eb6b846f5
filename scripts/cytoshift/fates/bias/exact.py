"""Exact tests of every clone against every cell type, and their adjustment for the number of tests.

A clone of three cells has four outcomes for a type, and most such tests cannot give a small p-value whatever
happens. Benjamini and Hochberg's rule expects m * t false p-values below t among m tests. Here that number is summed
exactly from each test's possible outcomes instead (Heyse's rule), so tests that cannot succeed cost the others nothing.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.clones.design.membership import Membership
from cytoshift.compiled import inner_kernel, kernel
from cytoshift.fates.bias.comparison import Comparison
from cytoshift.fates.bias.hypergeometric import SMALLEST_P, Pools, fill_distribution, fill_pvalues, log_odds_ratio

_BINS_PER_E = 128  # p-values within 0.8% of each other share a bin
_BINS = int(-np.log(SMALLEST_P) * _BINS_PER_E) + 2


class ExactTests(NamedTuple):
    """Each array is clones, or clones x types. What could not be tested is NaN."""

    cells: np.ndarray  # those of the clone that have cells to be compared with
    others: np.ndarray
    observed: np.ndarray
    expected: np.ndarray  # at the other cells' shares
    log_odds_ratio: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    pvalue: np.ndarray
    overall_pvalue: np.ndarray
    # By bin of the p-value, how many tests would fall there if no clone had a bias.
    by_chance: np.ndarray
    overall_by_chance: np.ndarray


def exact_tests(clones: Membership, comparison: Comparison, fewest_cells: int) -> ExactTests:
    count, shape = len(clones.sizes), (len(clones.sizes), comparison.counts.shape[1])
    tests = ExactTests(
        cells=np.zeros(count, np.int64),
        others=np.zeros(count, np.int64),
        observed=np.zeros(shape, np.int64),
        expected=np.zeros(shape),
        log_odds_ratio=np.full(shape, np.nan),
        lower=np.full(shape, np.nan),
        upper=np.full(shape, np.nan),
        pvalue=np.full(shape, np.nan),
        overall_pvalue=np.full(count, np.nan),
        by_chance=np.zeros(_BINS),
        overall_by_chance=np.zeros(_BINS),
    )
    _test_clones(clones.start, clones.cell, comparison, fewest_cells, tests)
    return tests


def adjust_exactly(pvalues: np.ndarray, by_chance: np.ndarray) -> np.ndarray:
    """The false discovery rate at each p-value. It is never above Benjamini and Hochberg's."""
    adjusted = np.full(pvalues.shape, np.nan)
    tested = np.flatnonzero(~np.isnan(pvalues))
    order = tested[np.argsort(pvalues.flat[tested])]
    ordered = pvalues.flat[order]
    # Half a bin to spare, so that rounding cannot leave a p-value's own bin out.
    own_bin = np.maximum(-np.log(ordered) * _BINS_PER_E - 0.5, 0).astype(int)
    false = np.minimum(np.cumsum(by_chance[::-1])[::-1][own_bin], ordered * len(ordered))
    rate = np.maximum(false / np.arange(1, len(ordered) + 1), ordered)
    adjusted.flat[order] = np.minimum(np.minimum.accumulate(rate[::-1])[::-1], 1)
    return adjusted


@kernel
def _test_clones(start: np.ndarray, cell: np.ndarray, comparison: Comparison, fewest: int, tests: ExactTests) -> None:
    strata, types = comparison.counts.shape
    largest = np.diff(start).max() + 1
    chance, pvalue, scratch = np.empty(largest), np.empty(largest), np.empty((2, largest))
    drawn, size, of_type = np.empty(strata, np.int64), np.empty(strata, np.int64), np.empty((types, strata), np.int64)
    outcomes = np.empty((2, min(largest * types, len(comparison.stratum) + types)))

    for clone in range(len(start) - 1):
        occupied = _fill_pools(clone, cell[start[clone] : start[clone + 1]], comparison, drawn, size, of_type, tests)
        if tests.cells[clone] < fewest:
            continue
        listed, smallest = 0, np.inf
        for kind in range(types):
            pools = Pools(drawn[:occupied], size[:occupied], of_type[kind, :occupied])
            low, high = fill_distribution(pools, 0.0, chance, scratch)
            if low == high:
                continue
            fill_pvalues(chance, low, high, pvalue)
            for count in range(low, high + 1):
                tests.by_chance[_bin(pvalue[count])] += chance[count]
                outcomes[0, listed], outcomes[1, listed] = pvalue[count], chance[count]
                listed += 1

            observed = tests.observed[clone, kind]
            tests.pvalue[clone, kind] = pvalue[observed] if low <= observed <= high else SMALLEST_P
            smallest = min(smallest, tests.pvalue[clone, kind])
            unbiased = 0.0
            for count in range(low, high + 1):
                unbiased += count * chance[count]
            estimate = log_odds_ratio(pools, observed, unbiased, chance, low, high, scratch)
            tests.log_odds_ratio[clone, kind], tests.lower[clone, kind], tests.upper[clone, kind] = estimate
        if listed:
            overall = _overall(outcomes[0, :listed], outcomes[1, :listed], smallest, tests.overall_by_chance)
            tests.overall_pvalue[clone] = overall


@kernel
def _fill_pools(
    clone: int,
    cells: np.ndarray,
    comparison: Comparison,
    drawn: np.ndarray,
    size: np.ndarray,
    of_type: np.ndarray,
    tests: ExactTests,
) -> int:
    """Also counts the clone's cells into `tests`. Returns the number of strata in which it can be compared."""
    cell_type, stratum, reference, counts = comparison
    own, others = np.empty(counts.shape[1], np.int64), np.empty(counts.shape[1], np.int64)
    occupied = at = 0
    while at < len(cells):
        current, first = stratum[cells[at]], at
        for kind in range(len(own)):
            own[kind], others[kind] = 0, counts[current, kind]
        while at < len(cells) and stratum[cells[at]] == current:
            own[cell_type[cells[at]]] += 1
            others[cell_type[cells[at]]] -= reference[cells[at]]
            at += 1
        compared_with = others.sum()
        if compared_with == 0:
            continue
        drawn[occupied], size[occupied] = at - first, at - first + compared_with
        tests.cells[clone] += at - first
        tests.others[clone] += compared_with
        for kind in range(len(own)):
            of_type[kind, occupied] = own[kind] + others[kind]
            tests.observed[clone, kind] += own[kind]
            tests.expected[clone, kind] += (at - first) * others[kind] / compared_with
        occupied += 1
    return occupied


@kernel
def _overall(pvalue: np.ndarray, chance: np.ndarray, smallest: float, by_chance: np.ndarray) -> float:
    """The number of types that chance would give a p-value as small as the clone's smallest, up to 1.

    That is Bonferroni's bound without the outcomes that cannot occur. `pvalue` and `chance` list all types' outcomes.
    """
    overall, total, tied = SMALLEST_P, 0.0, 0.0
    order = np.argsort(pvalue)
    for rank in range(len(order)):
        own = pvalue[order[rank]]
        tied += chance[order[rank]]
        if rank + 1 < len(order) and pvalue[order[rank + 1]] <= own * (1 + 1e-7):
            continue
        reached = min(total + tied, 1.0)
        by_chance[_bin(max(reached, SMALLEST_P))] += reached - total
        total, tied = reached, 0.0
        if own <= smallest * (1 + 1e-6):
            overall = max(total, smallest)
    return overall


@inner_kernel
def _bin(pvalue: float) -> int:
    return int(-np.log(pvalue) * _BINS_PER_E)
