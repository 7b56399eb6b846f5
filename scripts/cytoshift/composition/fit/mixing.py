"""R-hat and effective sample sizes, as Vehtari et al. (2021) define them, for all quantities at once.

ArviZ gives the same numbers, but takes longer to import than a small study takes to sample.
"""

from typing import NamedTuple

import numpy as np
from scipy import special


class Mixing(NamedTuple):
    rhat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray


def mixing(values: np.ndarray) -> Mixing:
    """`values` is chains x draws x quantities."""
    half = values.shape[1] // 2
    halves = np.concatenate([values[:, :half], values[:, -half:]]).transpose(2, 0, 1)
    low, median, high = np.quantile(halves, [0.05, 0.5, 0.95], axis=(1, 2), keepdims=True)
    bulk = _normal_scores(halves)
    return Mixing(
        np.maximum(_rhat(bulk), _rhat(_normal_scores(np.abs(halves - median)))),
        _effective_size(bulk),
        np.minimum(_effective_size(1.0 * (halves <= low)), _effective_size(1.0 * (halves <= high))),
    )


def autocovariance(series: np.ndarray) -> np.ndarray:
    """Along the last axis, for every lag."""
    length = series.shape[-1]
    power = np.abs(np.fft.rfft(series - series.mean(-1, keepdims=True), 2 * length)) ** 2
    return np.fft.irfft(power)[..., :length] / length


def _normal_scores(chains: np.ndarray) -> np.ndarray:
    pooled = chains.reshape(len(chains), -1)
    quantiles = special.ndtri((np.arange(pooled.shape[1]) + 5 / 8) / (pooled.shape[1] + 1 / 4))
    scores = np.empty(pooled.shape)
    np.put_along_axis(scores, pooled.argsort(1), quantiles[None], axis=1)
    return scores.reshape(chains.shape)


def _variances(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within a chain, and in all."""
    within = chains.var(2, ddof=1).mean(1)
    return within, within * (1 - 1 / chains.shape[2]) + chains.mean(2).var(1, ddof=1)


def _rhat(chains: np.ndarray) -> np.ndarray:
    within, whole = _variances(chains)
    return np.sqrt(whole / within)


def _effective_size(chains: np.ndarray) -> np.ndarray:
    """Geyer's estimate: autocorrelations are added in pairs, for as long as the pairs are positive and falling."""
    within, whole = _variances(chains)
    correlation = 1 - (within[:, None] - autocovariance(chains).mean(1)) / whole[:, None]
    correlation[:, 0] = 1
    even, odd = correlation[:, :-1:2], correlation[:, 1::2]
    pairs = np.maximum(np.minimum.accumulate(even + odd, axis=1), 0)
    # Stan and ArviZ also count the first lag of the pair that ends the sum.
    ending = np.take_along_axis(even, (pairs > 0).argmin(1)[:, None], axis=1)[:, 0]
    draws = chains[0].size
    return draws / np.maximum(2 * pairs.sum(1) - 1 + np.maximum(ending, 0), 1 / np.log10(draws))
