"""The .h5 files of every version of Cell Ranger, and of CellBender."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import pandas as pd

from cytoshift.errors import UserError, examples
from cytoshift.io.files import reading
from cytoshift.io.matrices.entries import Entries, compressed_slabs
from cytoshift.io.matrices.features import GENE_EXPRESSION, feature_table
from cytoshift.io.matrices.library import Library, enforce_shape


def open_h5(path: Path, genome: str | None) -> Library:
    with reading(path, "a 10x .h5 file"), h5py.File(path) as file:
        groups = [
            name for name, own in file.items() if isinstance(own, h5py.Group) and {"barcodes", "indptr"} <= {*own}
        ]
        if not groups:
            raise UserError(f"{path}: it holds no Cell Ranger matrix. If it is an AnnData file, name it .h5ad.")
        if len(groups) > 1 and genome not in groups:
            raise UserError(f"{path}: it holds several genomes, {examples(groups)}. Set genome to one of them.")
        name = genome if len(groups) > 1 else groups[0]
        group = file[name]
        rows = len(group["features/name" if "features" in group else "gene_names"])
        enforce_shape(max(len(group["barcodes"]), len(group["indptr"]) - 1), rows, str(path))
        features = _features(group, str(name))
        barcodes = pd.Index(group["barcodes"].asstr("utf-8")[:], dtype=object)

    def slabs() -> Iterator[Entries]:
        with reading(path, "a 10x .h5 file"), h5py.File(path) as file:
            own = file[name]
            yield from compressed_slabs(own["indptr"], own["indices"], own["data"], by_cell=True)

    return Library(str(path), barcodes, features, slabs)


def _features(group: h5py.Group, name: str) -> pd.DataFrame:
    def text(key: str) -> list[str] | None:
        return list(group[key].asstr("utf-8")[:]) if key in group else None

    if "features" not in group:  # before Cell Ranger 3, each genome had a matrix of its own
        names = text("gene_names") or []
        return feature_table(text("genes") or names, names, genomes=[name] * len(names))
    symbols, types = text("features/name"), text("features/feature_type") or GENE_EXPRESSION
    return feature_table(text("features/id") or symbols, symbols, types, genomes=text("features/genome"))
