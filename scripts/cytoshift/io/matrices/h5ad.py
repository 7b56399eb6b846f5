"""AnnData and MuData: in .h5ad, .h5mu and .zarr, or in memory."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.config.clone_inputs import LayerOption
from cytoshift.errors import UserError, examples
from cytoshift.io.files import reading
from cytoshift.io.matrices.entries import Entries, array_slabs, compressed_slabs
from cytoshift.io.matrices.features import GENE_EXPRESSION, feature_table, usual_type
from cytoshift.io.matrices.library import Library, count_fault, enforce_shape
from cytoshift.io.matrices.matrix import Matrix
from cytoshift.io.tables.table import ColumnChoice, Table, as_text

_SYMBOL_HEADERS = ("gene_symbols", "gene_symbol", "gene_name", "feature_name", "symbol")
_COUNT_LAYER = re.compile(r"(raw_?)?(umi_?)?(counts?|umis?|raw)(_raw|_rna)?", re.IGNORECASE)


def open_anndata(path: Path, layer: str | None, feature_type: str) -> Library:
    with _opened(path) as root:
        modalities = list(root["mod"]) if "mod" in root else []
        modality = _modality(modalities, feature_type, str(path))
        part = _part(root, modality)
        paths = {"X": "X", "raw": "raw.X" if "raw.X" in part else "raw/X"}
        paths |= {name: key for name, key in _named_keys(part, "layers").items() if name not in paths}
        stored = {name: part[key] for name, key in paths.items() if key in part and _is_matrix(part[key])}
        for matrix in stored.values():
            enforce_shape(*_shape(matrix), str(path))
        chosen = _choose(stored, layer, str(path))
        var = _frame(path, part, "raw.var" if chosen == "raw" else "var")
        obs = _stored_obs(path, root, modality)
        if _shape(stored[chosen]) != (len(obs), len(var)):
            raise ValueError("its matrix and its names differ in size")

    def slabs() -> Iterator[Entries]:
        with _opened(path) as root:
            yield from _stored_slabs(_part(root, modality)[paths[chosen]])

    def obsm(name: str) -> Any:
        with _opened(path) as root:
            key = _named_keys(_part(root, modality), "obsm").get(name)
            return key and anndata.io.read_elem(_part(root, modality)[key])

    return _library(str(path), obs, var, slabs, obsm, chosen, modality, modalities)


def anndata_matrix(adata: Any, options: LayerOption) -> Matrix:
    return Matrix([from_anndata(adata, options.layer, options.feature_type)], feature_type=options.feature_type)


def from_anndata(data: Any, layer: str | None, feature_type: str = GENE_EXPRESSION) -> Library:
    modalities = list(getattr(data, "mod", {}))
    modality = _modality(modalities, feature_type, "adata")
    adata = data if modality is None else data.mod[modality]
    if not isinstance(adata, anndata.AnnData):
        raise UserError(f"adata: expected an AnnData of cells x genes, but got {type(adata).__name__}.")
    held = {name: own for name, own in adata.layers.items() if name} | {
        "X": adata.X,
        "raw": adata.raw and adata.raw.X,
    }
    held = {name: getattr(own, "group", own) for name, own in held.items() if own is not None}
    chosen = _choose(held, layer, "adata")
    var = adata.raw.var if chosen == "raw" else adata.var
    obs = obs_of(data, feature_type)
    return _library(
        "adata", obs, var, lambda: _stored_slabs(held[chosen]), adata.obsm.get, chosen, modality, modalities
    )


def obs_of(data: Any, feature_type: str = GENE_EXPRESSION) -> pd.DataFrame:
    """Of an AnnData, or of a MuData's modality, with the columns that the rest has for those cells."""
    modality = _modality(list(getattr(data, "mod", {})), feature_type, "adata")
    if modality is None:
        return data.obs
    return _with_columns_of(data.mod[modality].obs, [data.obs, *(own.obs for own in data.mod.values())])


def read_obs(path: Path, only: ColumnChoice = None) -> Table:
    with _opened(path) as root:
        modalities = list(root["mod"]) if "mod" in root else []
        modality = min(modalities, key=lambda name: usual_type(name) != GENE_EXPRESSION, default=None)
        return Table.from_frame(_stored_obs(path, root, modality), f"{path} (obs)", only=only)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """The root group. HDF5's and Zarr's are alike in all that is used here."""
    with reading(path, f"a {path.suffix} file"):
        if path.suffix.lower() == ".zarr":
            import zarr  # slow to import

            yield zarr.open_group(path, mode="r")
        else:
            with h5py.File(path) as file:
                yield file


