"""Whether p-values that should be uniform are too often small."""

from typing import NamedTuple

import numpy as np
from scipy import special

LOOSE, STRICT = 0.05, 0.001
# A check fails when, at either threshold, p-values are this many times too frequent, beyond chance.
_TOLERANCE = {LOOSE: 1.25, STRICT: 2.5}
_BEYOND_CHANCE = 0.005
_FEWEST_PAIRS = 50


class Verdict(NamedTuple):
    verdict: str  # passed, inflated or too few pairs
    threshold: float  # where the check failed; or else the loose one
    share: float  # of the p-values that were judged, below that threshold


def judge(pvalues: np.ndarray, telling: np.ndarray | None = None, some_are_real: bool = False) -> Verdict:
    """`telling` marks the pairs that can give a small p-value. They are judged alone too, as the others dilute them.

    Where `some_are_real`, p-values below the strict threshold are set aside, and only the rest are judged.
    """
    kept = pvalues >= (STRICT if some_are_real else 0)
    if np.count_nonzero(~np.isnan(pvalues)) < _FEWEST_PAIRS:
        return Verdict("too few pairs", LOOSE, np.nan)
    trials = []
    for own in [pvalues[kept]] if telling is None else [pvalues[kept], pvalues[kept & telling]]:
        for threshold in [LOOSE] if some_are_real else [LOOSE, STRICT]:
            small = np.count_nonzero(own < threshold)
            chance = special.bdtrc(small - 1, len(own), threshold * _TOLERANCE[threshold])
            trials.append((chance, threshold, small / max(len(own), 1)))
    failed = [trial for trial in trials if trial[0] < _BEYOND_CHANCE]
    _, threshold, share = (failed or trials)[0]
    return Verdict("inflated" if failed else "passed", threshold, share)
