"""Composition studies with known effects, from parameters or from a fitted study."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from cytoshift.config.simulation import EIGHT_TYPES, Population, StudyParameters, require_types
from cytoshift.errors import UserError
from cytoshift.results.composition import CompositionResult
from cytoshift.seeds import generator

LOG_CELLS_SD = 0.3


class SimulatedStudy(NamedTuple):
    counts: pd.DataFrame
    samples: pd.DataFrame


def cell_types(parameters: Population, like: CompositionResult | None) -> pd.DataFrame:
    """`proportion`, `sd` and `donor_sd`, a row for each cell type."""
    if like is None:
        types = pd.DataFrame(
            {"proportion": parameters.proportions or EIGHT_TYPES, "sd": parameters.sd, "donor_sd": parameters.donor_sd}
        )
    elif "sd" not in like.variability:
        raise UserError("A multinomial fit has no variation between samples to simulate. Fit the default model.")
    else:
        fitted = like.variability.set_index("cell_type")
        groupings = fitted[[f"sd_{name}" for name in like.facts["random"]]]
        types = pd.DataFrame({"proportion": like.proportions.groupby("cell_type", sort=False)["proportion"].mean()})
        types["sd"], types["donor_sd"] = fitted["sd"], np.sqrt((groupings**2).sum(axis=1).astype(float))
    return types.assign(proportion=types["proportion"] / types["proportion"].sum())


def draw_counts(
    types: pd.DataFrame,
    group: np.ndarray,
    donor: np.ndarray,
    parameters: StudyParameters,
    rng: np.random.Generator,
) -> np.ndarray:
    last = (group == len(parameters.groups) - 1)[:, None]
    effect = np.log(2) * np.array([parameters.lfc.get(name, 0) for name in types.index])
    log_share = np.log(types["proportion"].to_numpy()) + last * effect
    log_share += rng.normal(0, types["donor_sd"].to_numpy(), (donor.max() + 1, len(types)))[donor]
    log_share += rng.normal(0, types["sd"].to_numpy() * np.where(last, parameters.sd_ratio, 1))
    cells = np.ceil(parameters.cells * np.exp(rng.normal(0, LOG_CELLS_SD, len(group)))).astype(int)
    return rng.multinomial(cells, softmax(log_share, axis=1))


def groups_and_donors(parameters: StudyParameters) -> tuple[np.ndarray, np.ndarray]:
    sizes = np.broadcast_to(parameters.samples, len(parameters.groups))
    group = np.repeat(np.arange(len(sizes)), sizes)
    return group, np.arange(len(group)) % (sizes[0] if parameters.paired else len(group))


def simulate_composition(like: CompositionResult | None = None, seed: int = 1, **keys: Any) -> SimulatedStudy:
    """Counts, and samples with a `condition` and a `donor`, ready for `compare_composition`.

    `like` is a fit to take proportions and variability from. The keywords are the options of
    `cytoshift simulate composition`.
    """
    parameters = StudyParameters.parse(keys, "simulate_composition")
    types = cell_types(parameters, like)
    require_types(types.index, parameters.lfc, "lfc")
    group, donor = groups_and_donors(parameters)
    index = pd.Index([f"sample{number + 1}" for number in range(len(group))], name="sample")
    counts = draw_counts(types, group, donor, parameters, generator(seed, "composition"))
    samples = {
        "condition": np.array(parameters.groups, object)[group],
        "donor": [f"donor{own + 1}" for own in donor],
    }
    return SimulatedStudy(pd.DataFrame(counts, index, types.index.rename(None)), pd.DataFrame(samples, index))
