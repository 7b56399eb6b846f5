"""Writes simulated studies as files that the pipeline reads as they are."""

import io
import shutil
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from isal import igzip
from scipy import sparse
from scipy.io import mmwrite

from cytoshift.io.matrices.entries import Entries
from cytoshift.io.matrices.features import GENE_EXPRESSION
from cytoshift.io.output import atomic
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.simulate.composition import SimulatedStudy
from cytoshift.simulate.experiment import Blueprint


def write_study(study: SimulatedStudy, folder: Path) -> dict[str, Any]:
    """Returns the `composition` section that analyses it."""
    write_tsv(folder / "counts.tsv", study.counts.reset_index())
    write_tsv(folder / "samples.tsv", study.samples.reset_index())
    paired = study.samples["donor"].duplicated().any()
    return {
        "counts": str(folder / "counts.tsv"),
        "samples": str(folder / "samples.tsv"),
        "formula": "~ condition + (1 | donor)" if paired else "~ condition",
        "baseline": {"condition": study.samples["condition"].iloc[0]},
    }


def write_experiment(blueprint: Blueprint, folder: Path, seed: int, h5: bool = False) -> dict[str, Any]:
    """Returns the `clones` section that analyses it."""
    matrix = folder / ("matrix.h5" if h5 else "matrix")
    if h5:
        _write_h5(blueprint, matrix, seed)
    else:
        features = pd.Series(GENE_EXPRESSION, blueprint.genes)
        write_cell_ranger_folder(matrix, blueprint.cells["cell"], features, blueprint.model.slabs(seed))
    tables = {"assignments": blueprint.assignments, "pairs": blueprint.pairs}
    section: dict[str, Any] = {"matrix": str(matrix)}
    if blueprint.model.batch is not None:
        tables["cells"], section["covariates"] = blueprint.cells, ["batch"]
    for name, table in tables.items():
        write_tsv(folder / f"{name}.tsv", table)
        section[name] = str(folder / f"{name}.tsv")
    return section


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


def _write_h5(blueprint: Blueprint, path: Path, seed: int) -> None:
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
