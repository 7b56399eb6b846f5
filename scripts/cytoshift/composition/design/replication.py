"""Whether anything replicates a contrast."""

import numpy as np

from cytoshift.composition.design.matrix import Design
from cytoshift.composition.design.random_effects import level_sums


def has_replicates(design: Design, row: np.ndarray) -> bool:
    """False where the contrast rests on a sample, or a donor, that the design fits exactly."""
    basis, triangle = np.linalg.qr(design.matrix)
    weight = basis @ np.linalg.solve(triangle.T, row)
    units = [np.arange(design.samples)]
    units += [grouping.values for grouping in design.random if not _is_within(design, grouping.values, row)]
    for unit in units:
        share = level_sums(unit, weight) ** 2
        leverage = (level_sums(unit, basis) ** 2).sum(1) / np.bincount(unit)
        if (leverage[share > 1e-12 * share.sum()] > 1 - 1e-8).any():
            return False
    return True


def _is_within(design: Design, level: np.ndarray, row: np.ndarray) -> bool:
    """Whether differences between samples of the same level are enough to estimate the contrast."""
    means = level_sums(level, design.matrix) / np.bincount(level)[:, None]
    _, strength, directions = np.linalg.svd(design.matrix - means[level], full_matrices=False)
    estimable = directions[strength > 1e-8]
    return np.allclose(row @ estimable.T @ estimable, row, atol=1e-6 * np.abs(row).max())
