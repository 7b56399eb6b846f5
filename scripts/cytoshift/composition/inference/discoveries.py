"""Adjusts the p-values of one term, so that its table of comparisons and types holds the false discovery rate."""

import numpy as np

from cytoshift.multiple_testing import adjust

# A type whose effect has this variance gets half the weight of one that is measured exactly. A fourfold change is then
# just under three errors from zero, which is about where it can be found.
_HALF_WEIGHT_VARIANCE = 0.25
# With several comparisons, this share of the false discovery rate goes to asking which types differ at all.
_FIRST_STAGE = 0.7
_MOST_CUTS = 100


def type_weights(variance: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Types too noisy to show any usual change give up some of their share of the error rate. The mean weight is 1.

    A posterior p-value is uniform whatever its variance, so weighting by that keeps Benjamini and Hochberg's bound.
    """
    weight = 1 / (1 + variance / _HALF_WEIGHT_VARIANCE)
    return weight / weight[tested].mean() if tested.any() else weight


def adjust_types(pvalues: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return np.maximum(adjust(pvalues / weight), pvalues)


def adjust_comparisons(pvalues: np.ndarray, by_type: np.ndarray) -> np.ndarray:
    """`pvalues` is comparisons x types, and `by_type` is each type's adjusted p-value for any difference at all.

    At a rate q, the r of all n types with `by_type` below a q are chosen. About a q (1 - r / n) of them are false,
    which leaves q (1 - a + a r / n) for Benjamini and Hochberg's method over the chosen types' comparisons. So a type
    pays once for the number of types, with the evidence of all groups, and not again in every comparison. A row's
    adjusted p-value is the least q that finds it.
    """
    if np.isfinite(pvalues).any(1).sum() <= 1:
        return np.where(np.isnan(pvalues), np.nan, by_type)
    adjusted = np.where(np.isnan(pvalues), np.nan, 1.0)
    cuts = np.unique(by_type[by_type < _FIRST_STAGE])
    if len(cuts) > _MOST_CUTS:
        cuts = cuts[np.unique(np.geomspace(1, len(cuts), _MOST_CUTS).round().astype(int)) - 1]
    for cut in cuts:
        chosen = by_type <= cut
        left = 1 - _FIRST_STAGE + _FIRST_STAGE * chosen.sum() / np.isfinite(by_type).sum()
        within = adjust(pvalues[:, chosen].ravel()).reshape(len(pvalues), -1)
        adjusted[:, chosen] = np.minimum(adjusted[:, chosen], np.maximum(cut / _FIRST_STAGE, within / left))
    return adjusted


def lone_pvalues(pvalues: np.ndarray, weight: np.ndarray, fdr: float) -> tuple[np.ndarray, np.ndarray | None]:
    """What a type must get below if it alone changed, in one comparison: for any difference, and for that comparison.

    With a single comparison, there is only the first. `pvalues` is comparisons x types, and shows which are tested.
    """
    types, comparisons = (max(np.isfinite(pvalues).any(axis).sum(), 1) for axis in (0, 1))
    of_type = fdr * np.minimum(weight / types, 1)
    if comparisons == 1:
        return of_type, None
    left = 1 - _FIRST_STAGE + _FIRST_STAGE / types
    return _FIRST_STAGE * of_type, np.full(len(weight), fdr * left / comparisons)
