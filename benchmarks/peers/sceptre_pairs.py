"""Prints pysceptre's CPU seconds for the pairs in a folder, in its faster mode and after a warm-up."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from pysceptre.pipeline.api import run_discovery_analysis
from scipy import sparse

folder, name = Path(sys.argv[1]), sys.argv[2]
counts = sparse.load_npz(folder / "counts.npz").T.tocsr()
covariates = np.column_stack([np.ones(counts.shape[1]), np.log(np.asarray(counts.sum(0)).ravel())])
clones = {clone: own["cell"].to_numpy() for clone, own in pd.read_csv(folder / "clones.csv").groupby("clone")}
pairs = pd.read_csv(folder / f"{name}.csv", dtype=str).set_axis(["grna_target", "response_id"], axis=1)
genes = [str(gene) for gene in range(counts.shape[0])]

for chosen in (pairs.head(20), pairs):
    start = time.process_time()
    run_discovery_analysis(counts, genes, covariates, clones, chosen, resampling_mechanism="permutations", seed=1)
print(time.process_time() - start)
