"""Catches an AnnData that was cut down to the genes of interest, whose totals then say nothing of depth."""

from typing import Any

import numpy as np
import pandas as pd

from cytoshift.errors import UserError

_ENOUGH_GENES = 200  # the unchanged majority of so many gives a sound depth
_TOTALS = ("total_counts", "n_counts", "nCount_RNA", "nUMI")


def refuse_subset_of_genes(adata: Any, totals: np.ndarray) -> None:
    genes = adata.shape[1]
    if genes >= _ENOUGH_GENES:
        return
    advice = 'Give the AnnData with all its genes, and choose genes with pairs=["GENE", ...].'
    for column in adata.obs.columns.intersection(_TOTALS):
        if pd.to_numeric(adata.obs[column], errors="coerce").sum() > 2 * totals.sum():
            raise UserError(
                f"adata: its {genes} genes hold under half of the counts in obs[{column!r}], so they cannot show a "
                f"cell's depth. {advice} Or set depth_column={column!r}."
            )
    wholes = [adata.raw, getattr(adata, "_adata_ref", None)]  # a view has no public way to its parent
    if any(whole is not None and whole.shape[1] > 2 * genes for whole in wholes):
        raise UserError(f"adata: it is a subset of {genes} genes, which cannot show a cell's depth. {advice}")
