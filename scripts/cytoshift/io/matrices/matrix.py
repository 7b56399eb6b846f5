"""One experiment's matrix: the rows of one type, by default gene expression, of one or more libraries."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from cytoshift.config.clone_inputs import MatrixInputs
from cytoshift.errors import Problems, UserError, examples
from cytoshift.io.files import distinguishing_names, is_anndata, name_of_several, reading
from cytoshift.io.matrices.entries import Entries
from cytoshift.io.matrices.features import GENE_EXPRESSION, GUIDE_CAPTURE, chosen_rows, usual_type
from cytoshift.io.matrices.folders import open_folder
from cytoshift.io.matrices.library import Library, enforce_shape
from cytoshift.io.matrices.tenx import open_h5

_COMPARED_CELLS = 50


class Matrix:
    """Its rows are called genes, whatever their type."""

    def __init__(
        self,
        libraries: Sequence[Library],
        names: Sequence[str] = ("1",),
        feature_type: str = GENE_EXPRESSION,
        genome: str | None = None,
    ) -> None:
        self.libraries, self.names, self.feature_type = libraries, list(names), usual_type(feature_type)
        self.source = name_of_several([library.source for library in libraries])
        self.barcodes = libraries[0].barcodes.append([library.barcodes for library in libraries[1:]])
        self.library = np.repeat(np.arange(len(libraries)), [len(library.barcodes) for library in libraries])
        self._rows = [chosen_rows(library.features, feature_type, genome, library.source) for library in libraries]
        self.genes = libraries[0].features[self._rows[0]].reset_index(drop=True)
        enforce_shape(*self.shape, self.source)
        self._gene_of_row = [self._align(*own) for own in zip(libraries, self._rows, strict=True)]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.barcodes), len(self.genes)

    @property
    def feature_types(self) -> list[str]:
        """Those that every library has, and that `open_matrix` can therefore be asked for."""
        return [own for own in self.libraries[0].types if all(own in library.types for library in self.libraries)]

    @property
    def notes(self) -> list[str]:
        notes = [library.note for library in self.libraries if library.note]
        for library, rows in zip(self.libraries, self._rows, strict=True):
            others = library.features[~rows]
            kinds = others["type"].mask(others["type"] == self.feature_type, others["genome"]).unique()
            if len(others):
                notes.append(f"{library.source}: {len(others):,} rows of {examples(kinds)} are not tested as genes.")
        if len(genomes := [name for name in self.genes["genome"].unique() if name]) > 1:
            notes.append(f"{self.source}: it holds the genes of {examples(genomes)}. To keep one, set genome.")
        return notes

    def _align(self, library: Library, chosen: np.ndarray) -> np.ndarray:
        rows = np.full(len(library.features), -1, np.int32)
        own, first = pd.Index(library.features["id"][chosen]), pd.Index(self.genes["id"])
        if own.equals(first):
            rows[chosen] = np.arange(len(own))
        elif len(unshared := own.symmetric_difference(first)) or own.has_duplicates or first.has_duplicates:
            raise UserError(
                f"{library.source}: its genes differ from those of {self.libraries[0].source}, such as "
                f"{examples(unshared)}. Count all libraries against one reference."
            )
        else:
            rows[chosen] = first.get_indexer(own)
        return rows

    def slabs(self) -> Iterator[Entries]:
        """Checked whole counts, with cells and genes numbered as in `barcodes` and `genes`."""
        first_cell, anything = 0, False
        for library, gene_of_row in zip(self.libraries, self._gene_of_row, strict=True):
            renumbered = not np.array_equal(gene_of_row, np.arange(len(gene_of_row)))
            for slab in library.slabs():
                _refuse_stray_indices(slab, library)
                if renumbered:
                    slab = slab.take(gene_of_row[slab.gene] >= 0)
                count = library.whole_counts(slab)
                gene = gene_of_row[slab.gene] if renumbered else slab.gene
                cell = slab.cell + first_cell if first_cell else slab.cell
                anything = anything or bool(count.any())
                yield Entries(cell.astype(np.int32, copy=False), gene.astype(np.int32, copy=False), count)
            first_cell += len(library.barcodes)
        if not anything:
            raise UserError(f"{self.source}: every count is zero. Give the matrix of raw UMI counts.")

    def totals(self) -> tuple[np.ndarray, int]:
        """Each cell's total, and the number of entries. It reads, and so checks, every count."""
        by_cell, entries = np.zeros(self.shape[0]), 0
        for slab in self.slabs():
            by_cell += np.bincount(slab.cell, slab.value, self.shape[0])
            entries += len(slab.value)
        return by_cell, entries


