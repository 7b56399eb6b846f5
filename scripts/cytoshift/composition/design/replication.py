"""How much replication stands behind a contrast."""

import numpy as np

from cytoshift.composition.design.matrix import Design
from cytoshift.composition.fit.approximation import level_sums


def welch_degrees(design: Design, row: np.ndarray) -> float:
    """Welch's degrees of freedom, for any contrast. Zero where one side is a single sample or donor."""
    basis, triangle = np.linalg.qr(design.matrix)
    weight = basis @ np.linalg.solve(triangle.T, row)
    units = [np.arange(design.samples)]
    for factor in design.random:
        within = (
            design.matrix - (level_sums(factor.values, design.matrix).T / np.bincount(factor.values)).T[factor.values]
        )
        _, strength, directions = np.linalg.svd(within, full_matrices=False)
        estimable = directions[strength > 1e-8]
        if not np.allclose(row @ estimable.T @ estimable, row, atol=1e-6 * np.abs(row).max()):
            units.append(factor.values)  # it compares whole levels, so they are the replicates
    return min(_satterthwaite(unit, weight, basis) for unit in units)


def _satterthwaite(unit: np.ndarray, weight: np.ndarray, basis: np.ndarray) -> float:
    share = level_sums(unit, weight) ** 2
    share /= share.sum()
    free = 1 - (level_sums(unit, basis) ** 2).sum(1) / np.bincount(unit)
    used = share > 1e-12
    return 0.0 if (free[used] < 1e-8).any() else float(1 / (share[used] ** 2 / free[used]).sum())
