"""From the probability of each barcode in each cell to clones."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cytoshift.clones.calling.families import BarcodePriors, Families, find_families
from cytoshift.clones.calling.placement import place_cells

_SURE_BARCODE = 0.7  # the probability from which an entry helps to form families
_SURE_CELL = 0.85  # and that from which a cell is put in a clone
_FIRST_DETECTION, _FIRST_OTHER_CLONES = 0.8, 0.1  # until they are learnt
_STRONG_UMIS = 6  # a barcode with more is expected to be detected about as often as others
_LEAST_OF_USUAL = 0.6
_MOST_DOUBLETS = 0.3  # two clones' doublets are at most this times the product of their sizes, over all cells
_SURPLUS_SHARE, _SURPLUS_ERRORS = 0.35, 2.5  # a surplus of cells matters from this share, and so many standard errors
_DROPOUT_SPREAD = 0.15  # the relative SD of dropout between barcodes
_SHALLOWER = 0.4  # in log UMIs
_LIKELY_TWIN = 0.3  # the expected number of other clones with just the same barcode, from which they are reckoned with
_TOLERATED_STRANGERS = 0.25  # as a share of a family's cells


class Outcome(IntEnum):
    IN_CLONE = 0
    NO_BARCODE = 1
    ALONE = 2
    DOUBLET = 3
    UNCERTAIN = 4
    COMMON_BARCODE = 5


class Lineages(NamedTuple):
    clone: np.ndarray  # of each cell, largest first; or -1
    probability: np.ndarray
    outcome: np.ndarray
    held: sparse.csr_array  # clones x barcodes: the chance that a cell shows it


def find_lineages(counts: sparse.csr_array, real: np.ndarray, singles: np.ndarray) -> Lineages:
    """`real` is the probability of each entry of cells x barcodes. `singles` marks the single UMIs that may be real."""
    sure = sparse.csr_array(
        ((real > _SURE_BARCODE).astype(float), counts.indices.copy(), counts.indptr.copy()), counts.shape
    )
    sure.eliminate_zeros()
    cells_with, umis = sure.sum(axis=0), counts.data[real > _SURE_BARCODE]
    strength = np.bincount(sure.indices, np.log(umis), len(cells_with)) / np.maximum(cells_with, 1)
    priors = BarcodePriors(
        np.full(len(cells_with), _FIRST_DETECTION),
        np.zeros(len(cells_with)),
        np.full(len(cells_with), _FIRST_OTHER_CLONES),
        np.maximum(cells_with, 0.5) / sure.shape[0],
        max(np.count_nonzero(cells_with) / 2, 10.0),
    )
    for _ in range(2):
        priors = _learn_priors(find_families(sure, priors), strength, priors)
    families = find_families(sure, priors)

    real = np.where(singles, _real_singles(counts, real, cells_with)[counts.indices], real)
    placed = place_cells(counts, real, families, ~_are_doublets(families), priors)
    outcome = np.full(sure.shape[0], Outcome.UNCERTAIN, np.int8)
    outcome[families.of_cell < 0] = Outcome.NO_BARCODE
    outcome[placed.alone > 0.5] = Outcome.ALONE
    outcome[placed.doublet > 0.5] = Outcome.DOUBLET
    outcome[placed.probability > _SURE_CELL] = Outcome.IN_CLONE
    outcome[(outcome == Outcome.IN_CLONE) & _may_mix_clones(families, priors)[placed.family]] = Outcome.COMMON_BARCODE
    outcome[(outcome == Outcome.IN_CLONE) & _in_surplus(families, priors, sure, umis, strength)] = (
        Outcome.COMMON_BARCODE
    )
    size = np.bincount(placed.family[outcome == Outcome.IN_CLONE], minlength=len(families.size))
    outcome[(outcome == Outcome.IN_CLONE) & (size[placed.family] < 2)] = Outcome.ALONE

    order = np.argsort(-size, kind="stable")
    clone = np.where(outcome == Outcome.IN_CLONE, np.argsort(order)[placed.family], -1)
    return Lineages(clone, placed.probability, outcome, families.detection[order[: np.count_nonzero(size >= 2)]])


def _largest_holder(families: Families) -> tuple[np.ndarray, np.ndarray]:
    """For each barcode of each family: the family, and the largest family that holds that barcode."""
    held = families.detection.tocoo()
    largest = np.full(held.shape[1], held.shape[0])
    np.minimum.at(largest, held.col, held.row)
    return held.row, largest[held.col]


def _are_doublets(families: Families) -> np.ndarray:
    """Families whose barcodes all belong to two larger ones, and that are no larger than those two's doublets."""
    family, holder = _largest_holder(families)
    first, last = np.arange(len(families.size)), np.zeros(len(families.size), int)
    np.minimum.at(first, family, holder)
    np.maximum.at(last, family, holder)
    borrowed = (first < last) & (last < np.arange(len(first)))
    size = families.size
    return borrowed & (size <= 2 + _MOST_DOUBLETS * size[first] * size[last] / size.sum())