def _refuse_stray_indices(slab: Entries, library: Library) -> None:
    """The kernels do not check bounds, so a damaged index must stop here."""
    for index, size in ((slab.cell, len(library.barcodes)), (slab.gene, len(library.features))):
        if len(index) != len(slab.value) or (len(index) and _unsigned(index).max() >= size):
            raise UserError(f"{library.source}: it has entries outside its own shape, so it is damaged. Copy it again.")


def _unsigned(index: np.ndarray) -> np.ndarray:
    """Negative numbers become huge, so that one pass over them tests both ends."""
    return index.view(np.uint32) if index.dtype == np.int32 else index.astype(np.int64, copy=False).view(np.uint64)


def open_matrix(inputs: MatrixInputs, feature_type: str | None = None) -> Matrix:
    """The rows of `feature_type`, or else those that the config asks for."""
    feature_type = feature_type or inputs.feature_type
    libraries, names = _open_libraries(inputs, feature_type)
    return Matrix(libraries, names, feature_type, inputs.genome)


def open_guide_counts(inputs: MatrixInputs) -> Matrix:
    return guide_matrix(*_open_libraries(inputs, GUIDE_CAPTURE))


def guide_matrix(libraries: Sequence[Library], names: Sequence[str] = ("1",)) -> Matrix:
    """The guide rows. A matrix that is given as guide counts and has rows of just one type need not call them so."""
    types = libraries[0].types
    return Matrix(libraries, names, types[0] if len(types) == 1 else GUIDE_CAPTURE)


def _open_libraries(inputs: MatrixInputs, feature_type: str) -> tuple[list[Library], list[str]]:
    paths = inputs.matrix_paths
    if len({path.resolve() for path in paths}) < len(paths):
        raise UserError(f"clones.matrix: a library is listed twice among {examples(paths)}. List each once.")
    if inputs.layer is not None and not any(map(is_anndata, paths)):
        raise UserError(f"layer: it does nothing, as {paths[0]} is no AnnData file and has no layers. Remove it.")
    libraries, problems = [], Problems()
    for path in paths:
        with problems.collect():
            libraries.append(_open_library(path, inputs, feature_type))
    problems.raise_any()
    _refuse_copies(libraries)
    return libraries, list(inputs.matrix) if isinstance(inputs.matrix, dict) else distinguishing_names(paths)


def _refuse_copies(libraries: list[Library]) -> None:
    """A folder beside its own .h5, for one. Numbered cells share their names too, so the counts decide."""
    by_barcodes: dict[int, list[Library]] = {}
    for library in libraries:
        by_barcodes.setdefault(hash(tuple(library.barcodes[:_COMPARED_CELLS])), []).append(library)
    for alike in (own for own in by_barcodes.values() if len(own) > 1):
        first_with: dict[bytes, Library] = {}
        for library in alike:
            totals = _first_totals(library)
            other = first_with.setdefault(totals.tobytes(), library)
            if other is not library and len(np.unique(totals)) > 10:
                raise UserError(
                    f"{library.source}: it has the same cells and counts as {other.source}, so they would count "
                    "twice. List only one."
                )


def _first_totals(library: Library) -> np.ndarray:
    totals = np.zeros(_COMPARED_CELLS)
    for slab in islice(library.slabs(), 2):
        _refuse_stray_indices(slab, library)
        totals += np.bincount(slab.cell, slab.value, len(totals))[: len(totals)]
    return totals


def _open_library(path: Path, inputs: MatrixInputs, feature_type: str) -> Library:
    if path.suffix.lower() == ".h5":
        return open_h5(path, inputs.genome)
    if is_anndata(path):
        from cytoshift.io.matrices.h5ad import open_anndata  # anndata is slow to import

        return open_anndata(path, inputs.layer, feature_type)
    if path.is_file() and ".mtx" not in path.name:
        raise UserError(
            f"{path}: this is not a folder with an .mtx, a 10x .h5, an .h5ad, an .h5mu or a .zarr. Export the "
            "counts as one."
        )
    with reading(path, "a matrix's folder"):
        return open_folder(path, feature_type)
