"""Gives the UMIs of a misread barcode to the barcode that it was misread from."""

import numpy as np
import pandas as pd
from scipy import sparse

from cytoshift.compiled import inner_kernel, kernel

_SEQUENCE = r"[ACGTN]{6}"
_LONGEST = 200  # anything longer is no barcode's sequence
_BASES_PER_MISMATCH, _MOST_MISMATCHES = 8, 3
_MOST_PARENTS = 64  # a misread is compared with so many of its cell's strongest barcodes
_RARE_NEIGHBOURS = 0.01
_IS_BASE = np.isin(np.arange(256), np.frombuffer(b"ACGTN", np.uint8))


def merge_misreads(counts: sparse.csr_array, barcodes: pd.Index, listed: np.ndarray | None) -> sparse.csr_array:
    """`listed` says which barcodes are on the whitelist. Barcodes that are names, not sequences, stay as they are."""
    is_sequence = np.asarray(barcodes.str.contains(_SEQUENCE) & barcodes.str.fullmatch(f"[ -~]{{1,{_LONGEST}}}"), bool)
    if not is_sequence.any():
        return counts
    spelt = barcodes.where(is_sequence, "").to_numpy(object).astype("S")
    letters = spelt.view(np.uint8).reshape(len(barcodes), -1)
    n_varying = _varying_positions(letters[is_sequence])
    mismatches = min(max(n_varying // _BASES_PER_MISMATCH, 1), _MOST_MISMATCHES)

    standing = np.bincount(counts.indices, counts.data, len(barcodes))
    if listed is not None:
        standing += listed * standing.max()
    parents = _parents_within_cells(counts.indptr, counts.indices, counts.data, standing, letters, mismatches)
    counts = _relabelled(counts, parents)

    # Without its parent beside it, a barcode is only a misread if two real ones are seldom so alike.
    suspect = is_sequence.copy()
    in_use = np.count_nonzero(np.bincount(counts.indices[counts.data > 1]))
    if listed is not None:
        suspect &= ~listed
    elif in_use * 3 * n_varying > _RARE_NEIGHBOURS * 4.0**n_varying:
        return counts
    return _relabelled(counts, _parents_across_cells(counts, letters, suspect)[counts.indices])


def _varying_positions(letters: np.ndarray) -> int:
    """The number of random bases in the barcodes' design. Many designs have fixed ones between them."""
    sample = letters[:: len(letters) // 10_000 + 1]
    return sum(np.bincount(column).max() < 0.8 * len(sample) for column in sample.T)


def _relabelled(counts: sparse.csr_array, barcode: np.ndarray) -> sparse.csr_array:
    merged = sparse.csr_array((counts.data.copy(), barcode, counts.indptr.copy()), shape=counts.shape)
    merged.sum_duplicates()
    return merged


@inner_kernel
def _are_alike(first: np.ndarray, second: np.ndarray, mismatches: int) -> bool:
    for position in range(len(first)):
        if first[position] != second[position]:
            mismatches -= 1
            if mismatches < 0 or not (_IS_BASE[first[position]] and _IS_BASE[second[position]]):
                return False
    return first[0] != 0


@kernel
def _parents_within_cells(
    starts: np.ndarray,
    barcode: np.ndarray,
    umis: np.ndarray,
    standing: np.ndarray,
    letters: np.ndarray,
    mismatches: int,
) -> np.ndarray:
    """Each entry's true barcode: a like one in its cell with about twice the UMIs. `standing` settles ties."""
    parent, highest = barcode.copy(), standing.max() + 1
    for cell in range(len(starts) - 1):
        first, stop = starts[cell], starts[cell + 1]
        strongest = first + np.argsort(-(umis[first:stop] + standing[barcode[first:stop]] / highest))
        for rank, entry in enumerate(strongest):
            for stronger in strongest[: min(rank, _MOST_PARENTS)]:
                if umis[stronger] < 2 * umis[entry] - 1:
                    break
                if _are_alike(letters[barcode[entry]], letters[barcode[stronger]], mismatches):
                    parent[entry] = parent[stronger]
                    break
    return parent


def _parents_across_cells(counts: sparse.csr_array, letters: np.ndarray, suspect: np.ndarray) -> np.ndarray:
    """Each barcode's true one: the strongest that differs in one base, if that is in far more cells.

    Two barcodes differ in at most one position if their hashes agree once that position is left out.
    """
    n_barcodes = len(letters)
    cells, umis = (
        np.bincount(counts.indices, minlength=n_barcodes),
        np.bincount(counts.indices, counts.data, n_barcodes),
    )
    present = np.argsort(-umis, kind="stable")[: np.count_nonzero(cells)]
    letters = letters[present]
    multipliers = np.random.default_rng(0).integers(2**63, size=(letters.shape[1],), dtype=np.uint64)
    whole = sum(column * multiplier for column, multiplier in zip(letters.T, multipliers, strict=True))
    best = np.arange(len(present))
    for column, multiplier in zip(letters.T, multipliers, strict=True):
        rows = np.flatnonzero(_IS_BASE[column])
        group, distinct = pd.factorize((whole - column * multiplier)[rows])
        strongest = np.full(len(distinct), len(present))
        np.minimum.at(strongest, group, rows)
        best[rows] = np.minimum(best[rows], strongest[group])
    neighbour = np.arange(n_barcodes, dtype=counts.indices.dtype)
    neighbour[present] = present[best]
    far_rarer = (umis[neighbour] >= 3 * umis) & (cells <= np.maximum(cells[neighbour] / 10, 1))
    return np.where(suspect & far_rarer, neighbour, np.arange(n_barcodes, dtype=neighbour.dtype))
