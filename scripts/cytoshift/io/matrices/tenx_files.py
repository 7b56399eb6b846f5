"""Finds the three files of a Cell Ranger folder."""

from pathlib import Path

from cytoshift.errors import UserError, examples

# Where the matrix may lie, below the folder that the user names.
_PLACES = (
    "",
    "*filtered_feature_bc_matrix/",
    "*/*filtered_feature_bc_matrix/",  # in outs, or in the count folder of a sample of cellranger multi
    "per_sample_outs/*/count/*filtered_feature_bc_matrix/",
    "*/",
    "filtered_gene_bc_matrices/*/",
)


def folder_files(path: Path) -> tuple[Path, Path, Path]:
    """The matrix, the barcodes and the features. `path` is their folder, one above it, or the matrix itself."""
    if path.is_file():
        matrices = [path]
    else:
        matrices = next((found for place in _PLACES if (found := _find(path, place + "*matrix.mtx"))), [])
    if len(matrices) != 1:
        held = (
            f"several matrices, {examples(own.relative_to(path) for own in matrices)}" if matrices else "no matrix.mtx"
        )
        raise UserError(f"{path}: found {held}. Name a Cell Ranger matrix folder, a .h5 or an .h5ad.")
    matrix = matrices[0]
    prefix = matrix.name.partition("matrix.mtx")[0] * ("matrix.mtx" in matrix.name)

    def beside(*names: str) -> Path:
        for own in (matrix.with_name(prefix + name + ending) for name in names for ending in (".gz", "")):
            if own.is_file():
                return own
        raise UserError(f"{matrix.parent}: there is no {prefix}{names[0]} beside {matrix.name}. Copy it there.")

    return matrix, beside("barcodes.tsv"), beside("features.tsv", "genes.tsv")


def _find(folder: Path, pattern: str) -> list[Path]:
    zipped = sorted(folder.glob(pattern + ".gz"))
    plain = [own for own in sorted(folder.glob(pattern)) if own.with_name(own.name + ".gz") not in zipped]
    return [own for own in zipped + plain if not own.name.startswith(".")]


def matrix_files(path: Path) -> list[Path]:
    """Every file that a matrix consists of; just the path itself where that cannot be told yet."""
    if path.suffix.lower() in (".h5", ".h5ad") or not path.exists():
        return [path]
    try:
        return list(folder_files(path))
    except UserError:
        return [path]
