"""Groups cells into families, the candidates for clones, by the barcodes that they surely carry.

Cells with the same barcodes start as one family. Largest first, each family joins an earlier one if the two are
likelier as one clone than as two. A family's log-likelihood, up to a constant, is the sum of:

    log(founding) + lgamma(cells)       the chance of such a partition, in a Chinese restaurant process
    for each barcode that it holds      log(chance that a clone holds it) + the fit of its detections and dropouts
    for each other barcode              cells that show it x log(chance that a doublet brings it)
    -cells x log(1 - chance that all its barcodes drop out), since such cells are never seen

Two clones must each have drawn a barcode that they share. That is a great coincidence for a rare barcode and a small
one for a common barcode, so only rare ones join cells whose other barcodes disagree.

A strong barcode that most cells lack marks a subclone or a second clone. Where just one other barcode links the two
parts, every cell counts against the family, so that it stays apart however large it is.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from cytoshift.compiled import inner_kernel, kernel

DOUBLET_SHARE = 0.05
MOST_HOLDERS = 12  # a barcode leads to so many of its largest families, which keeps the work linear in cells
FOUNDING = 0.3  # the process's concentration, for each family
_PRIOR_DROPOUTS = 4.0  # how firmly a barcode is expected to drop out as often as others of its strength
_UNUSUAL = 0.001  # the share of barcodes that are not, such as those of a subclone
_PASSING = 0.02  # a barcode in a smaller share of a family's cells is forgotten


class BarcodePriors(NamedTuple):
    detection: np.ndarray  # the chance that a cell shows a barcode that it holds
    least_detection: np.ndarray  # below it, dropout cannot be why the other cells lack it
    other_clones: np.ndarray  # the number of unrelated clones that are expected to hold it too
    cell_share: np.ndarray  # the share of all cells that show it
    n_families: float


class Families(NamedTuple):
    """Largest first."""

    of_cell: np.ndarray  # -1 for a cell with no sure barcode
    size: np.ndarray
    shown: sparse.csr_array  # families x barcodes: the cells that show it
    detection: sparse.csr_array  # the same, for the barcodes that a family holds: the chance that a cell shows it


def find_families(sure: sparse.csr_array, priors: BarcodePriors) -> Families:
    """`sure` is cells x barcodes, of ones."""
    hashes = np.random.default_rng(0).integers(2**63, size=sure.shape[1], dtype=np.uint64)
    of_cell = np.full(sure.shape[0], -1)
    tagged = np.diff(sure.indptr) > 0
    of_cell[tagged] = pd.factorize(np.add.reduceat(hashes[sure.indices], sure.indptr[:-1][tagged]), sort=True)[0]
    for _ in range(3):
        of_cell, size, shown = _tally(of_cell, sure)
        joined = _join_families(shown.indptr, shown.indices, shown.data, size, priors)
        of_cell[tagged] = joined[of_cell[tagged]]
    of_cell, size, shown = _tally(of_cell, sure)
    detection = shown.copy()
    detection.data = _detections(shown.indptr, shown.indices, shown.data, size, priors)
    detection.eliminate_zeros()
    return Families(of_cell, size, shown, detection)


def _tally(of_cell: np.ndarray, sure: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
    """Numbers the families by size, and counts their cells and barcodes.

    Of equal families, those with more barcodes to a cell come later. A doublet that came before its two clones
    would gather the cells of both.
    """
    cells = np.flatnonzero(of_cell >= 0)
    size = np.bincount(of_cell[cells])
    order = np.lexsort((np.bincount(of_cell[cells], np.diff(sure.indptr)[cells]), -size))
    renumbered = of_cell.copy()
    renumbered[cells] = np.argsort(order)[of_cell[cells]]
    size = size[order[: np.count_nonzero(size)]]
    shown = sparse.csr_array((np.ones(len(cells)), (renumbered[cells], cells)), shape=(len(size), len(of_cell))) @ sure
    shown.sort_indices()
    shown.indices, shown.indptr = shown.indices.astype(np.int64), shown.indptr.astype(np.int64)
    return renumbered, size.astype(float), shown


@inner_kernel
def _explain_barcode(barcode: int, shown: float, cells: float, priors: BarcodePriors) -> tuple[float, float]:
    """The log-likelihood of the best account of a barcode that `shown` of `cells` show, and its detection.

    A held barcode's detection is integrated out by Laplace's method, under a beta prior or a flat one.
    """
    holding = math.log(priors.other_clones[barcode] / priors.n_families)
    usual = priors.detection[barcode]
    prior_cells = _PRIOR_DROPOUTS / max(1 - usual, 0.1)
    hits, misses = shown + prior_cells * usual, cells - shown + prior_cells * (1 - usual)
    detection = hits / (hits + misses)
    best = holding + hits * math.log(detection) + misses * math.log1p(-detection)
    best -= prior_cells * (usual * math.log(usual) + (1 - usual) * math.log1p(-usual))
    best -= 0.5 * math.log1p(cells / prior_cells)

    free = (shown + 0.5) / (cells + 1)
    unusual = holding + shown * math.log(free) + (cells - shown) * math.log1p(-free)
    unusual += math.log(_UNUSUAL * min(math.sqrt(2 * math.pi * free * (1 - free) / cells), 1.0))
    if unusual > best:
        best, detection = unusual, free

    by_doublets = shown * math.log(DOUBLET_SHARE * priors.cell_share[barcode])
    if by_doublets > best and 3 * shown < cells:
        return by_doublets, 0.0
    return best, detection


@kernel
def _fit_family(
    barcodes: np.ndarray, shown: np.ndarray, size: float, priors: BarcodePriors
) -> tuple[float, np.ndarray]:
    """A family's log-likelihood, and each barcode's detection, which is 0 if the family does not hold it.

    The cells in which every barcode dropped out are filled in, as in EM, and taken out again at the end.
    """
    detection = np.empty(len(barcodes))
    lost, mostly = 1.0, 0.5 * shown.max()
    for place in range(len(barcodes)):
        if shown[place] >= mostly:
            lost *= 1 - priors.detection[barcodes[place]]
    total = unseen = 0.0
    for _ in range(2):
        unseen = size * lost / (1 - lost)
        total, lost = 0.0, 1.0
        for place in range(len(barcodes)):
            part, detection[place] = _explain_barcode(barcodes[place], shown[place], size + unseen, priors)
            total += part
            lost *= 1 - detection[place]
        lost = min(max(lost, 1e-300), 0.9)
    total -= unseen * math.log(lost) + size * math.log1p(-lost)
    held = patchy = 0
    for place in range(len(barcodes)):
        held += detection[place] > 0
        patchy += 0 < detection[place] < priors.least_detection[barcodes[place]]
    if patchy and held - patchy < 2:
        total -= size
    return total + math.log(FOUNDING * priors.n_families) + math.lgamma(size), detection


@kernel
def _union(
    barcodes: np.ndarray, shown: np.ndarray, more_barcodes: np.ndarray, more_shown: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of two sorted lists."""
    united = np.empty(len(barcodes) + len(more_barcodes), np.int64)
    total = np.zeros(len(united))
    left = right = length = 0
    while left < len(barcodes) or right < len(more_barcodes):
        if right == len(more_barcodes) or (left < len(barcodes) and barcodes[left] <= more_barcodes[right]):
            united[length], total[length] = barcodes[left], shown[left]
            left += 1
        else:
            united[length] = more_barcodes[right]
        if right < len(more_barcodes) and more_barcodes[right] == united[length]:
            total[length] += more_shown[right]
            right += 1
        length += 1
    return united[:length], total[:length]