def _learn_priors(families: Families, strength: np.ndarray, priors: BarcodePriors) -> BarcodePriors:
    """`strength` is each barcode's mean log count."""
    family, holder = _largest_holder(families)
    barcode, detection = families.detection.indices, families.detection.data
    # A family with no barcode of its own may be a piece of another, or doublets.
    distinct = np.bincount(family, family == holder, len(families.size)) > 0

    # Good and Turing: a barcode that one clone holds is expected in 2 N2 / N1 others, where Nh barcodes have h holders.
    holders = np.bincount(barcode[distinct[family]], minlength=len(strength))
    if_one = np.clip(2 * (np.count_nonzero(holders == 2) + 0.5) / (np.count_nonzero(holders == 1) + 10), 0.01, 1)
    other_clones = if_one + np.maximum(holders - 2, 0)

    # Only a family with several barcodes shows how often one drops out.
    telling = (distinct & (families.size >= 5) & (np.diff(families.detection.indptr) > 1))[family]
    weight = np.minimum(families.size[family[telling]], 30)
    overall = (weight @ detection[telling] + 30 * _FIRST_DETECTION) / (weight.sum() + 30)
    band = (2 * strength).astype(int)
    weights, sums = (
        np.bincount(band[barcode[telling]], own, band.max() + 1) for own in (weight, weight * detection[telling])
    )
    by_band = np.clip((sums + 30 * overall) / (weights + 30), 0.3, 0.97)
    least = np.where(strength > np.log(_STRONG_UMIS), _LEAST_OF_USUAL * by_band[band], 0)
    return BarcodePriors(by_band[band], least, other_clones, priors.cell_share, max(float(distinct.sum()), 10.0))


def _real_singles(counts: sparse.csr_array, real: np.ndarray, cells_with: np.ndarray) -> np.ndarray:
    """For each barcode, the share of its single UMIs that are real. Real ones are nearly as common as real twos."""
    expected = cells_with * 0.7 * real[counts.data == 2].sum() / real.sum()
    return np.minimum(expected / (np.bincount(counts.indices[counts.data == 1], minlength=len(cells_with)) + 1), 0.5)


def _may_mix_clones(families: Families, priors: BarcodePriors) -> np.ndarray:
    """Families of one barcode that is so common that many of their cells are expected to come from other clones.

    Those are clones that hold it alone too, and cells whose other barcodes dropped out.
    """
    held = families.detection.tocoo()
    n_held = np.diff(families.detection.indptr)
    lone = n_held[held.row] == 1
    lost = np.exp(np.bincount(held.row, np.log1p(-held.data), len(n_held)))[held.row]
    showing_only_this = families.size[held.row] * lost / (1 - lost) * held.data / (1 - held.data)
    dropouts = np.bincount(held.col[~lone], showing_only_this[~lone], held.shape[1])
    twins = priors.other_clones * lone.mean()
    strangers = dropouts + np.where(twins > _LIKELY_TWIN, twins * families.size.mean(), 0)
    mixed = np.zeros(len(n_held), bool)
    mixed[held.row[lone]] = strangers[held.col[lone]] > _TOLERATED_STRANGERS * families.size[held.row[lone]]
    return mixed


def _in_surplus(
    families: Families, priors: BarcodePriors, sure: sparse.csr_array, umis: np.ndarray, strength: np.ndarray
) -> np.ndarray:
    """Cells that show just one of their family's barcodes, where there are far more of those than dropout explains.

    Unless they are shallow, another clone holds that barcode alone, and nothing tells its cells from the family's.
    `umis` are those of the entries of `sure`.
    """
    held = families.detection.tocoo()
    cell = np.flatnonzero(np.diff(sure.indptr) == 1)
    place_of = sparse.csr_array((np.arange(1, held.nnz + 1), (held.row, held.col)), held.shape)
    place = place_of[families.of_cell[cell], sure.indices[sure.indptr[cell]]] - 1 if len(cell) else cell
    cell, place = cell[place >= 0], place[place >= 0]
    seen = np.bincount(place, minlength=held.nnz)
    mean_log = np.bincount(place, np.log(umis[sure.indptr[cell]]), held.nnz) / np.maximum(seen, 1)

    # A weak barcode may drop out at any rate, so its own is believed.
    usual = np.where(priors.least_detection[held.col] > 0, priors.detection[held.col], held.data)
    others_lost = np.exp(np.bincount(held.row, np.log1p(-usual))[held.row] - np.log1p(-usual))
    odds = usual * others_lost / np.maximum(1 - others_lost, 1e-9)
    expected = (families.size[held.row] - seen) * odds
    surplus = seen - expected
    suspect = (
        (np.diff(families.detection.indptr)[held.row] > 1)
        & (surplus > _SURPLUS_SHARE * seen)
        & (surplus > _SURPLUS_ERRORS * np.sqrt(1 + expected + (_DROPOUT_SPREAD * expected) ** 2))
        & (mean_log > strength[held.col] - _SHALLOWER)
    )
    in_surplus = np.zeros(sure.shape[0], bool)
    in_surplus[cell] = suspect[place]
    return in_surplus
