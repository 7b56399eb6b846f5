"""Adjusts the p-values of one term, so that its table of comparisons and types holds the false discovery rate.

Real changes come in clusters: many types in one comparison, or one type in many. So once the term is shown to matter at
all, a row can be found along either its comparison or its type. Each way alone is derived to hold the rate. Their
false findings are mostly the same rows, and that the two together hold it is measured by `several_groups` in
benchmarks/composition.py.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.multiple_testing import adjust

# A type whose effect has this variance gets half the weight of one that is measured exactly. A fourfold change is then
# just under three errors from zero, which is about where it can be found.
_HALF_WEIGHT_VARIANCE = 0.25
_LEAST_WEIGHT = 0.2  # a noisy type can still show a very large change
# Along a type, this share of the false discovery rate goes to asking whether it differs at all.
_FIRST_STAGE = 0.7
_MOST_CUTS = 100


def type_weights(variance: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Types too noisy to show any usual change give up some of their share of the error rate. The mean weight is 1.

    A posterior p-value is uniform whatever its variance, so weighting by that keeps Benjamini and Hochberg's bound.
    """
    promise = 1 / (1 + (variance / _HALF_WEIGHT_VARIANCE) ** 2)
    if not tested.any():
        return np.ones(len(variance))
    return _LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * promise / promise[tested].mean()


def adjust_types(pvalues: np.ndarray, weight: np.ndarray, comparisons: int = 1) -> np.ndarray:
    """The adaptive step-up of Blanchard and Roquain (2009), for the types of one comparison among `comparisons`.

    At a rate q, the i-th least of n p-values may be q (1 - q) i / (n - i + 1). That is Benjamini and Hochberg's limit,
    but only the types not yet found, by their weight, count as possible errors. Among k comparisons, i becomes
    i - 1 + 1 / k: a comparison's first finding pays for all k, and its others do not. With r findings in a comparison
    and R in all, it then adds about q (r + 1 / k) / (R + 1) to the share of false ones, and these add up to q.
    """
    weighted = pvalues / weight
    tested = np.flatnonzero(np.isfinite(weighted))
    order = tested[np.argsort(weighted[tested])]
    found_before = np.arange(len(order))
    weight_left = np.cumsum(weight[order][::-1])[::-1]
    scaled = np.minimum(weighted[order] * weight_left / (found_before + 1 / comparisons), 0.5)
    rate = np.clip(scaled / (1 - scaled), np.minimum(weighted[order], 1), 1)
    adjusted = np.full(len(pvalues), np.nan)
    adjusted[order] = np.minimum.accumulate(rate[::-1])[::-1]
    return np.maximum(adjusted, pvalues)


def adjust_comparisons(pvalues: np.ndarray, by_type: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`pvalues` is comparisons x types, and `by_type` is each type's adjusted p-value for any difference at all.

    A row's adjusted p-value is the least rate that finds it.
    """
    comparisons = np.isfinite(pvalues).any(1).sum()
    if comparisons <= 1:
        return np.where(np.isnan(pvalues), np.nan, by_type)
    along_comparison = np.array([adjust_types(own, weight, comparisons) for own in pvalues])
    either = np.minimum(along_comparison, _along_types(pvalues, by_type, comparisons))
    return np.maximum(np.maximum(either, np.nanmin(by_type)), pvalues)


def _along_types(pvalues: np.ndarray, by_type: np.ndarray, comparisons: int) -> np.ndarray:
    """Chooses the types that differ at all, and then uses Benjamini and Hochberg's method on their comparisons."""
    adjusted = np.where(np.isnan(pvalues), np.nan, 1.0)
    cuts = np.unique(by_type[by_type < _FIRST_STAGE])
    if len(cuts) > _MOST_CUTS:
        cuts = cuts[np.unique(np.geomspace(1, len(cuts), _MOST_CUTS).round().astype(int)) - 1]
    for cut in cuts:
        chosen = by_type <= cut
        left = _second_stage(chosen.sum() / np.isfinite(by_type).sum(), comparisons)
        within = adjust(pvalues[:, chosen].ravel()).reshape(len(pvalues), -1)
        adjusted[:, chosen] = np.minimum(adjusted[:, chosen], np.maximum(cut / _FIRST_STAGE, within / left))
    return adjusted


def _second_stage(share_chosen: float, comparisons: int) -> float:
    """The share of the rate q at which the chosen types' comparisons are tested.

    Types are chosen at a rate a q, of which the unchosen share goes to errors. That leaves q (1 - a + a share_chosen).
    A type that truly differs does so in one comparison at least, so only the others can give a false finding.
    """
    return (1 - _FIRST_STAGE + _FIRST_STAGE * share_chosen) * comparisons / (comparisons - 1)


class Hurdles(NamedTuple):
    """For each type, the p-values to get below."""

    any_difference: np.ndarray
    comparison: np.ndarray


def lone_hurdles(pvalues: np.ndarray, weight: np.ndarray, fdr: float) -> list[Hurdles]:
    """Each way for a type to be found if it alone changed, in one comparison.

    `pvalues` is comparisons x types, and shows which are tested.
    """
    types, comparisons = (max(np.isfinite(pvalues).any(axis).sum(), 1) for axis in (0, 1))
    of_type = fdr * np.minimum(weight / types / (1 + fdr), 1)
    along_comparison = Hurdles(of_type, of_type / comparisons)
    if comparisons == 1:
        return [along_comparison]
    within_type = fdr * _second_stage(1 / types, comparisons) / comparisons
    return [along_comparison, Hurdles(_FIRST_STAGE * of_type, np.full(len(weight), within_type))]
