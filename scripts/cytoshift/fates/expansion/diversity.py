"""Clonal diversity and overlap at equal depth, since a sample with more cells shows more clones."""

import numpy as np
import pandas as pd
from scipy import sparse, special

_SHALLOWEST = 100  # one nearly empty sample must not set the depth for all
_DRAWS = 20


def equal_depth(counts: sparse.csc_array) -> int:
    """The cells of the smallest sample, among those of a useful size."""
    cells = counts.sum(0)
    return int(cells[cells >= min(_SHALLOWEST, np.median(cells))].min())


def diversity_table(counts: sparse.csc_array, depth: int, rng: np.random.Generator) -> pd.DataFrame:
    """`counts` are clones x samples."""
    rows = []
    for sizes in np.split(counts.data.astype(int), counts.indptr[1:-1]):
        cells = sizes.sum()
        row = {"cells": cells, "clones": len(sizes), "largest_share": sizes.max() / cells}
        row |= dict.fromkeys(("clones_at_depth", "effective_clones"), np.nan)
        if cells >= depth:
            draws = rng.multivariate_hypergeometric(sizes, depth, _DRAWS)
            row["clones_at_depth"] = _chance_of_being_seen(sizes, cells, depth).sum()
            row["effective_clones"] = np.exp(special.entr(draws / depth).sum(1).mean())
        row["same_clone_chance"] = (sizes * (sizes - 1)).sum() / (cells * (cells - 1)) if cells > 1 else np.nan
        rows.append(row)
    return pd.DataFrame(rows)


def overlap_table(counts: sparse.csc_array, samples: pd.Index, depth: int) -> pd.DataFrame:
    cells = counts.sum(0)
    chance = counts.copy()
    cells_of_entry = np.repeat(cells, np.diff(counts.indptr))
    chance.data = _chance_of_being_seen(counts.data, cells_of_entry, np.minimum(depth, cells_of_entry))
    first, second = np.triu_indices(len(samples), 1)
    shared = np.where(np.minimum(cells[first], cells[second]) >= depth, _products(chance)[first, second], np.nan)
    seen = chance.sum(0)
    return pd.DataFrame(
        {
            "sample": samples[first],
            "other_sample": samples[second],
            "shared_clones": _products(counts.sign())[first, second].astype(int),
            "shared_at_depth": shared,
            "jaccard_at_depth": shared / (seen[first] + seen[second] - shared),
        }
    )


def _products(columns: sparse.csc_array) -> np.ndarray:
    return (columns.T @ columns).toarray()


def _chance_of_being_seen(size: np.ndarray, cells: np.ndarray | int, depth: np.ndarray | int) -> np.ndarray:
    """That a clone is among `depth` of a sample's cells: 1 - C(cells - size, depth) / C(cells, depth)."""
    rest = cells - size
    ways = special.gammaln(rest + 1) - special.gammaln(np.maximum(rest - depth, 0) + 1)
    all_ways = special.gammaln(cells + 1) - special.gammaln(cells - depth + 1)
    return np.where(rest >= depth, -np.expm1(np.minimum(ways - all_ways, 0)), 1.0)
