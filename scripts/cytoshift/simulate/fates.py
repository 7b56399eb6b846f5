"""Lineage studies with a known truth: clones that favour a cell type, and clones that grow or shrink."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from cytoshift import limits
from cytoshift.config.fate_simulation import ExpansionParameters, FateParameters
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.seeds import generator
from cytoshift.simulate.names import plainly_numbered

_LOG_DEPTH_SD = 0.3


class SimulatedFates(NamedTuple):
    cells: pd.DataFrame  # cell, sample, clone, cell_type
    alterations: pd.DataFrame  # clone, alteration
    truth: pd.DataFrame  # clone, alteration, cell_type, log2_odds_ratio: a row for each clone that favours a type


class SimulatedExpansion(NamedTuple):
    cells: pd.DataFrame  # cell, sample, condition, donor, clone
    truth: pd.DataFrame  # clone, log2_fold_change


def simulate_fates(seed: int = 1, **keys: Any) -> SimulatedFates:
    """Cells for `compare_fates`. A clone that favours one type has fewer of all the others, so those change too."""
    parameters, rng = FateParameters.parse(keys, "simulate_fates"), generator(seed, "fates")
    types, carriers = np.array(list(parameters.proportions), object), parameters.n_clones
    names = np.r_[plainly_numbered("clone", carriers), plainly_numbered("control", parameters.control_clones)]
    smallest, largest = parameters.clone_size
    size = np.exp(rng.uniform(np.log(smallest), np.log(largest + 1), len(names))).astype(int).clip(smallest)
    limits.enforce("cells", size.sum(), "simulate_fates", "Lower n_clones or clone_size.")
    sample = rng.integers(parameters.samples, size=len(names))
    typical = np.log(list(parameters.proportions.values()))
    log_share = rng.normal(typical, parameters.sample_sd, (parameters.samples, len(types)))[sample]

    alteration = np.arange(carriers) // parameters.clones_per_alteration
    count = alteration[-1] + 1
    biased = np.flatnonzero((rng.permutation(count) < round(parameters.biased * count))[alteration])
    favoured = rng.integers(len(types), size=count)[alteration[biased]]
    log_share[biased, favoured] += parameters.log2_odds_ratio * np.log(2)
    share = softmax(log_share, axis=1)
    if parameters.inheritance:
        share = np.array([rng.dirichlet(own * (1 / parameters.inheritance - 1)) for own in share])

    clone, cell_type = _row_per_cell(rng.multinomial(size, share))
    cells = {"sample": plainly_numbered("sample", parameters.samples)[sample[clone]], "clone": names[clone]}
    alterations = pd.DataFrame(
        {"clone": names[:carriers], "alteration": plainly_numbered("alteration", count)[alteration]}
    )
    truth = alterations.iloc[biased].assign(cell_type=types[favoured], log2_odds_ratio=parameters.log2_odds_ratio)
    return SimulatedFates(_cells(cells | {"cell_type": types[cell_type]}), alterations, truth.reset_index(drop=True))


def simulate_clone_sizes(seed: int = 1, **keys: Any) -> SimulatedExpansion:
    """Cells for `compare_clone_sizes`, with the formula `~ condition`. `before` is the baseline."""
    parameters, rng = ExpansionParameters.parse(keys, "simulate_clone_sizes"), generator(seed, "clone sizes")
    clones, replicates = parameters.n_clones, parameters.replicates
    after = np.repeat([0, 1], replicates)
    donor = np.tile(np.arange(replicates), 2) if parameters.donor_sd and replicates > 1 else np.arange(2 * replicates)
    changed = rng.permutation(clones) < round(parameters.changing * clones)
    lfc = np.where(changed, rng.choice(parameters.lfc, clones), 0.0)

    log_size = rng.normal(np.log(parameters.cells_per_clone), parameters.size_sd, (clones, 1))
    log_size = log_size + np.log(2) * lfc[:, None] * after + rng.normal(0, _LOG_DEPTH_SD, len(after))
    log_size += rng.normal(0, parameters.donor_sd, (clones, len(donor)))[:, donor]
    # Less half the variance, so that the noise leaves a clone's mean size as it is.
    counts = rng.poisson(np.exp(rng.normal(log_size - parameters.sd**2 / 2, parameters.sd)))
    limits.enforce("cells", counts.sum(), "simulate_clone_sizes", "Lower n_clones, cells_per_clone or size_sd.")

    clone, sample = _row_per_cell(counts)
    names = plainly_numbered("clone", clones)
    cells = {
        "sample": plainly_numbered("sample", len(after))[sample],
        "condition": pd.Categorical.from_codes(after[sample], pd.Index(["before", "after"])),
        "donor": plainly_numbered("donor", len(donor))[donor[sample]],
        "clone": names[clone],
    }
    return SimulatedExpansion(_cells(cells), pd.DataFrame({"clone": names, "log2_fold_change": lfc}))


def write_fates(study: SimulatedFates, folder: Path) -> dict[str, Any]:
    """Returns the `fates` section that analyses it."""
    for name, table in study._asdict().items():
        write_tsv(folder / f"{name}.tsv", table)
    section: dict[str, Any] = {"cells": str(folder / "cells.tsv"), "covariates": ["sample"]}
    if study.alterations["alteration"].duplicated().any():
        section["alterations"] = str(folder / "alterations.tsv")
    if study.cells["clone"].str.startswith("control").any():
        section["controls"] = ["control*"]
    return section


def write_expansion(study: SimulatedExpansion, folder: Path) -> dict[str, Any]:
    """Returns the `expansion` section that analyses it."""
    write_tsv(folder / "cells.tsv", study.cells.astype({"condition": str}))
    write_tsv(folder / "truth.tsv", study.truth)
    paired = study.cells["donor"].nunique() < study.cells["sample"].nunique()
    return {
        "cells": str(folder / "cells.tsv"),
        "formula": "~ condition + (1 | donor)" if paired else "~ condition",
        "baseline": {"condition": "before"},
    }


def _row_per_cell(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's row and column in a table of counts."""
    return np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])


def _cells(columns: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame({"cell": plainly_numbered("cell", len(columns["clone"]))} | columns)