def _modality(modalities: list[str], feature_type: str, source: str) -> str | None:
    """The part of a MuData that holds this type of features. None for an AnnData."""
    if len(modalities) < 2:
        return next(iter(modalities), None)
    for name in sorted(modalities, key=lambda name: name != feature_type):
        if usual_type(name).casefold() == usual_type(feature_type).casefold():
            return name
    raise UserError(
        f"{source}: none of its modalities, {examples(modalities, 10)}, is known to hold {feature_type}. Set "
        "feature_type to the name of one."
    )


def _part(root: Any, modality: str | None) -> Any:
    return root if modality is None else root["mod"][modality]


def _stored_obs(path: Path, root: Any, modality: str | None) -> pd.DataFrame:
    obs = _frame(path, _part(root, modality), "obs")
    if modality is None:
        return obs
    others = [root, *(root["mod"][name] for name in root["mod"] if name != modality)]
    return _with_columns_of(obs, [_frame(path, part, "obs") for part in others])


def _with_columns_of(obs: pd.DataFrame, others: list[pd.DataFrame]) -> pd.DataFrame:
    for other in others:
        if other.index.is_unique:
            obs = obs.join(other[other.columns.difference(obs.columns)])
    return obs


def _library(
    source: str,
    obs: pd.DataFrame,
    var: pd.DataFrame,
    slabs: Callable[[], Iterator[Entries]],
    obsm: Callable[[str], Any],
    layer: str,
    modality: str | None,
    modalities: list[str],
) -> Library:
    genes = Table.from_frame(var, source)

    def column(*names: str) -> pd.Series | None:
        header = genes.find(*names)
        return None if header is None else genes.frame[header]

    types = modality if len(modalities) > 1 else column("feature_types")
    features = feature_table(
        as_text(var.index),
        column(*_SYMBOL_HEADERS),
        GENE_EXPRESSION if types is None else types,
        column("gene_ids", "gene_id"),
        column("genome"),
    )
    return Library(
        source,
        pd.Index(as_text(obs.index), dtype=object),
        features,
        slabs,
        obs=lambda only: Table.from_frame(obs, f"{source} (obs)", only=only),
        note="" if layer == "X" else f"{source}: the counts are read from {layer!r}.",
        obsm=obsm,
        types_apart=tuple(map(usual_type, modalities)) if len(modalities) > 1 else (),
    )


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


def _named_keys(part: Any, mapping: str) -> dict[str, str]:
    """Where each of the layers or of obsm lies. From anndata 0.14 on, they may be stored by number."""
    items = part.get(mapping)
    if items is None or not _is_group(items):
        return {}
    if "keys" in items and items.attrs.get("encoding-version") == "0.2.0":
        names = items["keys"].asstr() if isinstance(items, h5py.Group) else items["keys"][:]
        return {str(name): f"{mapping}/item_{place}" for place, name in enumerate(names)}
    return {name: f"{mapping}/{name}" for name in items}


def _is_group(stored: Any) -> bool:
    return hasattr(stored, "create_group")


def _is_matrix(stored: Any) -> bool:
    return "indptr" in stored if _is_group(stored) else stored.ndim == 2


def _shape(stored: Any) -> tuple[int, int]:
    cells, genes = stored.attrs.get("shape", stored.attrs.get("h5sparse_shape")) if _is_group(stored) else stored.shape
    return int(cells), int(genes)


def _stored_slabs(matrix: Any) -> Iterator[Entries]:
    if not _is_group(matrix):
        return array_slabs(matrix)
    layout = str(matrix.attrs.get("encoding-type", matrix.attrs.get("h5sparse_format")))
    return compressed_slabs(matrix["indptr"], matrix["indices"], matrix["data"], by_cell="csr" in layout)


def _frame(path: Path, part: Any, name: str) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about old formats, which are read correctly
        stored = part.get(name.replace(".", "/"))
        if _is_group(stored):
            index = stored[stored.attrs["_index"]]
            rows = (index["values"] if _is_group(index) and "values" in index else index).shape[0]
            limits.enforce("cells", rows, str(path), "Give the filtered cells.")
            return anndata.io.read_elem(stored)
        # Before anndata 0.7 a frame's parts lay all over the file, and only the whole reader joins them.
        old = anndata.read_h5ad(path, backed="r")
        frame = old.raw.var if name == "raw.var" else getattr(old, name)
        old.file.close()
        return frame
