"""One experiment's matrix: the gene-expression rows of one or more libraries."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cytoshift.config.clone_inputs import MatrixInputs
from cytoshift.errors import Problems, UserError, examples
from cytoshift.io.files import distinguishing_names, reading
from cytoshift.io.matrices.entries import Entries
from cytoshift.io.matrices.library import Library, enforce_shape
from cytoshift.io.matrices.tenx import open_folder, open_h5


class Matrix:
    def __init__(self, libraries: Sequence[Library], names: Sequence[str] = ("1",)) -> None:
        self.libraries, self.names = libraries, list(names)
        self.source = libraries[0].source + f" and {len(libraries) - 1} more" * (len(libraries) > 1)
        self.barcodes = libraries[0].barcodes.append([library.barcodes for library in libraries[1:]])
        self.library = np.repeat(np.arange(len(libraries)), [len(library.barcodes) for library in libraries])
        self.genes = libraries[0].features[libraries[0].is_gene].reset_index(drop=True)
        enforce_shape(*self.shape, self.source)
        self._gene_of_row = [self._align(library) for library in libraries]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.barcodes), len(self.genes)

    @property
    def notes(self) -> list[str]:
        others = [
            f"{library.source}: {(~library.is_gene).sum():,} rows that are not gene expression were left out."
            for library in self.libraries
            if not library.is_gene.all()
        ]
        return [library.note for library in self.libraries if library.note] + others

    def _align(self, library: Library) -> np.ndarray:
        rows = np.full(len(library.features), -1, np.int32)
        own, first = pd.Index(library.features["id"][library.is_gene]), pd.Index(self.genes["id"])
        if own.equals(first):
            rows[library.is_gene] = np.arange(len(own))
        elif len(unshared := own.symmetric_difference(first)) or own.has_duplicates or first.has_duplicates:
            raise UserError(
                f"{library.source}: its genes differ from those of {self.libraries[0].source}, such as "
                f"{examples(unshared)}. Count all libraries against one reference."
            )
        else:
            rows[library.is_gene] = first.get_indexer(own)
        return rows

    def slabs(self) -> Iterator[Entries]:
        """Checked whole counts, with cells and genes numbered as in `barcodes` and `genes`."""
        first_cell, anything = 0, False
        for library, gene_of_row in zip(self.libraries, self._gene_of_row, strict=True):
            renumbered = not np.array_equal(gene_of_row, np.arange(len(gene_of_row)))
            for slab in library.slabs():
                _refuse_stray_indices(slab, library)
                if renumbered:
                    slab = Entries(*(part[gene_of_row[slab.gene] >= 0] for part in slab))
                count = library.whole_counts(slab)
                gene = gene_of_row[slab.gene] if renumbered else slab.gene
                cell = slab.cell + first_cell if first_cell else slab.cell
                anything = anything or bool(count.any())
                yield Entries(cell.astype(np.int32, copy=False), gene.astype(np.int32, copy=False), count)
            first_cell += len(library.barcodes)
        if not anything:
            raise UserError(f"{self.source}: every count is zero. Give the matrix of raw UMI counts.")

    def cell_totals(self) -> np.ndarray:
        """Reads, and so checks, every count."""
        return sum((np.bincount(slab.cell, slab.value, self.shape[0]) for slab in self.slabs()), np.zeros(1))


def _refuse_stray_indices(slab: Entries, library: Library) -> None:
    """The kernels do not check bounds, so a damaged index must stop here."""
    for index, size in ((slab.cell, len(library.barcodes)), (slab.gene, len(library.features))):
        if len(index) != len(slab.value) or (len(index) and (index.min() < 0 or index.max() >= size)):
            raise UserError(f"{library.source}: it has entries outside its own shape, so it is damaged. Copy it again.")


def open_matrix(inputs: MatrixInputs) -> Matrix:
    paths = inputs.matrix_paths
    if len(set(paths)) < len(paths):
        raise UserError(f"clones.matrix: a library is listed twice among {examples(paths)}. List each once.")
    names = list(inputs.matrix) if isinstance(inputs.matrix, dict) else distinguishing_names(paths)
    libraries, problems = [], Problems()
    for path in paths:
        with problems.collect():
            libraries.append(_open_library(path, inputs))
    problems.raise_any()
    return Matrix(libraries, names)


def _open_library(path: Path, inputs: MatrixInputs) -> Library:
    if path.suffix.lower() == ".h5":
        return open_h5(path, inputs.genome)
    if path.suffix.lower() == ".h5ad":
        from cytoshift.io.matrices.h5ad import open_h5ad  # anndata is slow to import

        return open_h5ad(path, inputs.layer)
    if path.is_file() and ".mtx" not in path.name:
        raise UserError(f"{path}: this is not a Cell Ranger folder, a 10x .h5 or an .h5ad. Export the counts as one.")
    with reading(path, "a Cell Ranger folder"):
        return open_folder(path)