@inner_kernel
def _add_holder(holders: np.ndarray, family: int) -> None:
    for place in range(len(holders)):
        if holders[place] < 0 or holders[place] == family:
            holders[place] = family
            return


@kernel
def _join_families(
    starts: np.ndarray, all_barcodes: np.ndarray, all_shown: np.ndarray, size: np.ndarray, priors: BarcodePriors
) -> np.ndarray:
    """The family that each one joins, which may be itself."""
    n_families, size = len(size), size.copy()
    barcodes = [all_barcodes[starts[family] : starts[family + 1]] for family in range(n_families)]
    shown = [all_shown[starts[family] : starts[family + 1]] for family in range(n_families)]
    holders = np.full((len(priors.detection), MOST_HOLDERS), -1, np.int32)
    joined, tried_by, score = np.arange(n_families), np.full(n_families, -1), np.empty(n_families)
    for family in range(n_families):
        score[family], detection = _fit_family(barcodes[family], shown[family], size[family], priors)
        best, best_gain = family, 0.0
        for place in range(len(detection)):
            if not detection[place]:
                continue
            for other in holders[barcodes[family][place]]:
                if other < 0 or tried_by[other] == family:
                    continue
                tried_by[other] = family
                united, total = _union(barcodes[other], shown[other], barcodes[family], shown[family])
                gain = _fit_family(united, total, size[other] + size[family], priors)[0] - score[other] - score[family]
                if gain > best_gain:
                    best, best_gain = other, gain
        if best != family:
            joined[family] = best
            size[best] += size[family]
            united, total = _union(barcodes[best], shown[best], barcodes[family], shown[family])
            lasting = total >= min(_PASSING * size[best], total.max())
            barcodes[best], shown[best] = united[lasting], total[lasting]
            score[best], detection = _fit_family(barcodes[best], shown[best], size[best], priors)
        for place in range(len(detection)):
            if detection[place]:
                _add_holder(holders[barcodes[best][place]], best)
    return joined


@kernel
def _detections(
    starts: np.ndarray, barcodes: np.ndarray, shown: np.ndarray, size: np.ndarray, priors: BarcodePriors
) -> np.ndarray:
    detection = np.empty(len(barcodes))
    for family in range(len(size)):
        first = starts[family]
        own = _fit_family(barcodes[first : starts[family + 1]], shown[first : starts[family + 1]], size[family], priors)
        for place in range(len(own[1])):
            detection[first + place] = own[1][place]
    return detection
