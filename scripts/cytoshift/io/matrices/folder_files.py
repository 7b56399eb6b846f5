"""Finds the files of a matrix in the folders that Cell Ranger, STARsolo, Parse and kallisto write."""

import re
from pathlib import Path
from typing import NamedTuple

from cytoshift.errors import UserError, examples
from cytoshift.io.files import files_within, is_anndata

# Where the matrix may lie, below the folder that the user names. Filtered matrices come before others.
_PLACES = (
    "",
    "*filtered_feature_bc_matrix/",
    "*/*filtered_feature_bc_matrix/",  # in outs, or in the count folder of a sample of cellranger multi
    "per_sample_outs/*/count/*filtered_feature_bc_matrix/",
    *("filtered/", "Gene*/filtered/", "*Solo.out/Gene*/filtered/"),
    *("DGE_filtered/", "all-*/DGE_filtered/", "*/DGE_filtered/"),
    "counts_filtered/",
    "*/",
    "filtered_gene_bc_matrices/*/",
)
_PARSE_MATRIX = re.compile(r"(.*?)(count_matrix|DGE|gene_mat|grna_mat)\.mtx")
_PARSE_GENES, _PARSE_GUIDES = ("all_genes.csv", "genes.csv"), ("all_guides.csv", "all_grnas.csv")


class MatrixFiles(NamedTuple):
    platform: str  # 10x, which STARsolo follows; parse; or kallisto
    matrix: Path
    barcodes: Path | None  # Parse's cell_metadata.csv is not always passed on
    features: Path
    symbols: Path | None = None  # kallisto lists them apart

    @property
    def holds_guides(self) -> bool:
        return self.features.name.removesuffix(".gz").endswith(_PARSE_GUIDES)


def folder_files(path: Path) -> list[MatrixFiles]:
    """The matrix that `path` is or holds. Parse's guides, if they lie beside it, are a second one."""
    if path.is_file():
        return [_companions(path)]
    matrices = next((found for place in _PLACES if (found := _matrices(path, place))), [])
    files = sorted(map(_companions, matrices), key=lambda own: own.holds_guides)
    if len(files) != 1 and [own.holds_guides for own in files] != [False, True]:
        if files:
            listed = examples(own.relative_to(path) for own in matrices)
            raise UserError(f"{path}: found several matrices, {listed}. Name one of them, or list each as a library.")
        raise UserError(f"{path}: found no matrix.mtx. Name a matrix's folder, a .h5, an .h5ad, an .h5mu or a .zarr.")
    return files


def _matrices(folder: Path, place: str) -> list[Path]:
    zipped = sorted(folder.glob(place + "*.mtx.gz"))
    plain = [own for own in sorted(folder.glob(place + "*.mtx")) if own.with_name(own.name + ".gz") not in zipped]
    visible = [own for own in zipped + plain if not own.name.startswith(".")]
    return [own for own in visible if "matrix.mtx" in own.name or _parse_files(own) or _kallisto_files(own)]


def _companions(matrix: Path) -> MatrixFiles:
    if files := _parse_files(matrix) or _kallisto_files(matrix):
        return files
    prefix = matrix.name.partition("matrix.mtx")[0] if "matrix.mtx" in matrix.name else ""
    barcodes, features = _beside(matrix, prefix, "barcodes.tsv"), _beside(matrix, prefix, "features.tsv", "genes.tsv")
    if barcodes is None or features is None:
        lacking = prefix + ("barcodes.tsv" if barcodes is None else "features.tsv")
        if _PARSE_MATRIX.match(matrix.name):
            lacking += f" or {_PARSE_GENES[0]}"
        raise UserError(f"{matrix.parent}: there is no {lacking} beside {matrix.name}. Copy it there.")
    return MatrixFiles("10x", matrix, barcodes, features)


def _parse_files(matrix: Path) -> MatrixFiles | None:
    named = _PARSE_MATRIX.match(matrix.name)
    if named is None:
        return None
    prefix, lists = named[1], _PARSE_GUIDES if named[2] == "grna_mat" else _PARSE_GENES + _PARSE_GUIDES
    features = _beside(matrix, prefix, *lists)
    if features is None:
        return None
    return MatrixFiles("parse", matrix, _beside(matrix, prefix, "cell_metadata.csv"), features)


def _kallisto_files(matrix: Path) -> MatrixFiles | None:
    stem = matrix.name.partition(".mtx")[0]
    for prefix in (stem, stem.rpartition(".")[0]):  # cells_x_genes.total.mtx goes with cells_x_genes.genes.txt
        barcodes, features = _beside(matrix, prefix, ".barcodes.txt"), _beside(matrix, prefix, ".genes.txt")
        if barcodes and features:
            return MatrixFiles("kallisto", matrix, barcodes, features, _beside(matrix, prefix, ".genes.names.txt"))
    return None


def _beside(matrix: Path, prefix: str, *names: str) -> Path | None:
    paths = (matrix.with_name(prefix + name + ending) for name in names for ending in (".gz", ""))
    return next(filter(Path.is_file, paths), None)


def matrix_files(path: Path) -> list[Path]:
    """Every file that a matrix consists of; just the path itself where that cannot be told yet."""
    if is_anndata(path):
        return files_within(path)
    if path.suffix.lower() == ".h5" or not path.exists():
        return [path]
    try:
        return list(dict.fromkeys(own for files in folder_files(path) for own in files if isinstance(own, Path)))
    except UserError:
        return [path]
