"""Whole clone experiments with known effects, from parameters or modelled on a matrix."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from cytoshift.clones.dispersion import as_theta, gene_dispersions
from cytoshift.clones.strata import CellLayout, lay_out_cells
from cytoshift.config.simulation import CloneParameters, ExperimentParameters, MatrixParameters
from cytoshift.errors import UserError
from cytoshift.io.matrix import Matrix
from cytoshift.io.pairs import EXPECTED
from cytoshift.io.store import CountStore, store_in_memory
from cytoshift.seeds import generator
from cytoshift.simulate.counts import CountModel

_POISSON_LIKE_THETA = 1000.0


@dataclass(frozen=True)
class Template:
    """Depths, shares and dispersions, with names for the cells and genes."""

    model: CountModel
    cells: pd.Index
    genes: pd.Index

    @classmethod
    def from_parameters(cls, parameters: MatrixParameters, seed: int) -> Self:
        rng = generator(seed, "template")
        depth = parameters.depth * np.exp(rng.normal(0, parameters.depth_sd, parameters.cells))
        shares = np.exp(rng.normal(0, parameters.share_sd, parameters.genes))
        theta = parameters.theta * np.exp(rng.normal(0, parameters.theta_sd, parameters.genes))
        return cls(
            CountModel(depth, shares / shares.sum(), theta),
            numbered("cell", len(depth)),
            numbered("gene", len(shares)),
        )

    @classmethod
    def from_matrix(cls, matrix: Matrix) -> Self:
        store = store_in_memory(matrix.slabs(), *matrix.shape)
        model = fitted_model(store, lay_out_cells(store.depth))
        cells = matrix.barcodes if matrix.barcodes.is_unique else numbered("cell", matrix.shape[0])
        return cls(replace(model, depth=store.depth.astype(float)), cells, pd.Index(matrix.genes["id"]))


def fitted_model(store: CountStore, layout: CellLayout) -> CountModel:
    """A matrix's depths and shares, and each gene's own dispersion."""
    theta = np.full(len(store.gene_total), _POISSON_LIKE_THETA)
    expressed = np.flatnonzero(store.gene_total)
    theta[expressed] = np.minimum(as_theta(gene_dispersions(store, layout, expressed)), _POISSON_LIKE_THETA)
    mean = store.gene_total / np.count_nonzero(store.depth)
    return CountModel(layout.depth, mean / layout.depth.mean(), theta)


def numbered(prefix: str, count: int) -> pd.Index:
    return pd.Index([f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1)], dtype=object)


def draw_clones(batch: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> sparse.csr_array:
    """Cells x clones. Clones take turns at the batches, and share no cell while their batch has cells left."""
    pools = [rng.permutation(np.flatnonzero(batch == own)) for own in range(batch.max() + 1)]
    if sizes.max() > min(map(len, pools)):
        raise UserError(
            f"A clone of {sizes.max():,} cells does not fit among {min(map(len, pools)):,}. Simulate more cells."
        )
    used, members = [0] * len(pools), []
    for clone, size in enumerate(sizes):
        own = clone % len(pools)
        if used[own] + size > len(pools[own]):
            pools[own], used[own] = rng.permutation(pools[own]), 0
        members.append(pools[own][used[own] : used[own] + size])
        used[own] += size
    rows = (np.concatenate(members), np.repeat(np.arange(len(sizes)), sizes))
    return sparse.csr_array((np.ones(sizes.sum()), rows), (len(batch), len(sizes)))


def draw_pairs(
    eligible: np.ndarray, clones: int, parameters: CloneParameters, rng: np.random.Generator
) -> pd.DataFrame:
    """Indices of `clone` and `gene`, with the true effect.

    No clone changes a gene that is some clone's null. Otherwise the other cells would change, and the null be false.
    Where there are too few genes for all the pairs, each clone gets fewer, in the same mix.
    """
    truth = np.r_[np.repeat(parameters.lfc, parameters.genes_per_lfc), np.zeros(parameters.null_genes)]
    kinds = [own for own in (truth[truth != 0], truth[truth == 0]) if len(own)]
    if not kinds or len(eligible) < len(kinds):
        raise UserError(
            f"There are too few genes with a mean count of {parameters.min_mu:g} or more to pair. Lower min_mu."
        )
    cut = np.clip(round(len(eligible) * len(kinds[0]) / len(truth)), 1, len(eligible) - len(kinds) + 1)
    parts = []
    for effects, pool in zip(kinds, np.split(rng.permutation(eligible), [cut]), strict=False):
        count = min(len(effects), len(pool))
        parts += [
            np.stack(
                [
                    np.full(count, clone),
                    rng.choice(pool, count, replace=False),
                    rng.permutation(effects)[:count],
                ],
                1,
            )
            for clone in range(clones)
        ]
    pairs = pd.DataFrame(np.concatenate(parts), columns=["clone", "gene", EXPECTED]).astype({"clone": int, "gene": int})
    return pairs.sort_values(["clone", "gene"], ignore_index=True)


def with_effects(model: CountModel, member: sparse.csr_array, pairs: pd.DataFrame, clone_sd: float) -> CountModel:
    effects = sparse.csr_array((pairs[EXPECTED], (pairs["clone"], pairs["gene"])), (member.shape[1], model.shape[1]))
    return replace(model, lfc=member @ effects, member=member, clone_sd=clone_sd)


class Blueprint(NamedTuple):
    """An experiment whose counts are yet to be drawn."""

    model: CountModel
    cells: pd.DataFrame
    genes: pd.Index
    assignments: pd.DataFrame
    pairs: pd.DataFrame


class SimulatedExperiment(NamedTuple):
    adata: Any
    assignments: pd.DataFrame
    pairs: pd.DataFrame


def design_experiment(template: Template, parameters: ExperimentParameters, seed: int) -> Blueprint:
    rng, model = generator(seed, "experiment"), template.model
    batch = rng.permutation(model.shape[0]) % parameters.batches
    if parameters.batches > 1:
        factor = np.exp(rng.normal(0, parameters.batch_sd, (parameters.batches, model.shape[1])))
        model = replace(model, batch=batch, batch_factor=factor)
    sizes = _sizes(parameters, rng)
    member = draw_clones(batch, sizes, rng)
    pairs = draw_pairs(
        np.flatnonzero(model.shares * model.depth.mean() >= parameters.min_mu), len(sizes), parameters, rng
    )
    return Blueprint(
        with_effects(model, member, pairs, parameters.clone_sd),
        pd.DataFrame({"cell": template.cells, "batch": numbered("batch", parameters.batches)[batch]}),
        template.genes,
        _assignments(member, template.cells),
        pairs.assign(clone=numbered("clone", len(sizes))[pairs["clone"]], gene=template.genes[pairs["gene"]]),
    )


def _sizes(parameters: ExperimentParameters, rng: np.random.Generator) -> np.ndarray:
    smallest, largest = parameters.clone_size
    return np.array(parameters.clone_sizes or rng.integers(smallest, largest + 1, parameters.n_clones))


def _assignments(member: sparse.csr_array, cells: pd.Index) -> pd.DataFrame:
    clone, cell = member.T.tocsr().nonzero()
    return pd.DataFrame({"cell": cells[cell], "clone": numbered("clone", member.shape[1])[clone]})


def template_of(adata: Any) -> Template:
    from cytoshift.io.h5ad import from_anndata  # anndata is slow to import

    return Template.from_matrix(Matrix([from_anndata(adata, None)]))


def _as_anndata(model: CountModel, obs: pd.DataFrame, genes: pd.Index, seed: int) -> Any:
    import anndata

    return anndata.AnnData(model.matrix(seed), obs.rename_axis(None), pd.DataFrame(index=genes.rename(None)))


def simulate_experiment(like: Any = None, seed: int = 1, **keys: Any) -> SimulatedExperiment:
    """Counts, clones, and pairs with their `expected_lfc`, ready for `compare_clones`.

    `like` is an AnnData to take depths, gene shares and dispersions from. The keywords are the options of
    `cytoshift simulate clones`.
    """
    parameters = ExperimentParameters.parse(keys, "simulate_experiment")
    template = Template.from_parameters(parameters, seed) if like is None else template_of(like)
    blueprint = design_experiment(template, parameters, seed)
    adata = _as_anndata(blueprint.model, blueprint.cells.set_index("cell"), blueprint.genes, seed)
    return SimulatedExperiment(adata, blueprint.assignments, blueprint.pairs)


def simulate_counts_from_data(adata: Any, seed: int = 1) -> Any:
    """An AnnData with the same cells and genes, and new counts drawn from their depths, shares and dispersions."""
    template = template_of(adata)
    return _as_anndata(template.model, pd.DataFrame(index=template.cells), template.genes, seed)


def simulate_clones(cells: Any, seed: int = 1, **keys: Any) -> pd.DataFrame:
    """Assigns the named `cells` at random to clones of `clone_sizes`, or to `n_clones` within `clone_size`."""
    rng, cells = generator(seed, "clones"), pd.Index(cells)
    sizes = _sizes(ExperimentParameters.parse(keys, "simulate_clones"), rng)
    return _assignments(draw_clones(np.zeros(len(cells), int), sizes, rng), cells)
