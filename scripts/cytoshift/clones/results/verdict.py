"""Whether p-values that should be uniform are too often small."""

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


def judge(pvalues: np.ndarray, expected_counts: np.ndarray, some_are_real: bool = False) -> Verdict:
    """Where `some_are_real`, p-values below the strict threshold are set aside, and only the rest are judged."""
    if np.count_nonzero(~np.isnan(pvalues)) < _FEWEST_PAIRS:
        return Verdict("too few pairs", LOOSE, np.nan)
    lowest, thresholds = (STRICT, [LOOSE]) if some_are_real else (0, [LOOSE, STRICT])
    for fewest in _FEWEST_COUNTS:
        own = pvalues[(pvalues >= lowest) & (expected_counts >= fewest)]
        for threshold in thresholds:
            small = np.count_nonzero(own < threshold)
            if special.bdtrc(small - 1, len(own), threshold * _TOLERANCE[threshold]) < _BEYOND_CHANCE:
                return Verdict("inflated", threshold, small / len(own))
    own = pvalues[pvalues >= lowest]
    return Verdict("passed", LOOSE, np.count_nonzero(own < LOOSE) / max(len(own), 1))
