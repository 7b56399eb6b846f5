"""Runs one Markov chain."""

import logging
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np

from cytoshift.composition.cmdstan import CompiledModel
from cytoshift.composition.posterior import Draws, thinned_positions
from cytoshift.seeds import derive_seed

_SAMPLER = ("lp__", "divergent__", "n_leapfrog__")
_PARAMETERS = (
    "beta", "log_sigma", "log_tau", "group_log_ratio", "group_shared", "sigma_trend", "spread_mean",
    "log_spread_sd", "log_group_sd",
)  # fmt: skip
# These are many, and only the predictive check reads them, so a chain keeps few of their draws.
_THINNED = ("intercept",)


def run_chain(
    model: CompiledModel,
    data: Mapping[str, Any],
    *,
    seed: int,
    chain: int,
    attempt: int,
    draws: int | str,
    scratch: Path | None = None,
) -> Draws:
    """Draws by parameter, each as draws x values. Every further attempt is longer, with smaller steps."""
    if isinstance(draws, str):
        draws = 2000 if data["N"] * data["J"] <= 2000 else 1000
    logging.getLogger("cmdstanpy").disabled = True
    cmdstanpy.set_cmdstan_path(str(model.cmdstan))
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)  # what a killed job left
        scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="chain-", dir=scratch) as folder:
        fit = cmdstanpy.CmdStanModel(exe_file=model.executable).sample(
            data=data,
            chains=1,
            seed=derive_seed(seed, "chain", attempt, chain),
            inits=0.5,
            step_size=0.2,
            iter_warmup=200 * attempt,
            adapt_init_phase=40,
            adapt_metric_window=120,
            adapt_step_size=40,
            iter_sampling=draws * attempt,
            adapt_delta=1 - (0.15 if data["overdispersed"] else 0.02) / 4 ** (attempt - 1),
            sig_figs=6,
            output_dir=folder,
            show_progress=False,
        )
        result = _read_draws(Path(fit.csv_files[0]))
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)
    return result


def _read_draws(path: Path) -> Draws:
    """cmdstanpy would hold every latent rate in memory, so read only the columns that are used."""
    with path.open() as lines:
        header = next(line for line in lines if not line.startswith("#"))
        variables = np.array([column.split(".")[0] for column in header.strip().split(",")])
        wanted = np.flatnonzero(np.isin(variables, _SAMPLER + _PARAMETERS + _THINNED))
        values = np.loadtxt(lines, delimiter=",", usecols=wanted.tolist(), ndmin=2)
    draws = {name: values[:, variables[wanted] == name] for name in _SAMPLER + _PARAMETERS + _THINNED}
    return draws | {name: draws[name][thinned_positions(len(values))] for name in _THINNED}
