"""A simulated screen without effects: one target in each cell, 4% control cells, and 24 batches."""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

CONTROL = "control"
# Half of the screen's entries are non-zero, and a quarter of the large one's.
SCREEN = {"cells": 60_000, "genes": 3000, "targets": 400, "median_count": 0.7}
LARGE_SCREEN = {"cells": 300_000, "genes": 8000, "targets": 2000, "median_count": 0.17}
_THETA = 5
_DISTINCT_CELLS = 60_000  # further cells repeat these, under targets of their own
_CELLS_AT_ONCE = 2000


def screen(cells, genes, targets, median_count):
    rng = np.random.default_rng(0)
    gene_mean = median_count * rng.lognormal(0, 1.2, genes)
    parts = []
    for _ in range(min(cells, _DISTINCT_CELLS) // _CELLS_AT_ONCE):
        mean = rng.lognormal(0, 0.4, (_CELLS_AT_ONCE, 1)) * gene_mean
        counts = rng.negative_binomial(_THETA, _THETA / (_THETA + mean))
        parts.append(sparse.csr_matrix(counts.astype(np.float32)))
    counts = sparse.vstack([parts[number % len(parts)] for number in range(cells // _CELLS_AT_ONCE)], format="csr")
    target = np.char.add("target", rng.integers(targets, size=cells).astype(str))
    obs = pd.DataFrame(
        {
            "clone": np.where(rng.random(cells) < 0.04, CONTROL, target),
            "gem_well": np.char.add("well", rng.integers(24, size=cells).astype(str)),
        },
        index=[f"cell{number}" for number in range(cells)],
    )
    return anndata.AnnData(counts, obs, pd.DataFrame(index=[f"gene{number}" for number in range(genes)]))
