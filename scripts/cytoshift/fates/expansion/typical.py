"""How deeply each sample is sequenced, as the typical clone sees it.

When one clone takes over, every other clone's share falls. So a sample's depth is not its total, but the value under
which most clones are unchanged. Each clone counts about once, however large, and one that changed hardly at all.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.fates.expansion.layout import Layout

_DISPERSION = 0.1  # only sets the weights: past 10 cells a sample, a clone gains little more
# A clone counts half at this many times the median clone's squared change. At first all count. The strict value then
# finds the unchanged majority, even if a third of the clones moved one way, and the lenient one takes it all back in.
_ALL, _STRICT, _LENIENT = np.inf, 1.0, 6.0
# Nor is a change within counting noise held against it. In a shallow sample most clones have no cell, and every
# clone that has one would otherwise pass for changed.
_BEYOND_COUNTING_NOISE = 8.0
_SPARE_CELLS = 0.5  # keeps an empty sample's depth above zero
_MOST_ROUNDS = 40
_LOST_EFFICIENCY = 1.5  # of the variance, by weights that depend on the data


class Depths(NamedTuple):
    log_depth: np.ndarray
    variance: np.ndarray


def typical_depths(counts: np.ndarray, small: np.ndarray, layout: Layout) -> Depths:
    """`counts` are clones x samples. `small` is each sample's cells in clones too small to weigh one by one."""
    sizes = np.diff(layout.block_start)

    def block_totals(values: np.ndarray) -> np.ndarray:
        return np.repeat(np.add.reduceat(values, layout.block_start[:-1], axis=-1), sizes, axis=-1)

    totals, small_totals = block_totals(counts), block_totals(small)
    # What the squared projection on the design comes to by chance, over the blocks that a clone is seen in.
    by_chance = np.maximum((totals > 0) @ (layout.design**2).sum(1), 1e-9)

    def squared_change(standardised: np.ndarray) -> np.ndarray:
        return ((standardised @ layout.design) ** 2).sum(1) / by_chance

    roots = np.sqrt(counts + 3 / 8)  # Anscombe's, whose counting noise has an SD of a half
    depth, unchanged = counts.sum(0) + small + _SPARE_CELLS, np.ones(len(counts))
    for half_weight_at in (_ALL, _STRICT, _LENIENT):
        for _ in range(_MOST_ROUNDS):
            share = depth / block_totals(depth)
            mean = totals * share
            residual = counts - mean
            change = squared_change(residual / np.sqrt(np.maximum(mean * (1 + _DISPERSION * mean), 1e-12)))
            counted = unchanged if half_weight_at == _LENIENT else np.ones(len(counts))
            usual = max(np.quantile(change, 0.5, weights=counted, method="inverted_cdf"), 1e-9)
            by_counting = squared_change(2 * (roots - np.sqrt(mean + 3 / 8))) / _BEYOND_COUNTING_NOISE
            unchanged = 1 / (1 + np.minimum(change / (half_weight_at * usual), by_counting) ** 3)

            weight = unchanged[:, None] / (1 + _DISPERSION * mean)
            seen = (weight * counts).sum(0) + small + _SPARE_CELLS
            expected = (weight * mean).sum(0) + small_totals * share + _SPARE_CELLS
            depth = depth * seen / expected
            if np.abs(np.log(seen / expected)).max() < 2e-3:
                break
    # Residuals are from the block's own total, and so smaller than the noise by the factor 1 - share.
    squares = ((weight * residual) ** 2).sum(0) / np.maximum(1 - share, 0.1)
    variance = (_LOST_EFFICIENCY * np.maximum(squares, (weight**2 * mean).sum(0)) + small) / expected**2
    return Depths(np.log(depth), variance)
