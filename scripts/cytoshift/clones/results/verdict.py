"""Whether p-values that should be uniform are too often small."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

LOOSE, STRICT = 0.05, 0.001
# A check fails when, at either threshold, p-values are this many times too frequent, beyond chance.
_TOLERANCE = {LOOSE: 1.25, STRICT: 2.5}
_BEYOND_CHANCE = 0.005
_FEWEST_PAIRS = 50
# Pairs that expect few counts can hardly give a small p-value, and would dilute the others.
_FEWEST_COUNTS = (0, 3, 10)


class Verdict(NamedTuple):
    verdict: str  # passed, inflated or too few pairs
    threshold: float  # where the check failed; or else the loose one
    share: float  # of the p-values that were judged, below that threshold


def shares_below(pvalues: np.ndarray) -> dict[str, float]:
    """The two columns of a table of checks."""
    return {f"share_below_{level}": (pvalues < level).sum() / max(len(pvalues), 1) for level in (LOOSE, STRICT)}


def judge(
    pvalues: np.ndarray,
    expected_counts: np.ndarray | float = np.inf,
    some_are_real: bool = False,
    clone: np.ndarray | None = None,
    *,
    tolerance: Mapping[float, float] = _TOLERANCE,
    unit: str = "pairs",
) -> Verdict:
    """Where `some_are_real`, p-values below the strict threshold are set aside, and only the rest are judged.

    Give each pair's `clone` where the clones are few, as the genes of one clone err together.
    """
    if np.count_nonzero(~np.isnan(pvalues)) < _FEWEST_PAIRS:
        return Verdict(f"too few {unit}", LOOSE, np.nan)
    lowest, thresholds = (STRICT, [LOOSE]) if some_are_real else (0, [LOOSE, STRICT])
    for fewest in _FEWEST_COUNTS:
        judged = (pvalues >= lowest) & (expected_counts >= fewest)
        for threshold in thresholds:
            small = pvalues[judged] < threshold
            excess = 1.0 if clone is None else _excess_variance(small, clone[judged])
            count, trials = round(small.sum() / excess), round(len(small) / excess)
            if special.bdtrc(count - 1, trials, threshold * tolerance[threshold]) < _BEYOND_CHANCE:
                return Verdict("inflated", threshold, small.mean())
    own = pvalues[pvalues >= lowest]
    return Verdict("passed", LOOSE, np.count_nonzero(own < LOOSE) / max(len(own), 1))


def _excess_variance(small: np.ndarray, clone: np.ndarray) -> float:
    """How many times more the clones' counts of small p-values vary than binomial counts do."""
    _, place, pairs = np.unique(clone, return_inverse=True, return_counts=True)
    if len(pairs) < 2 or small.all() or not small.any():
        return 1.0
    share = small.mean()
    squares = (np.bincount(place, small) - pairs * share) ** 2 / (pairs * share * (1 - share))
    return max(squares.sum() / (len(pairs) - 1), 1.0)
