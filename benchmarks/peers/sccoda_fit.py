"""Prints scCODA's CPU seconds for pbmc_aging, with its defaults, and its smallest bulk ESS."""

import sys
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pertpy
from arviz_stats.base import array_stats

counts, samples = (
    pd.read_csv(Path(sys.argv[1]) / f"{name}.tsv", sep="\t", index_col=0) for name in ("counts", "samples")
)
model = pertpy.tl.Sccoda()
data = anndata.AnnData(
    counts.to_numpy(float), samples.loc[counts.index].rename_axis(None), pd.DataFrame(index=counts.columns)
)
start = time.process_time()
data = model.prepare(data, formula="age_group + sex", reference_cell_type="automatic")
model.run_nuts(data)
seconds = time.process_time() - start

draws = data.uns["scCODA_params"]["mcmc"]["samples"]
values = np.hstack([np.reshape(draws[name], (len(draws[name]), -1)) for name in ("alpha", "beta")])
values = values[:, values.std(0) > 0]  # the reference type's effects are fixed at zero
print(seconds, min(array_stats.ess(own[None], chain_axis=0, draw_axis=1) for own in values.T))
