"""Turns changes in log abundance, known only up to a common shift, into reference-free effects."""

import numpy as np

# Types this many posterior SDs from the median count half. No SD is taken to be below the floor.
_HALF_WEIGHT_AT = 2.0
_SD_FLOOR = 0.05
_MEDIAN_NORMAL_DEVIATE = 0.6745
_WIDENING = 1 / 3  # set on random splits of real studies


def relative_to_bulk(change: np.ndarray, per: float = 1.0) -> np.ndarray:
    """For draws x types: each type's change minus a weighted mean of the other types' changes.

    Types that clearly moved get next to no weight, so one that expands flags no bystander, however large
    the study. The weights are fixed from the whole posterior, so the result is stable between seeds.
    `per` is the size of the step in the covariate, where 1 is the step between two groups.
    """
    types = change.shape[1]
    from_median = change - np.median(change, axis=1, keepdims=True)
    distance = from_median.mean(0)
    if types <= 3:
        # Too few to tell a bulk from the rest. These weights reproduce the median.
        weight = 1 / np.hypot(distance, (change - change.mean(1, keepdims=True)).std(0) / 4)
    else:
        sd = from_median.std(0)
        unmoved = 1 / (1 + (distance / (_HALF_WEIGHT_AT * np.hypot(sd, _SD_FLOOR * per))) ** 4)
        weight = unmoved / (sd**2 + np.median(sd) ** 2)
    others = weight * (1 - np.eye(types))
    effect = from_median - from_median @ (others / others.sum(1, keepdims=True)).T
    # Real types rise and fall in blocks. When the typical type is further out than chance allows, the bulk
    # is itself uncertain, and the effects are widened a little.
    mean, variance = effect.mean(0), effect.var(0)
    scatter = np.median(np.abs(mean) / np.sqrt(variance)) / _MEDIAN_NORMAL_DEVIATE if types > 3 else 1
    of_bulk = (max(scatter, 1) ** _WIDENING - 1) * np.minimum(variance, np.median(variance))
    return mean + (effect - mean) * np.sqrt(1 + of_bulk / variance)
