"""Maximum-likelihood dispersions, from sums over cells of nearly equal depth."""

import numpy as np

from cytoshift.compiled import kernel

_LOG_RANGE = (np.log(1e-5), np.log(1e3))


@kernel
def raw_dispersions(
    entries: np.ndarray,
    offsets: np.ndarray,
    genes: np.ndarray,
    cell_bin: np.ndarray,
    bin_cells: np.ndarray,
    bin_share: np.ndarray,
    bin_group: np.ndarray,
) -> np.ndarray:
    """Each gene's 1 / theta around its Poisson fit. `bin_share` is a cell's share of its group's depth."""
    out = np.empty(len(genes))
    for g, gene in enumerate(genes):
        largest = 1
        for slab in range(offsets.shape[1]):
            for entry in range(offsets[gene, slab], offsets[gene + 1, slab]):
                largest = max(largest, entries[entry, 1])
        frequency, bin_total = np.zeros(largest + 1, np.int64), np.zeros(len(bin_cells), np.int64)
        for slab in range(offsets.shape[1]):
            for entry in range(offsets[gene, slab], offsets[gene + 1, slab]):
                at = cell_bin[entries[entry, 0]]
                if at >= 0:
                    frequency[entries[entry, 1]] += 1
                    bin_total[at] += entries[entry, 1]
        exceeding = frequency.sum() - np.cumsum(frequency)
        mean = np.bincount(bin_group, bin_total)[bin_group] * bin_share
        out[g] = _maximise(exceeding, bin_cells, bin_total, mean)
    return out


@kernel
def _maximise(exceeding: np.ndarray, cells: np.ndarray, total: np.ndarray, mean: np.ndarray) -> float:
    score_at_zero = (exceeding * np.arange(len(exceeding))).sum() + (cells * mean**2 / 2 - total * mean).sum()
    if score_at_zero <= 0:
        # Less variable than Poisson, by chance. Cutting these off at zero would bias the smoothed trend.
        return score_at_zero / max((cells * mean**2).sum() / 2, 1e-300)
    low, high = _LOG_RANGE
    for _ in range(16):
        alpha = np.exp((low + high) / 2)
        score = 0.0
        for k in range(len(exceeding)):
            score += exceeding[k] * k / (1 + k * alpha)
        for b in range(len(cells)):
            score += cells[b] * np.log1p(alpha * mean[b]) / alpha**2
            score -= (total[b] + cells[b] / alpha) * mean[b] / (1 + alpha * mean[b])
        low, high = ((low + high) / 2, high) if score > 0 else (low, (low + high) / 2)
    return np.exp((low + high) / 2)
