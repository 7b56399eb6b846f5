"""The depths, gene shares and dispersions that a simulation starts from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cytoshift.clones.design.strata import CellLayout, lay_out_cells
from cytoshift.clones.test.dispersion import as_theta, gene_dispersions
from cytoshift.config.simulation import MatrixParameters
from cytoshift.io.matrices.matrix import Matrix
from cytoshift.io.matrices.store import CountStore, store_in_memory
from cytoshift.seeds import generator
from cytoshift.simulate.counts import CountModel
from cytoshift.simulate.names import numbered

_POISSON_LIKE_THETA = 1000.0


@dataclass(frozen=True)
class Template:
    """Depths, shares and dispersions, with names for the cells and genes."""

    model: CountModel
    cells: pd.Index
    genes: pd.Index


def make_template(parameters: MatrixParameters, seed: int, like: Matrix | None = None) -> Template:
    """From the parameters or from a matrix. Then only a `genes` or a `theta` that was given still applies."""
    rng = generator(seed, "template")
    if like is None:
        depth = parameters.depth * np.exp(rng.normal(0, parameters.depth_sd, parameters.cells))
        shares = np.exp(rng.normal(0, parameters.share_sd, parameters.genes))
        theta = parameters.theta * np.exp(rng.normal(0, parameters.theta_sd, parameters.genes))
        return numbered_template(CountModel(depth, shares / shares.sum(), theta))

    store = store_in_memory(like.slabs(), *like.shape)
    fitted, given = fitted_model(store, lay_out_cells(store.depth)), parameters.model_fields_set
    genes = np.sort(rng.permutation(like.shape[1])[: parameters.genes if "genes" in given else None])
    theta = np.full(len(genes), parameters.theta, float) if "theta" in given else fitted.theta[genes]
    cells = like.barcodes if like.barcodes.is_unique else numbered("cell", like.shape[0])
    return Template(
        CountModel(store.depth.astype(float), fitted.shares[genes], theta), cells, pd.Index(like.genes["id"][genes])
    )


def numbered_template(model: CountModel) -> Template:
    return Template(model, numbered("cell", model.shape[0]), numbered("gene", model.shape[1]))


def matrix_of(adata: Any) -> Matrix | None:
    if adata is None:
        return None
    from cytoshift.io.matrices.h5ad import from_anndata  # anndata is slow to import

    return Matrix([from_anndata(adata, None)])


def fitted_model(store: CountStore, layout: CellLayout) -> CountModel:
    """A matrix's depths and shares, and each gene's own dispersion."""
    theta = np.full(len(store.gene_total), _POISSON_LIKE_THETA)
    expressed = np.flatnonzero(store.gene_total)
    theta[expressed] = np.minimum(as_theta(gene_dispersions(store, layout, expressed)), _POISSON_LIKE_THETA)
    mean = store.gene_total / np.count_nonzero(store.depth)
    return CountModel(layout.depth, mean / layout.depth.mean(), theta)
