"""Whether anything replicates a contrast, and whether the same individuals stand on both of its sides."""

import numpy as np

from cytoshift.composition.design.matrix import Design
from cytoshift.composition.design.random_effects import level_sums
from cytoshift.errors import examples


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


def mostly_unpaired(design: Design) -> list[str]:
    """Notes on levels of a factor such as the visit, whose comparisons look paired but mostly are not."""
    individuals = design.individuals
    if individuals is None:
        return []
    notes = []
    for factor in design.factors:
        gave = level_sums(individuals.values, np.eye(len(factor.levels))[factor.values]) > 0
        in_several = gave.sum(1) > 1
        unpaired = np.flatnonzero(2 * gave[in_several].sum(0) < gave.sum(0))
        if in_several.any() and len(unpaired):
            notes.append(
                f"Most individuals with a sample in {examples([factor.levels[at] for at in unpaired])} have none in "
                f"another {factor.name}, so those comparisons are largely between different individuals. Anything "
                "else that differs between them, such as age or sex, belongs in the formula."
            )
    return notes
