"""Sorts a slab of matrix entries by gene, and packs them.

Nearly every entry is one 16-bit word: its cell's distance from the gene's previous one in the upper 9 bits, and the
count in the lower 7. An entry that does not fit takes four words. The first has 127 for a count, and with the second
holds the cell itself. The other two hold the count.
"""

from typing import NamedTuple

import numpy as np

from cytoshift.compiled import inline_kernel, inner_kernel, kernel, prefetch
from cytoshift.io.matrices.entries import Entries

WORD = np.uint16
_COUNT_BITS, _WORD_BITS = 7, 16
_LARGE = 2**_COUNT_BITS - 1
_FAR = 2 ** (_WORD_BITS - _COUNT_BITS)
_LONG_ENTRY = 4
_STRETCH = 128  # entries that are summed at once, if they are all of one cell
_ENTRIES_IN_LINE, _WORDS_IN_LINE = 16, 32  # of the processor's cache
_WORDS_FETCHED = 2048


class SortedSlab(NamedTuple):
    words: np.ndarray
    gene_start: np.ndarray  # each gene's first word, and the end
    gene_total: np.ndarray
    gene_peak: np.ndarray
    first_cell: int
    depth: np.ndarray  # from the first cell to the last of the slab
    detected: np.ndarray


class _ByGene(NamedTuple):
    """Scratch space: the entries once they are sorted."""

    ends: np.ndarray  # of each gene's
    entries: np.ndarray  # the cell in the upper 25 bits, and the count or _LARGE in the lower 7
    large: np.ndarray  # the count, where the entry does not hold it


