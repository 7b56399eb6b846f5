"""Negative-binomial draws, fast where most of them are zero."""

import numpy as np

from cytoshift.compiled import kernel

_LARGEST_INVERTED_MEAN = 20.0


@kernel
def draw_nonzero(
    rng: np.random.Generator, means: np.ndarray, theta: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For `means` of cells x genes: the cell, gene and count of every draw that is not zero."""
    out = np.empty((3, means.size), np.int32)
    found = 0
    for cell in range(means.shape[0]):
        for gene in range(means.shape[1]):
            mean, size, count = means[cell, gene], theta[gene], 0
            if mean > _LARGEST_INVERTED_MEAN:
                count = rng.poisson(min(rng.standard_gamma(size) * mean / size, 5e6))
            else:
                left = rng.random()
                if left <= 1 - mean:  # the chance of a zero is never below this
                    continue
                probability, ratio = np.exp(-size * np.log1p(mean / size)), mean / (size + mean)
                while left > probability > 0:
                    left -= probability
                    probability *= ratio * (size + count) / (count + 1)
                    count += 1
            if count:
                out[0, found], out[1, found], out[2, found] = cell, gene, count
                found += 1
    return out[0, :found], out[1, :found], out[2, :found]
