"""Places each cell in its likeliest family, now with its weak barcodes too, or finds that it is a doublet.

Let an entry be real with probability p, for a barcode that a share w of all cells show. Relative to a cell that is
drawn from all, its likelihood is d p / w + (1 - d)(1 - p) in a family that shows the barcode with the chance d. A
held barcode with no entry gives 1 - d. Any other entry must be stray, with the chance 1 - p, or come from a
second cell.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cytoshift.clones.calling.families import DOUBLET_SHARE, FOUNDING, MOST_HOLDERS, BarcodePriors, Families
from cytoshift.compiled import inner_kernel, kernel

_SHALLOW_CELLS, _SHALLOW_DETECTION = 0.1, 0.5  # this share of cells show their barcodes so much less often
_TRACE = 0.05  # foreign barcodes with a smaller share of a cell's UMIs are no second cell


class Placement(NamedTuple):
    family: np.ndarray  # the likeliest, or -1
    probability: np.ndarray  # of being a single cell of that family
    doublet: np.ndarray  # the probability
    alone: np.ndarray  # the probability that no other cell is of its clone


class _Rows(NamedTuple):
    starts: np.ndarray
    column: np.ndarray
    value: np.ndarray


def _rows(matrix: sparse.csr_array | sparse.csc_array) -> _Rows:
    return _Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data.astype(float))


def place_cells(
    counts: sparse.csr_array, real: np.ndarray, families: Families, usable: np.ndarray, priors: BarcodePriors
) -> Placement:
    """`real` is the probability of each entry of `counts`. Cells are placed only in the `usable` families."""
    held = sparse.csr_array(families.detection.multiply(usable[:, None]))
    held.eliminate_zeros()
    held.sort_indices()
    untagged = max(np.mean(families.of_cell < 0), 0.01)
    cells = _rows(counts)._replace(value=real.astype(float))
    # A second cell's barcodes are taken as a Poisson number, but at least one.
    barcodes_per_cell = families.shown.sum() / families.size.sum()
    second_cell = DOUBLET_SHARE / min(np.expm1(barcodes_per_cell), 10)
    umis = counts.data.astype(float)
    return _place(
        cells, umis, _rows(held), _rows(held.tocsc()), families.of_cell, families.size, priors, untagged, second_cell
    )


@inner_kernel
def _weigh_family(
    cells: _Rows, umis: np.ndarray, cell: int, held: _Rows, family: int, cell_share: np.ndarray, depth: float
) -> tuple[float, float]:
    """The likelihood of the family's own barcodes in a cell, and the chance that the cell has no others."""
    likelihood, lost, clean, own_umis, foreign_umis = 1.0, 1.0, 1.0, 0.0, 0.0
    entry, stop = cells.starts[cell], cells.starts[cell + 1]
    place, last = held.starts[family], held.starts[family + 1]
    while entry < stop or place < last:
        if place == last or (entry < stop and cells.column[entry] < held.column[place]):
            clean *= 1 - cells.value[entry]
            foreign_umis += cells.value[entry] * umis[entry]
            entry += 1
            continue
        detection = depth * held.value[place]
        lost *= 1 - detection
        if entry < stop and cells.column[entry] == held.column[place]:
            real = cells.value[entry]
            likelihood *= detection * real / cell_share[cells.column[entry]] + (1 - detection) * (1 - real)
            own_umis += umis[entry]
            entry += 1
        else:
            likelihood *= 1 - detection
        place += 1
    if foreign_umis < _TRACE * own_umis:
        clean = max(clean, 0.5)
    return min(likelihood, 1e250) / (1 - lost), clean


@kernel
def _place(
    cells: _Rows,
    umis: np.ndarray,
    held: _Rows,
    holders: _Rows,
    seeded_in: np.ndarray,
    size: np.ndarray,
    priors: BarcodePriors,
    untagged: float,
    second_cell: float,
) -> Placement:
    n_cells = len(seeded_in)
    placed = Placement(np.full(n_cells, -1), np.zeros(n_cells), np.zeros(n_cells), np.zeros(n_cells))
    tried_by = np.full(len(size), -1)
    for cell in range(n_cells):
        all_stray, as_founder, singlets, doublets, best = 1.0, 1.0, 0.0, 0.0, 0.0
        for entry in range(cells.starts[cell], cells.starts[cell + 1]):
            barcode, real = cells.column[entry], cells.value[entry]
            all_stray *= 1 - real
            share = priors.cell_share[barcode]
            is_private = share * n_cells < 1.5  # then a new clone explains it as well as a second cell does
            as_founder *= (
                1 - real + real * (1.0 if is_private else priors.other_clones[barcode] / priors.n_families / share)
            )
            first = holders.starts[barcode]
            for family in holders.column[first : min(holders.starts[barcode + 1], first + MOST_HOLDERS)]:
                if tried_by[family] == cell:
                    continue
                tried_by[family] = cell
                usual, clean = _weigh_family(cells, umis, cell, held, family, priors.cell_share, 1.0)
                shallow, _ = _weigh_family(cells, umis, cell, held, family, priors.cell_share, _SHALLOW_DETECTION)
                others = size[family] - (seeded_in[cell] == family)
                weight = others / n_cells * ((1 - _SHALLOW_CELLS) * usual + _SHALLOW_CELLS * shallow)
                singlets += weight * clean
                doublets += weight * (1 - clean) * second_cell
                if weight * clean > best:
                    placed.family[cell], best = family, weight * clean
        founder = FOUNDING * priors.n_families / n_cells * max(as_founder - all_stray, 0.0)
        total = singlets + doublets + founder + untagged * all_stray + 1e-300
        placed.probability[cell], placed.doublet[cell], placed.alone[cell] = (
            best / total,
            doublets / total,
            founder / total,
        )
    return placed
