"""Weighted medians of many rows at once."""

import numpy as np


def weighted_medians(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each row, as a column. NumPy's weighted quantile loops over the rows in Python."""
    order = np.argsort(values, axis=1)
    order += np.arange(len(values))[:, None] * values.shape[1]  # places in the flat array are much faster to take
    below = weights.take(order).cumsum(1)
    middle = (below < below[:, -1:] / 2).sum(1, keepdims=True)
    return values.take(np.take_along_axis(order, middle, 1))
