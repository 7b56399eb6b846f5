"""Turns the composition's design into a regression for each contrast, with the right replicates."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from cytoshift.composition.design.contrasts import Contrast
from cytoshift.composition.design.matrix import Design

_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Layout:
    """The replicates are samples or, for a contrast between donors, donors. Those of one block stand together."""

    pooling: np.ndarray  # the study's samples x replicates, 1 where a sample belongs
    block_start: np.ndarray
    design: np.ndarray  # replicates x coefficients: centred in each block, orthogonal, and each of mean square 1
    # For some of the study's contrasts, by their place: their weights of the replicates' log means.
    contrasts: dict[int, np.ndarray]

    @property
    def spare_replicates(self) -> int:
        return len(self.design) - (len(self.block_start) - 1) - self.design.shape[1]

    def ending_in(self, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """The design, turned so that the contrast is its last coefficient times the number that comes with it."""
        direction = weights @ self.design
        length = float(np.linalg.norm(direction))
        turn = np.column_stack([linalg.null_space(direction[None]), direction / length])
        return np.ascontiguousarray(self.design @ turn), length

    def replicated(self, counts: np.ndarray) -> np.ndarray:
        """Which clones are seen in enough replicates to show how they vary. A clonotype may be in one donor only."""
        seen = np.add.reduceat(counts, self.block_start[:-1], axis=1) > 0
        free = np.diff(self.block_start) - 1
        ranks = [np.linalg.matrix_rank(rows, _TOLERANCE) for rows in np.split(self.design, self.block_start[1:-1])]
        return (seen @ free > self.design.shape[1]) | (seen @ (free > ranks))


def lay_out(design: Design, contrasts: list[Contrast]) -> list[Layout]:
    """A contrast that no layout holds cannot be estimated.

    Within donors, each clone gets its own level in each donor. Between donors, a donor's samples are added up.
    """
    groupings = [factor.values for factor in design.random]  # from coarse to fine
    if not groupings:
        groupings = _fixed_blocks(design, contrasts)
    layouts: dict[tuple[int | None, bytes], Layout] = {}
    for place, contrast in enumerate(contrasts):
        row = contrast.row(design)
        between = [at for at, own in enumerate(groupings) if _weights(_centred(design.matrix, own), row) is None]
        within = [own for at, own in enumerate(groupings) if at not in between]
        used = np.ones(design.samples, bool)
        if between:
            for name, level in contrast.held.items():
                used &= design.covariates[name].values == level
        replicate = groupings[between[0]] if between else np.arange(design.samples)
        block = within.pop() if within and not between else np.zeros(design.samples, int)

        pooling, block = _pooling(replicate, block, used)
        columns = np.column_stack([design.matrix, *(np.eye(own.max() + 1)[own] for own in within)])
        centred = _centred(pooling.T @ columns / pooling.sum(0)[:, None], block)
        weights = _weights(centred, np.r_[row, np.zeros(columns.shape[1] - len(row))])
        if weights is None:
            continue
        basis = linalg.orth(centred, _TOLERANCE) * np.sqrt(len(block))
        layout = Layout(pooling, np.r_[0, np.cumsum(np.bincount(block))], np.ascontiguousarray(basis), {})
        layouts.setdefault((between[0] if between else None, used.tobytes()), layout).contrasts[place] = weights
    return list(layouts.values())


def _fixed_blocks(design: Design, contrasts: list[Contrast]) -> list[np.ndarray]:
    """A factor that is only adjusted for, as in ~ donor + day, gives each clone its own level there just the same."""
    involved = {step.covariate.name for contrast in contrasts for step in contrast.steps}
    involved |= {name for term in design.terms if len(term) > 1 for name in term}
    factors = [factor for factor in design.factors if factor.name not in involved]
    return [max(factors, key=lambda factor: len(factor.levels)).values] if factors else []


def _pooling(replicate: np.ndarray, block: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Samples x replicates, and each replicate's block."""
    block, kept = np.unique([block[used], replicate[used]], axis=1)
    return ((replicate[:, None] == kept) & used[:, None]).astype(float), block


def _centred(columns: np.ndarray, block: np.ndarray) -> np.ndarray:
    member = np.eye(block.max() + 1)[block]
    return columns - (member.T @ columns / member.sum(0)[:, None])[block]


def _weights(columns: np.ndarray, row: np.ndarray) -> np.ndarray | None:
    """The least-squares estimate of a contrast as weights of the rows, if the columns can estimate it."""
    weights = row @ linalg.pinv(columns, atol=_TOLERANCE)
    return weights if np.allclose(weights @ columns, row, atol=1e-6 * np.abs(row).max()) else None
