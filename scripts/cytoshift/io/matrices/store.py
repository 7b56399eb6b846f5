"""The gene-major store of counts, from which a job reads only its own genes.

A matrix arrives in slabs of a few million entries. Each is sorted by gene and appended, so the store is built
in one pass and in constant memory. A gene's counts are its run of words in every slab; see `transpose.read_entry`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cytoshift.io.arrays import load_arrays, save_arrays
from cytoshift.io.matrices.entries import Entries
from cytoshift.io.matrices.transpose import WORD, sort_by_gene
from cytoshift.io.output import atomic
from cytoshift.threads import in_parallel

_BLOCK_WORDS = 8_000_000
_WORD_BYTES = WORD().itemsize
_GENES_TOGETHER = 8  # the kernels take this many for the price of one
_LARGEST_KEPT_BYTES = 31 * 2**20


class Counts(NamedTuple):
    """Some genes' counts, as the kernels take them."""

    words: np.ndarray
    offsets: np.ndarray  # as in the store, but into `words`
    genes: np.ndarray  # their rows of `offsets`


@dataclass(frozen=True)
class CountStore:
    source: Path | np.ndarray
    offsets: np.ndarray  # (genes + 1) x slabs: the first word of each gene in each slab
    depth: np.ndarray  # each cell's total count
    detected: np.ndarray  # each cell's number of genes with a count
    gene_total: np.ndarray
    gene_peak: np.ndarray  # each gene's largest count

    def read(self, genes: np.ndarray) -> Counts:
        """For ascending genes that lie close together. A mapped file would hold megabytes of every slab instead."""
        if isinstance(self.source, np.ndarray):
            return Counts(self.source, self.offsets, genes.astype(np.int64))
        first, stop = (genes[0], genes[-1] + 1) if len(genes) else (0, 0)
        offsets = self.offsets[first : stop + 1]
        edges = np.r_[0, np.cumsum(offsets[-1] - offsets[0])]
        words = np.empty(edges[-1], WORD)
        with self.source.open("rb") as file:
            for start, own_first, own_stop in zip(offsets[0].tolist(), edges[:-1], edges[1:], strict=True):
                file.seek(_WORD_BYTES * start)
                file.readinto(words[own_first:own_stop].data)
        return Counts(words, offsets - offsets[0] + edges[:-1], (genes - first).astype(np.int64))

    def blocks(self, genes: np.ndarray, most_genes: int) -> list[np.ndarray]:
        """Split ascending genes into runs that lie within a short stretch of the store, as all of that is read."""
        place, blocks, first = self._words_before[genes], [], 0
        while first < len(genes):
            within_reach = int(np.searchsorted(place, place[first] + _BLOCK_WORDS)) - first
            size = min(within_reach, max(most_genes, _GENES_TOGETHER))
            if size > _GENES_TOGETHER and first + size < len(genes):
                size -= size % _GENES_TOGETHER
            blocks.append(genes[first : first + size])
            first += size
        return blocks

    @cached_property
    def _words_before(self) -> np.ndarray:
        """For each gene, the words of all earlier ones."""
        return self.offsets.sum(1) - self.offsets[0].sum()


def store_in_memory(slabs: Iterable[Entries], cells: int, genes: int) -> CountStore:
    words = bytearray()  # which grows without being copied, where it is large
    index = _store(slabs, cells, genes, words.extend)
    return CountStore(np.frombuffer(words, WORD), **index)


def write_store(slabs: Iterable[Entries], cells: int, genes: int, entries: Path, index: Path) -> None:
    with atomic(entries) as unfinished, unfinished.open("wb") as sink:
        arrays = _store(slabs, cells, genes, sink.write)
    save_arrays(index, arrays)


def open_store(entries: Path, index: Path) -> CountStore:
    store = CountStore(entries, **load_arrays(index))
    if entries.stat().st_size != _WORD_BYTES * store.offsets[-1, -1]:
        if entries.with_suffix(".npz") != index:  # a step that is run by hand can be given any file
            raise OSError(f"{entries} does not hold the counts that {index} describes.")
        entries.unlink()
        raise OSError(f"{entries} was cut short and has been removed. Run the same command again.")
    return store


def _store(slabs: Iterable[Entries], cells: int, genes: int, append: Callable[[Any], object]) -> dict[str, np.ndarray]:
    """Gives the words to `append`. Returns the fields of the store besides its source."""
    # Once glibc has seen a block this large freed, it keeps one slab's memory for the next. Otherwise it returns
    # that to the system each time, and taking it back adds a quarter to the time.
    np.empty(_LARGEST_KEPT_BYTES, np.uint8)
    depth, detected = np.zeros((2, cells), np.int64)
    gene_total, gene_peak = np.zeros((2, genes), np.int64)
    offsets = [np.zeros(genes + 1, np.int64)]
    for slab in in_parallel(partial(sort_by_gene, genes=genes), (slab for slab in slabs if len(slab.value))):
        append(slab.words.data)
        offsets.append(offsets[-1][-1] + slab.gene_start)
        own_cells = slice(slab.first_cell, slab.first_cell + len(slab.depth))
        depth[own_cells] += slab.depth
        detected[own_cells] += slab.detected
        gene_total += slab.gene_total
        np.maximum(gene_peak, slab.gene_peak, out=gene_peak)
    return {
        "offsets": np.column_stack(offsets),
        "depth": depth,
        "detected": detected,
        "gene_total": gene_total,
        "gene_peak": gene_peak,
    }
