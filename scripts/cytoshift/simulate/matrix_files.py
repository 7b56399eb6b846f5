"""Writes simulated counts in Cell Ranger's formats, a few cells at a time."""

import io
import shutil
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from isal import igzip
from scipy import sparse
from scipy.io import mmwrite

from cytoshift.io.matrices.entries import Entries
from cytoshift.io.matrices.features import GENE_EXPRESSION
from cytoshift.io.output import atomic
from cytoshift.simulate.experiment import Blueprint


def write_cell_ranger_folder(
    folder: Path, barcodes: Collection[str], feature_types: pd.Series, slabs: Iterable[Entries]
) -> None:
    """`feature_types` is indexed by the features' names."""
    cells, genes = len(barcodes), len(feature_types)
    features = [f"{name}\t{name}\t{kind}" for name, kind in feature_types.items()]
    for name, lines in (("barcodes", barcodes), ("features", features)):
        with atomic(folder / f"{name}.tsv.gz") as partial:
            partial.write_bytes(igzip.compress("".join(f"{line}\n" for line in lines).encode(), mtime=0))
    # The header holds the number of entries, so the body is written first; gzip allows joining the two.
    with tempfile.TemporaryFile(dir=folder) as body, atomic(folder / "matrix.mtx.gz") as partial:
        entries = 0
        for slab in slabs:
            text = io.BytesIO()
            mmwrite(
                text,
                sparse.coo_array((slab.value, (slab.gene, slab.cell)), (genes, cells)),
                symmetry="general",
            )
            body.write(igzip.compress(text.getvalue().split(b"\n", 3)[3], mtime=0))
            entries += len(slab.value)
        header = f"%%MatrixMarket matrix coordinate integer general\n{genes} {cells} {entries}\n"
        body.seek(0)
        with partial.open("wb") as whole:
            whole.write(igzip.compress(header.encode(), mtime=0))
            shutil.copyfileobj(body, whole)


def write_h5(blueprint: Blueprint, path: Path, seed: int) -> None:
    cells, genes = blueprint.model.shape
    with atomic(path) as partial, h5py.File(partial, "w") as file:
        group = file.create_group("matrix")
        names = {
            "barcodes": blueprint.cells["cell"],
            "features/id": blueprint.genes,
            "features/name": blueprint.genes,
        }
        for key, values in (names | {"features/feature_type": [GENE_EXPRESSION] * genes}).items():
            group[key] = np.array([value.encode() for value in values])
        group["shape"] = [genes, cells]
        columns = [
            group.create_dataset(key, (0,), np.int32, maxshape=(None,), chunks=(2**18,)) for key in ("indices", "data")
        ]
        per_cell = np.zeros(cells + 1, np.int64)
        for slab in blueprint.model.slabs(seed):
            for column, values in zip(columns, (slab.gene, slab.value), strict=True):
                column.resize((len(column) + len(values),))
                column[len(column) - len(values) :] = values
            per_cell[1:] += np.bincount(slab.cell, minlength=cells)
        group["indptr"] = np.cumsum(per_cell)