@inline_kernel
def start_run(words: np.ndarray, offsets: np.ndarray, gene: int, slab: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """A cell to start from, and where a gene's words in a slab begin and end. Unsigned indices are faster.

    The gene's next run lies far away, so it is fetched while this one is read.
    """
    following = min(slab + 1, offsets.shape[1] - 1)
    first = offsets[gene, following]
    for at in range(first, min(offsets[gene + 1, following], first + _WORDS_FETCHED), _WORDS_IN_LINE):
        prefetch(words, at)
    return np.uint64(0), np.uint64(offsets[gene, slab]), np.uint64(offsets[gene + 1, slab])


@inline_kernel
def read_entry(words: np.ndarray, at: np.uint64, cell: np.uint64) -> tuple[np.uint64, np.uint64, np.uint64]:
    """The cell and count at a place, and the next entry's place. `cell` is the previous entry's."""
    word = words[at]
    upper, count = np.uint64(word >> _COUNT_BITS), np.uint64(word & _LARGE)
    if count != _LARGE:
        return cell + upper, count, at + np.uint64(1)
    cell = np.uint64(upper << _WORD_BITS | words[at + np.uint64(1)])
    count = np.uint64(words[at + np.uint64(2)] << _WORD_BITS | words[at + np.uint64(3)])
    return cell, count, at + np.uint64(_LONG_ENTRY)


def sort_by_gene(slab: Entries, genes: int) -> SortedSlab:
    """Of a slab with at least one entry."""
    size, first_cell = len(slab.value), int(slab.cell.min())
    depth, detected = np.zeros((2, slab.cell.max() + 1 - first_cell), np.int64)
    gene_total, gene_peak = np.zeros((2, genes), np.int64)
    words = np.empty(_LONG_ENTRY * size, WORD)  # what stays unfilled costs no memory
    result = SortedSlab(words, np.zeros(genes + 1, np.int64), gene_total, gene_peak, first_cell, depth, detected)
    entries = Entries(*(np.require(part, np.int32, ["C", "W"]) for part in slab))  # one signature to compile
    _sort(entries, _ByGene(np.zeros(genes, np.uint32), np.empty(size, np.uint32), np.empty(size, np.uint32)), result)
    return result._replace(words=words[: result.gene_start[-1]])


@kernel
def _sort(slab: Entries, by_gene: _ByGene, result: SortedSlab) -> None:
    _sum_cells(slab, result)
    _deal(slab, by_gene)
    first = filled = np.uint64(0)
    for gene in range(len(by_gene.ends)):
        stop = np.uint64(by_gene.ends[gene])
        if first < stop:
            filled, result.gene_total[gene], result.gene_peak[gene] = _pack(by_gene, first, stop, result.words, filled)
        result.gene_start[gene + 1], first = filled, stop


@inner_kernel
def _sum_cells(slab: Entries, result: SortedSlab) -> None:
    cells, _, counts = slab
    for start in range(np.uint64(0), np.uint64(len(cells)), np.uint64(_STRETCH)):
        end = min(start + np.uint64(_STRETCH), np.uint64(len(cells)))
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
def _deal(slab: Entries, by_gene: _ByGene) -> None:
    """A counting sort, in which `ends` holds in turn the genes' sizes, starts and ends."""
    (cells, genes, counts), (places, entries, large) = slab, by_gene
    for at in range(np.uint64(len(genes))):
        places[np.uint32(genes[at])] += 1
    filled = 0
    for gene in range(len(places)):
        places[gene], filled = filled, filled + places[gene]
    for at in range(np.uint64(len(genes))):
        gene, count = genes[at], counts[at]
        place = places[np.uint32(gene)]
        # The processor cannot follow thousands of genes' places by itself, and waiting would double the time.
        prefetch(entries, place + _ENTRIES_IN_LINE)
        if count >= _LARGE:
            large[place], count = count, np.int32(_LARGE)
        entries[place], places[np.uint32(gene)] = cells[at] << _COUNT_BITS | count, place + 1


@inline_kernel
def _pack(
    by_gene: _ByGene, first: np.uint64, stop: np.uint64, words: np.ndarray, filled: np.uint64
) -> tuple[np.uint64, np.uint64, np.uint64]:
    """Adds one gene's entries to the words. Returns how many are then filled, and the gene's total and peak."""
    entries, one = by_gene.entries, np.uint64(1)
    total = peak = _write_long(by_gene, first, words, filled)
    filled += np.uint64(_LONG_ENTRY)

    # In most genes all the others fit, and a loop that takes that for granted runs at the processor's full width.
    farthest = highest = short_total = np.uint32(0)
    for done in range(stop - first - one):
        gap, count = _gap_and_count(entries, first + one + done)
        words[filled + done] = gap << _COUNT_BITS | count
        farthest, highest, short_total = max(farthest, gap), max(highest, count), np.uint32(short_total + count)
    if farthest < _FAR and highest < _LARGE:
        return filled + stop - first - one, total + short_total, max(peak, np.uint64(highest))

    for at in range(first + one, stop):
        gap, count = _gap_and_count(entries, at)
        if gap < _FAR and count < _LARGE:
            words[filled] = gap << _COUNT_BITS | count
            filled += one
        else:
            count = _write_long(by_gene, at, words, filled)
            filled += np.uint64(_LONG_ENTRY)
        total, peak = total + count, max(peak, np.uint64(count))
    return filled, total, peak


@inline_kernel
def _gap_and_count(entries: np.ndarray, at: np.uint64) -> tuple[np.uint32, np.uint32]:
    """A step back to an earlier cell comes out as a gap that is too far."""
    gap = (entries[at] >> _COUNT_BITS) - (entries[at - np.uint64(1)] >> _COUNT_BITS)
    return np.uint32(gap), np.uint32(entries[at] & _LARGE)


@inline_kernel
def _write_long(by_gene: _ByGene, at: np.uint64, words: np.ndarray, filled: np.uint64) -> np.uint64:
    """Returns the count."""
    cell, count = by_gene.entries[at] >> _COUNT_BITS, np.uint64(by_gene.entries[at] & _LARGE)
    if count == _LARGE:
        count = np.uint64(by_gene.large[at])
    words[filled], words[filled + np.uint64(1)] = cell >> _WORD_BITS << _COUNT_BITS | _LARGE, cell
    words[filled + np.uint64(2)], words[filled + np.uint64(3)] = count >> _WORD_BITS, count
    return count
