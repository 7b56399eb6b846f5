"""Simulated counts, clones and experiments, from Python."""

from dataclasses import replace
from typing import Any, NamedTuple

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from cytoshift.config.simulation import ExperimentParameters, MatrixParameters
from cytoshift.errors import UserError
from cytoshift.seeds import generator
from cytoshift.simulate.counts import CountModel
from cytoshift.simulate.experiment import assignment_table, clone_sizes, design_experiment, draw_clones
from cytoshift.simulate.template import make_template, matrix_of, numbered_template


class SimulatedExperiment(NamedTuple):
    adata: anndata.AnnData
    assignments: pd.DataFrame
    pairs: pd.DataFrame


def simulate_counts(depth: Any, shares: Any, lfc: Any = 0, theta: Any = 100, seed: int = 1) -> sparse.csr_matrix:
    """Cells x genes of negative-binomial counts with mean depth x share x 2^lfc.

    `depth` has a value for each cell and `shares` for each gene. `theta` is a number or has a value for each
    gene. `lfc` is a number, or has a value for each gene, or for each cell and gene, sparse or dense.
    """
    return _changed(_model(depth, shares, theta), lfc).matrix(seed)


def simulate_counts_from_data(adata: Any, lfc: Any = 0, seed: int = 1, **keys: Any) -> anndata.AnnData:
    """New counts from the depths, gene shares and dispersions of `adata`.

    `lfc` is as in `simulate_counts`. `theta` replaces the dispersions, and `genes` keeps that many, at random.
    """
    template = make_template(MatrixParameters.parse(keys, "simulate_counts_from_data"), seed, matrix_of(adata))
    return _as_anndata(_changed(template.model, lfc), pd.DataFrame(index=template.cells), template.genes, seed)


def simulate_clones(cells: Any, seed: int = 1, **keys: Any) -> pd.DataFrame:
    """Assigns the named `cells` at random to clones of `clone_sizes`, or to `n_clones` within `clone_size`."""
    rng, cells = generator(seed, "clones"), pd.Index(cells)
    sizes = clone_sizes(ExperimentParameters.parse(keys, "simulate_clones"), rng)
    return assignment_table(draw_clones(np.zeros(len(cells), int), sizes, rng), cells)


def simulate_experiment(like: Any = None, seed: int = 1, **keys: Any) -> SimulatedExperiment:
    """Counts, clones, and pairs with their `expected_lfc`, ready for `compare_clones`.

    The keywords are the options of `cytoshift simulate clones`. `like` is an AnnData to take depths, gene
    shares and dispersions from; or give `shares` for each gene, with a `depth` for each cell.
    """
    if "shares" in keys:
        vectors = keys.pop("depth", None), keys.pop("shares"), keys.pop("theta", MatrixParameters().theta)
        template = numbered_template(_model(*vectors))
        parameters = ExperimentParameters.parse(keys, "simulate_experiment")
    else:
        parameters = ExperimentParameters.parse(keys, "simulate_experiment")
        template = make_template(parameters, seed, matrix_of(like))
    blueprint = design_experiment(template, parameters, seed)
    adata = _as_anndata(blueprint.model, blueprint.cells.set_index("cell"), blueprint.genes, seed)
    return SimulatedExperiment(adata, blueprint.assignments, blueprint.pairs)


def _model(depth: Any, shares: Any, theta: Any) -> CountModel:
    depth, shares, theta = (np.asarray(own, float) for own in (depth, shares, theta))
    for name, own in (("depth", depth), ("shares", shares)):
        if own.ndim != 1 or not own.size or not (np.isfinite(own) & (own >= 0)).all():
            raise UserError(f"{name}: expected a vector of numbers that are not negative.")
    if theta.shape not in ((), shares.shape) or not (np.isfinite(theta) & (theta > 0)).all():
        raise UserError("theta: expected a positive number, or one for each gene.")
    return CountModel(depth, shares, np.full(shares.shape, theta))


def _changed(model: CountModel, lfc: Any) -> CountModel:
    if np.shape(lfc) == model.shape:
        return replace(model, lfc=sparse.csr_array(lfc))
    if np.shape(lfc) not in ((), model.shares.shape):
        raise UserError("lfc: expected a number, one for each gene, or a matrix of cells x genes.")
    return replace(model, shares=model.shares * np.exp2(lfc))


def _as_anndata(model: CountModel, obs: pd.DataFrame, genes: pd.Index, seed: int) -> anndata.AnnData:
    return anndata.AnnData(model.matrix(seed), obs.rename_axis(None), pd.DataFrame(index=genes.rename(None)))
