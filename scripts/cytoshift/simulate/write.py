"""Writes simulated studies as files that the pipeline reads as they are."""

from pathlib import Path
from typing import Any

import pandas as pd

from cytoshift.io.matrices.features import GENE_EXPRESSION
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.simulate.composition import SimulatedStudy
from cytoshift.simulate.experiment import Blueprint
from cytoshift.simulate.matrix_files import write_cell_ranger_folder, write_h5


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
        write_h5(blueprint, matrix, seed)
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
