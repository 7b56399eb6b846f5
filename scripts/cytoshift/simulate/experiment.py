"""Whole clone experiments with known effects."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from cytoshift.config.simulation import CloneParameters, ExperimentParameters
from cytoshift.errors import UserError
from cytoshift.io.clones.pairs import EXPECTED
from cytoshift.seeds import generator
from cytoshift.simulate.counts import CountModel
from cytoshift.simulate.names import numbered
from cytoshift.simulate.template import Template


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


def design_experiment(template: Template, parameters: ExperimentParameters, seed: int) -> Blueprint:
    rng, model = generator(seed, "experiment"), template.model
    batch = rng.permutation(model.shape[0]) % parameters.batches
    if parameters.batches > 1:
        factor = np.exp(rng.normal(0, parameters.batch_sd, (parameters.batches, model.shape[1])))
        model = replace(model, batch=batch, batch_factor=factor)
    sizes = clone_sizes(parameters, rng)
    member = draw_clones(batch, sizes, rng)
    pairs = draw_pairs(
        np.flatnonzero(model.shares * model.depth.mean() >= parameters.min_mu), len(sizes), parameters, rng
    )
    return Blueprint(
        with_effects(model, member, pairs, parameters.clone_sd),
        pd.DataFrame({"cell": template.cells, "batch": numbered("batch", parameters.batches)[batch]}),
        template.genes,
        assignment_table(member, template.cells),
        pairs.assign(clone=numbered("clone", len(sizes))[pairs["clone"]], gene=template.genes[pairs["gene"]]),
    )


def clone_sizes(parameters: ExperimentParameters, rng: np.random.Generator) -> np.ndarray:
    smallest, largest = parameters.clone_size
    return np.array(parameters.clone_sizes or rng.integers(smallest, largest + 1, parameters.n_clones))


def assignment_table(member: sparse.csr_array, cells: pd.Index) -> pd.DataFrame:
    clone, cell = member.T.tocsr().nonzero()
    return pd.DataFrame({"cell": cells[cell], "clone": numbered("clone", member.shape[1])[clone]})
