"""Sorts a slab of matrix entries by gene, and packs them.

An entry is one 32-bit word: the cell in the upper 25 bits, and the count in the lower 7. For a count of 127 or more
those hold 127, and a second word holds the count.
"""

import math
from typing import NamedTuple

import numpy as np

from cytoshift.compiled import inline_kernel, inner_kernel, kernel
from cytoshift.io.matrices.entries import Entries

_COUNT_BITS = 7
_LARGE = 2**_COUNT_BITS - 1
# Sorting writes all over its output, which is three times faster within the processor's own cache. So a slab is
# sorted in pieces of this many entries, which are then merged.
_PIECE = 200_000
_STRETCH = 64  # entries that are summed at once, if they are all of one cell


class SortedSlab(NamedTuple):
    words: np.ndarray
    gene_start: np.ndarray  # each gene's first word, and the end
    gene_total: np.ndarray
    gene_peak: np.ndarray
    first_cell: int
    depth: np.ndarray  # from the first cell to the last of the slab
    detected: np.ndarray


@inline_kernel
def read_entry(words: np.ndarray, at: np.uint64) -> tuple[np.uint32, np.int32, np.uint64]:
    """The cell and count at a place, and the next entry's place. Unsigned indices spare a test for negative ones."""
    word = words[at]
    cell, count = np.uint32(word >> _COUNT_BITS), np.int32(word & _LARGE)
    if count == _LARGE:
        return cell, np.int32(words[at + np.uint64(1)]), at + np.uint64(2)
    return cell, count, at + np.uint64(1)


def words_needed(slab: Entries) -> int:
    return len(slab.value) + int(np.count_nonzero(slab.value >= _LARGE))


def sort_by_gene(slab: Entries, genes: int, words: np.ndarray) -> SortedSlab:
    """Fills `words`, which has the length of `words_needed`, from a slab with at least one entry."""
    first_cell = int(slab.cell.min())
    depth, detected = np.zeros((2, slab.cell.max() + 1 - first_cell), np.int64)
    gene_total, gene_peak = np.zeros((2, genes), np.int64)
    result = SortedSlab(words, np.zeros(genes + 1, np.int64), gene_total, gene_peak, first_cell, depth, detected)
    pieces = math.ceil(len(slab.value) / _PIECE)
    entries = Entries(*(np.require(part, np.int32, ["C", "W"]) for part in slab))  # one signature to compile
    _sort(entries, np.zeros((pieces, genes), np.uint32), np.empty_like(words), result)
    return result


@kernel
def _sort(slab: Entries, ends: np.ndarray, in_pieces: np.ndarray, result: SortedSlab) -> None:
    """A counting sort of each piece. Its row of `ends` holds in turn the genes' sizes, starts and ends."""
    filled = 0
    for piece in range(len(ends)):
        first, stop = np.uint64(piece * _PIECE), np.uint64(min((piece + 1) * _PIECE, len(slab.value)))
        places = ends[piece]
        _sum_cells(slab, first, stop, result)
        for at in range(first, stop):
            places[np.uint32(slab.gene[at])] += 1 + (slab.value[at] >= _LARGE)
        for gene in range(len(places)):
            places[gene], filled = filled, filled + places[gene]
        _scatter(slab, first, stop, places, in_pieces, result)
    _merge(ends, in_pieces, result)


@inner_kernel
def _sum_cells(slab: Entries, first: np.uint64, stop: np.uint64, result: SortedSlab) -> None:
    cells, _, counts = slab
    for start in range(first, stop, np.uint64(_STRETCH)):
        end = min(start + np.uint64(_STRETCH), stop)
        others = total = positive = np.int32(0)  # counts are at most ten million, so 32 bits hold the total
        for at in range(start, end):
            others = np.int32(others | (cells[at] ^ cells[start]))
            total = np.int32(total + counts[at])
            positive = np.int32(positive + (counts[at] > 0))
        if others == 0:
            result.depth[cells[start] - result.first_cell] += total
            result.detected[cells[start] - result.first_cell] += positive
            continue
        for at in range(start, end):
            result.depth[np.uint32(cells[at] - result.first_cell)] += counts[at]
            result.detected[np.uint32(cells[at] - result.first_cell)] += counts[at] > 0


@inner_kernel
def _scatter(
    slab: Entries, first: np.uint64, stop: np.uint64, places: np.ndarray, words: np.ndarray, result: SortedSlab
) -> None:
    """Also enters the large counts in their genes' sums, less what `_merge` will read in their two words."""
    cells, genes, counts = slab
    for at in range(first, stop):
        gene, count = np.uint32(genes[at]), counts[at]
        place = places[gene]
        if count < _LARGE:
            words[place], places[gene] = cells[at] << _COUNT_BITS | count, place + 1
        else:
            words[place], words[place + 1], places[gene] = cells[at] << _COUNT_BITS | _LARGE, count, place + 2
            result.gene_total[gene] += count - _LARGE - (count & _LARGE)
            result.gene_peak[gene] = max(result.gene_peak[gene], count)


@inner_kernel
def _merge(ends: np.ndarray, in_pieces: np.ndarray, result: SortedSlab) -> None:
    """Also enters the lower bits of every word in its gene's sums."""
    words, filled = result.words, np.uint64(0)
    for gene in range(ends.shape[1]):
        gene_first = filled
        for piece in range(len(ends)):
            first = np.uint64(0)
            if gene > 0:
                first = np.uint64(ends[piece, gene - 1])
            elif piece > 0:
                first = np.uint64(ends[piece - 1, -1])
            for at in range(first, np.uint64(ends[piece, gene])):
                words[filled] = in_pieces[at]
                filled += np.uint64(1)
        total = peak = 0
        for at in range(gene_first, filled):
            total += words[at] & _LARGE
            peak = max(peak, words[at] & _LARGE)
        result.gene_total[gene] += total
        result.gene_peak[gene] = max(result.gene_peak[gene], peak)
        result.gene_start[gene + 1] = filled
