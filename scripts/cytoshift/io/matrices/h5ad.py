"""AnnData, in a file or in memory."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd

from cytoshift.errors import UserError, examples
from cytoshift.io.files import reading
from cytoshift.io.matrices.entries import Entries, array_slabs, compressed_slabs
from cytoshift.io.matrices.library import Library, count_fault, enforce_shape, feature_table
from cytoshift.io.tables.table import ColumnChoice, Table, as_text

_SYMBOL_HEADERS = ("gene_symbols", "gene_symbol", "gene_name", "feature_name", "symbol")
_COUNT_LAYER = re.compile(r"(raw_?)?(umi_?)?(counts?|umis?|raw)(_raw|_rna)?", re.IGNORECASE)


def open_h5ad(path: Path, layer: str | None) -> Library:
    with reading(path, "an .h5ad file"), h5py.File(path) as file:
        paths = {"X": "X", "raw": "raw.X" if "raw.X" in file else "raw/X"}
        paths |= {name: f"layers/{key}" for name, key in _layer_keys(file).items() if name not in paths}
        stored = {name: file[key] for name, key in paths.items() if key in file and _is_matrix(file[key])}
        for matrix in stored.values():
            enforce_shape(*_shape(matrix), str(path))
        chosen = _choose(stored, layer, str(path))
        var = _frame(path, file, "raw.var" if chosen == "raw" else "var")
        obs = _frame(path, file, "obs")
        if _shape(stored[chosen]) != (len(obs), len(var)):
            raise ValueError("its matrix and its names differ in size")

    def slabs() -> Iterator[Entries]:
        with reading(path, "an .h5ad file"), h5py.File(path) as file:
            yield from _stored_slabs(file[paths[chosen]])

    return _library(str(path), obs, var, slabs, chosen)


def from_anndata(adata: Any, layer: str | None) -> Library:
    if not isinstance(adata, anndata.AnnData):
        raise UserError(f"adata: expected an AnnData of cells x genes, but got {type(adata).__name__}.")
    held = {name: own for name, own in adata.layers.items() if name} | {
        "X": adata.X,
        "raw": adata.raw and adata.raw.X,
    }
    held = {name: getattr(own, "group", own) for name, own in held.items() if own is not None}
    chosen = _choose(held, layer, "adata")
    var = adata.raw.var if chosen == "raw" else adata.var
    return _library("adata", adata.obs, var, lambda: _stored_slabs(held[chosen]), chosen)


def read_obs(path: Path, only: ColumnChoice = None) -> Table:
    with reading(path, "an .h5ad file"), h5py.File(path) as file:
        return Table.from_frame(_frame(path, file, "obs"), f"{path} (obs)", only=only)


def _library(
    source: str, obs: pd.DataFrame, var: pd.DataFrame, slabs: Callable[[], Iterator[Entries]], chosen: str
) -> Library:
    genes = Table.from_frame(var, source)
    headers = (genes.find(*_SYMBOL_HEADERS), genes.find("feature_types"), genes.find("gene_ids", "gene_id"))
    features = feature_table(as_text(var.index), *(header and genes.frame[header] for header in headers))
    barcodes = pd.Index(as_text(obs.index), dtype=object)
    note = f"{source}: the counts are read from {chosen!r}." * (chosen != "X")
    return Library(source, barcodes, features, slabs, lambda: Table.from_frame(obs, f"{source} (obs)"), note)


def _choose(matrices: Mapping[str, Any], layer: str | None, source: str) -> str:
    if layer is not None:
        if layer not in matrices:
            raise UserError(f"{source}: there is no layer {layer!r}. Set layer to one of {examples(matrices, 20)}.")
        return layer
    for name in ["X", *sorted(filter(_COUNT_LAYER.fullmatch, set(matrices) - {"raw"})), "raw"]:
        if name in matrices:
            values = next(
                (slab.value for slab in _stored_slabs(matrices[name]) if slab.value.any()), np.array([np.nan])
            )
            if not count_fault(values):
                return name
    held = f"the values in {examples(matrices, 20)} are empty, normalised or scaled" if matrices else "it has no matrix"
    raise UserError(f"{source}: found no raw counts; {held}. Give raw UMI counts, or set layer to where they are.")


def _layer_keys(file: h5py.File) -> dict[str, str]:
    """From anndata 0.14 on, layers may be stored by number, with their names in a list."""
    layers = file.get("layers", {})
    if "keys" in layers and layers.attrs.get("encoding-version") == "0.2.0":
        return {name: f"item_{place}" for place, name in enumerate(layers["keys"].asstr())}
    return {name: name for name in layers}


def _is_matrix(stored: Any) -> bool:
    return "indptr" in stored if isinstance(stored, h5py.Group) else stored.ndim == 2


def _shape(stored: Any) -> tuple[int, int]:
    attributes = stored.attrs
    cells, genes = (
        stored.shape if isinstance(stored, h5py.Dataset) else attributes.get("shape", attributes.get("h5sparse_shape"))
    )
    return int(cells), int(genes)


def _stored_slabs(matrix: Any) -> Iterator[Entries]:
    if not isinstance(matrix, h5py.Group):
        return array_slabs(matrix)
    layout = str(matrix.attrs.get("encoding-type", matrix.attrs.get("h5sparse_format")))
    return compressed_slabs(matrix["indptr"], matrix["indices"], matrix["data"], by_cell="csr" in layout)


def _frame(path: Path, file: h5py.File, name: str) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about old formats, which are read correctly
        stored = file.get(name.replace(".", "/"))
        if isinstance(stored, h5py.Group):
            return anndata.io.read_elem(stored)
        # Before anndata 0.7 a frame's parts lay all over the file, and only the whole reader joins them.
        old = anndata.read_h5ad(path, backed="r")
        frame = old.raw.var if name == "raw.var" else getattr(old, name)
        old.file.close()
        return frame
