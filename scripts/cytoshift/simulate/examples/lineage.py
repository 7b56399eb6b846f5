"""Barcoded blood progenitors, split over six wells, of which three get a drug."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from cytoshift.config.simulation import MatrixParameters
from cytoshift.config.tag_simulation import LineageParameters
from cytoshift.io.matrices.features import GENE_EXPRESSION
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.seeds import generator
from cytoshift.simulate.matrix_files import write_cell_ranger_folder
from cytoshift.simulate.names import numbered
from cytoshift.simulate.tags import count_barcodes
from cytoshift.simulate.template import make_template

_TYPES = {"Progenitor": 0.35, "Neutrophil": 0.3, "Monocyte": 0.25, "Mast": 0.1}
_TREATMENTS = np.repeat(["vehicle", "drug"], 3)
_CLONES, _RESISTANT, _BIASED, _CELLS_PER_WELL = 80, 4, 6, 1000
_WELL_SD = 0.3
_GENES, _MAST_GENES = 300, 10


def write(folder: Path, seed: int = 1) -> dict[str, Any]:
    rng = generator(seed, "lineage")
    clones = pd.DataFrame({"lineage": numbered("lineage", _CLONES)})
    clones["resistant"] = rng.permutation(_CLONES) < _RESISTANT
    clones["makes_mast_cells"] = rng.permutation(_CLONES) < _BIASED
    cells = _cells(clones, rng)
    clone = cells.pop("clone").to_numpy()

    umis = count_barcodes(clone, LineageParameters(), rng).umis
    write_tsv(folder / "barcodes.tsv", umis.assign(cell=cells["cell"].to_numpy()[umis["cell"]]))
    write_tsv(folder / "cells.tsv", cells)
    write_tsv(folder / "truth" / "cells.tsv", cells[["cell"]].join(clones.iloc[clone].reset_index(drop=True)))
    _write_expression(cells, folder / "filtered_feature_bc_matrix", rng, seed)
    return {
        "report": {"title": "Blood progenitors under a drug (simulated)"},
        "clones": {
            "matrix": str(folder / "filtered_feature_bc_matrix"),
            "barcodes": str(folder / "barcodes.tsv"),
            "cells": str(folder / "cells.tsv"),
            "library_column": "sample",
            "by": "cell_type",
            "pairs": "all",
        },
        "fates": {"covariates": ["sample"]},
        "expansion": {"formula": "~ treatment", "baseline": {"treatment": "vehicle"}},
    }


def _cells(clones: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Resistant clones grow eightfold under the drug, and biased ones have 16 times the odds of making a mast cell."""
    log_size = rng.normal(rng.normal(0, 0.8, _CLONES), _WELL_SD, (len(_TREATMENTS), _CLONES))
    log_size += np.log(8) * np.outer(_TREATMENTS == "drug", clones["resistant"])
    sizes = rng.multinomial(_CELLS_PER_WELL, softmax(log_size, axis=1))
    well, clone = np.divmod(np.repeat(np.arange(sizes.size), sizes.ravel()), _CLONES)

    types = np.array(list(_TYPES), object)
    log_odds = np.log(list(_TYPES.values())) + np.log(16) * np.outer(clones["makes_mast_cells"], types == "Mast")
    cell_type = rng.multinomial(1, softmax(log_odds, axis=1)[clone]).argmax(axis=1)
    return pd.DataFrame(
        {
            "cell": numbered("cell", len(clone)),
            "sample": numbered("well", len(_TREATMENTS))[well],
            "treatment": _TREATMENTS[well],
            "cell_type": types[cell_type],
            "clone": clone,
        }
    )


def _write_expression(cells: pd.DataFrame, folder: Path, rng: np.random.Generator, seed: int) -> None:
    """A few genes are eightfold higher in mast cells. No clone changes any gene of its own accord."""
    template = make_template(MatrixParameters(cells=len(cells), genes=_GENES, depth=1000, share_sd=1.2), seed)
    factor = np.ones((2, _GENES))
    factor[1, rng.choice(_GENES, _MAST_GENES, replace=False)] = 8
    model = replace(template.model, batch=(cells["cell_type"] == "Mast").to_numpy(int), batch_factor=factor)
    write_cell_ranger_folder(folder, cells["cell"], pd.Series(GENE_EXPRESSION, template.genes), model.slabs(seed))
