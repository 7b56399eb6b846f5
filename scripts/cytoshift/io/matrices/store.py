"""The gene-major store of counts, from which a job reads only its own genes.

A matrix arrives in slabs of a few million entries. Each is sorted by gene and appended, so the store is built
in one pass and in constant memory. A gene's counts are its run of entries in every slab.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cytoshift.io.arrays import load_arrays, save_arrays
from cytoshift.io.matrices.entries import Entries
from cytoshift.io.matrices.transpose import sort_by_gene
from cytoshift.io.output import atomic

_BLOCK_ENTRIES = 8_000_000
_ENTRY_BYTES = 8


class Counts(NamedTuple):
    """Some genes' counts, as the kernels take them."""

    entries: np.ndarray  # rows of cell and count
    offsets: np.ndarray  # as in the store, but into `entries`
    genes: np.ndarray  # their rows of `offsets`


@dataclass(frozen=True)
class CountStore:
    source: Path | np.ndarray
    offsets: np.ndarray  # (genes + 1) x slabs: the first entry of each gene in each slab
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
        entries = np.empty((edges[-1], 2), np.int32)
        with self.source.open("rb") as file:
            for start, part in zip(offsets[0], np.split(entries, edges[1:-1]), strict=True):
                file.seek(_ENTRY_BYTES * start)
                file.readinto(part.ravel().data)
        return Counts(entries, offsets - offsets[0] + edges[:-1], (genes - first).astype(np.int64))

    def blocks(self, genes: np.ndarray, most_genes: int) -> list[np.ndarray]:
        """Split ascending genes into runs that lie within a short stretch of the store, as all of that is read."""
        block = self.offsets.sum(1)[genes] // _BLOCK_ENTRIES + np.arange(len(genes)) // max(most_genes, 1)
        return np.split(genes, np.flatnonzero(np.diff(block)) + 1) if len(genes) else []


def store_in_memory(slabs: Iterable[Entries], cells: int, genes: int) -> CountStore:
    parts: list[np.ndarray] = []
    index = _sort_slabs(slabs, cells, genes, parts.append)
    entries = np.empty((index["offsets"].max(), 2), np.int32)
    for first in index["offsets"][0, :0:-1]:  # each part is freed as it is copied, so nothing is held twice
        part = parts.pop()
        entries[first : first + len(part)] = part
    return CountStore(entries, **index)


def write_store(slabs: Iterable[Entries], cells: int, genes: int, entries: Path, index: Path) -> None:
    with atomic(entries) as partial, partial.open("wb") as sink:
        arrays = _sort_slabs(slabs, cells, genes, lambda part: sink.write(part.data))
    save_arrays(index, arrays)


def open_store(entries: Path, index: Path) -> CountStore:
    store = CountStore(entries, **load_arrays(index))
    if entries.stat().st_size != _ENTRY_BYTES * store.offsets.max():
        entries.unlink()
        raise OSError(f"{entries} was cut short and has been removed. Run the same command again.")
    return store


def _sort_slabs(
    slabs: Iterable[Entries], cells: int, genes: int, keep: Callable[[np.ndarray], object]
) -> dict[str, np.ndarray]:
    by_cell, by_gene = np.zeros((cells, 2), np.int64), np.zeros((genes, 2), np.int64)
    offsets = [np.zeros(genes + 1, np.int64)]
    for slab in slabs:
        entries = np.empty((len(slab.value), 2), np.int32)
        offsets.append(offsets[-1][-1] + sort_by_gene(*slab, entries.ravel(), by_cell, by_gene))
        keep(entries)
    sums = zip(("depth", "detected", "gene_total", "gene_peak"), (*by_cell.T.copy(), *by_gene.T.copy()), strict=True)
    return {"offsets": np.column_stack(offsets), **dict(sums)}
