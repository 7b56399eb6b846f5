"""Writes pysceptre's p-values for the screen in a folder: for its targets, and for each control guide."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from pysceptre.pipeline.api import run_discovery_analysis
from scipy import sparse

folder, moi = Path(sys.argv[1]), sys.argv[2]
counts = sparse.load_npz(folder / "counts.npz").T.tocsr()
guides, pairs, batch = (pd.read_csv(folder / f"{name}.csv") for name in ("guides", "pairs", "batch"))
genes = pd.read_csv(folder / "genes.csv")["gene"].tolist()
depth, detected = (np.log(np.asarray(own.sum(0)).ravel().clip(1)) for own in (counts, counts > 0))
covariates = np.column_stack([depth, detected, pd.get_dummies(batch["batch"])]).astype(float)


def cells_by(column, rows):
    return {name: np.unique(own["row"]) for name, own in rows.groupby(column)}


if moi == "low":
    guides = guides[~guides["row"].duplicated(keep=False)]
control = guides["target"] == "non-targeting"
controls, targets = cells_by("guide", guides[control]), cells_by("target", guides[~control])
of_controls = pd.MultiIndex.from_product(
    [controls, pairs["response_id"].unique()], names=["grna_target", "response_id"]
)
keys = {"seed": 1, "resampling_mechanism": "permutations"}
if moi == "low":
    found = run_discovery_analysis(counts, genes, covariates, targets, pairs, moi=moi, ntc_grna_cells=controls, **keys)
    kept = np.unique(guides["row"][control])
    counts, covariates = counts[:, kept], covariates[kept]
    controls = {name: np.searchsorted(kept, cells) for name, cells in controls.items()}
else:
    found = run_discovery_analysis(counts, genes, covariates, targets, pairs, **keys)
false = run_discovery_analysis(counts, genes, covariates, controls, of_controls.to_frame(index=False), **keys)
pd.concat([found.assign(control=False), false.assign(control=True)]).to_csv(folder / f"{moi}.csv", index=False)
print(len(found), len(false))
