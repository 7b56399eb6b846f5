"""One gene's counts, and its model without any clone: a rate for each group and a slope for each covariate."""

import numpy as np

from cytoshift.clones.design.strata import CellLayout
from cytoshift.compiled import kernel


@kernel
def load_gene(entries: np.ndarray, offsets: np.ndarray, gene: int, position: np.ndarray, y: np.ndarray) -> None:
    y[:] = 0.0
    for slab in range(offsets.shape[1]):
        for entry in range(offsets[gene, slab], offsets[gene + 1, slab]):
            at = position[entries[entry, 0]]
            if at >= 0:
                y[at] += entries[entry, 1]


@kernel
def score_and_information(y: np.ndarray, m: np.ndarray, rate: float, theta: float) -> tuple[float, float]:
    """The log-likelihood's slope and curvature in log rate, for counts `y` with means `m` times `rate`."""
    score = information = 0.0
    for i in range(len(y)):
        mean = m[i] * rate
        inverse = 1.0 / (theta + mean)
        score += (y[i] - mean) * inverse
        information += (y[i] + theta) * mean * inverse * inverse
    return theta * score, theta * information


@kernel
def step_factor(step: float) -> float:
    """Stands in for exp(step): the same near zero, far cheaper, and it does not overshoot."""
    return 1.0 + min(step, 20.0) if step > 0.0 else 1.0 / (1.0 + min(-step, 20.0))


@kernel
def fit_null(y: np.ndarray, theta: float, layout: CellLayout, m: np.ndarray) -> None:
    """Fills `m` with each cell's expected count."""
    m[:] = layout.depth
    _fit_rates(y, theta, layout.group_start, m)
    if len(layout.numeric):
        for _ in range(12):
            if _step_slopes(y, theta, layout, m) < 1e-3:
                break
        _fit_rates(y, theta, layout.group_start, m)


@kernel
def _fit_rates(y: np.ndarray, theta: float, group_start: np.ndarray, m: np.ndarray) -> None:
    for group in range(len(group_start) - 1):
        counts = y[group_start[group] : group_start[group + 1]]
        means = m[group_start[group] : group_start[group + 1]]
        total = exposure = 0.0
        for i in range(len(counts)):
            total += counts[i]
            exposure += means[i]
        rate = max(total, 1e-6) / exposure
        for _ in range(30 if total else 0):
            score, information = score_and_information(counts, means, rate, theta)
            rate *= step_factor(score / information)
            if abs(score) < 1e-3 * information:
                break
        for i in range(len(means)):
            means[i] *= rate


@kernel
def _step_slopes(y: np.ndarray, theta: float, layout: CellLayout, m: np.ndarray) -> float:
    """One Newton step for the slopes and the groups' rates. Returns the largest change in a slope."""
    weight = theta * (y + theta) * m / (theta + m) ** 2
    residual = theta * (y - m) / (theta + m)
    centred = layout.numeric.copy()
    change = np.empty(len(y))
    for group in range(len(layout.group_start) - 1):
        cells = slice(layout.group_start[group], layout.group_start[group + 1])
        total = weight[cells].sum()
        change[cells] = residual[cells].sum() / total
        for covariate in centred:
            covariate[cells] -= _dot(covariate[cells], weight[cells]) / total

    # Gauss-Seidel on the normal equations. A ridge keeps the slopes of a barely expressed gene finite.
    size = len(centred)
    information, score, step = np.empty((size, size)), np.empty(size), np.zeros(size)
    for a in range(size):
        weighted = centred[a] * weight
        score[a] = _dot(centred[a], residual)
        for b in range(size):
            information[a, b] = _dot(weighted, centred[b]) + (a == b)
    for _ in range(200):
        for a in range(size):
            step[a] += (score[a] - _dot(information[a], step)) / information[a, a]
    for a in range(size):
        change += step[a] * centred[a]
    for i in range(len(m)):
        m[i] = max(m[i] * np.exp(min(max(change[i], -2.0), 2.0)), 1e-12)
    return np.abs(step).max()


@kernel
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total
