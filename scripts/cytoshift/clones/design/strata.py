"""Sorts cells into groups, by categorical covariates, and those into strata of like depth."""

import heapq
from typing import NamedTuple

import numpy as np

# Strata must be narrow, or deep clones differ from their strata; and full, or nothing can be significant.
_MOST_STRATA = 20
_MORE_PER_GROUP = 12
_TYPICAL_CELLS = 70
_FEWEST_CELLS = 25
_NARROW_ENOUGH = 0.03


class CellLayout(NamedTuple):
    """The cells in the kernels' order: by group, then by stratum."""

    position: np.ndarray  # each cell of the matrix's place in this order, or -1 where it is left out
    depth: np.ndarray
    numeric: np.ndarray  # covariates x cells, standardised within groups
    reference: np.ndarray  # 1 for the cells that clones are compared with, else 0
    stratum: np.ndarray
    stratum_group: np.ndarray
    group_start: np.ndarray

    @property
    def groups(self) -> int:
        return len(self.group_start) - 1

    @property
    def group(self) -> np.ndarray:
        return self.stratum_group[self.stratum].astype(np.int64)

    @property
    def matrix_rows(self) -> np.ndarray:
        """The inverse of `position`: each cell's row in the matrix."""
        kept = np.flatnonzero(self.position >= 0)
        rows = np.empty(len(kept), np.int64)
        rows[self.position[kept]] = kept
        return rows


def lay_out_cells(
    depth: np.ndarray,
    group: np.ndarray | None = None,
    numeric: np.ndarray | None = None,
    reference: np.ndarray | None = None,
    detected: np.ndarray | None = None,
) -> CellLayout:
    """Cells without depth, and those of groups with no reference cell, have no comparison and are left out.

    `detected`, each cell's number of genes, makes strata alike in that too.
    """
    group = np.zeros(len(depth), int) if group is None else group
    numeric = np.empty((0, len(depth))) if numeric is None else numeric
    reference = np.ones(len(depth), bool) if reference is None else reference
    kept = np.flatnonzero((depth > 0) & np.isin(group, group[reference & (depth > 0)]))
    group = np.unique(group[kept], return_inverse=True)[1]
    sizes = np.bincount(group)
    numeric = np.array([values - (np.bincount(group, values) / sizes)[group] for values in numeric[:, kept]])
    numeric = numeric.reshape(-1, len(kept))
    numeric /= np.maximum(numeric.std(1, keepdims=True), 1e-9)

    log_depth = np.log(depth[kept])
    # A covariate's SD weighs as much as a 25% change in depth, as the model already allows for both.
    features = np.vstack([log_depth, 0.25 * numeric])
    if detected is not None:
        features = np.vstack([features, detected[kept] * log_depth.std() / max(detected[kept].std(), 1)])
    members = np.split(np.argsort(group, kind="stable"), np.cumsum(sizes)[:-1])
    of_depth = np.clip(reference[kept].sum() // _TYPICAL_CELLS, _MOST_STRATA // 2, _MOST_STRATA)
    most = of_depth * min(len(features), 2) + _MORE_PER_GROUP * (len(sizes) - 1)
    strata = sorted(_split(members, features, reference[kept], most), key=lambda s: (group[s[0]], log_depth[s].min()))
    order = np.concatenate(strata)
    position = np.full(len(depth), -1, np.int32)
    position[kept[order]] = np.arange(len(order))
    return CellLayout(
        position=position,
        depth=depth[kept[order]].astype(float),
        numeric=np.ascontiguousarray(numeric[:, order]),
        reference=reference[kept[order]].astype(float),
        stratum=np.repeat(np.arange(len(strata), dtype=np.int32), [len(cells) for cells in strata]),
        stratum_group=np.array([group[cells[0]] for cells in strata], np.int32),
        group_start=np.r_[0, np.cumsum(sizes)],
    )


def _split(groups: list[np.ndarray], features: np.ndarray, reference: np.ndarray, most: int) -> list[np.ndarray]:
    """Halve, again and again, the stratum whose cells differ most. Sparse tails so get strata of their own."""
    finished: list[np.ndarray] = []
    queue: list[tuple[float, int, np.ndarray, np.ndarray]] = []

    def consider(cells: np.ndarray) -> None:
        spread = features[:, cells].std(1)
        values = features[spread.argmax(), cells]
        ranked = np.sort(values[reference[cells]])
        if len(ranked) >= 2 * _FEWEST_CELLS and spread.max() > _NARROW_ENOUGH:
            low = values <= np.clip(values.mean(), ranked[_FEWEST_CELLS - 1], ranked[-_FEWEST_CELLS - 1])
            if reference[cells[~low]].sum() >= _FEWEST_CELLS // 2:
                heapq.heappush(queue, (-(spread.max() ** 2) * len(cells) ** 0.5, cells[0], cells[low], cells[~low]))
                return
        finished.append(cells)

    for cells in groups:
        consider(cells)
    while queue and len(queue) + len(finished) < most:
        _, _, low, high = heapq.heappop(queue)
        consider(low)
        consider(high)
    return finished + [np.concatenate([low, high]) for _, _, low, high in queue]
