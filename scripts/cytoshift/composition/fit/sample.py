"""Runs one Markov chain."""

import logging
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np

from cytoshift.composition.fit.cmdstan import CompiledModel
from cytoshift.composition.fit.posterior import Draws, thinned_positions
from cytoshift.config.composition import DRAWS_OF_LARGE_STUDIES, DRAWS_OF_SMALL_STUDIES
from cytoshift.seeds import derive_seed

_SAMPLER = ("lp__", "divergent__", "n_leapfrog__", "energy__")
_PARAMETERS = (
    "beta", "log_sigma", "log_tau", "group_log_ratio", "group_shared", "sigma_trend", "spread_mean",
    "log_spread_sd", "log_group_sd",
)  # fmt: skip
# These are many, and only the predictive check reads them, so a chain keeps few of their draws.
_THINNED = ("intercept",)
# Otherwise glibc hands CmdStan's large vectors back to the kernel at every step, which costs an eighth of the time.
_KEEP_FREED_MEMORY = {"MALLOC_TOP_PAD_": str(2**26), "MALLOC_MMAP_THRESHOLD_": str(2**25)}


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
    size = data["N"] * data["J"]
    if isinstance(draws, str):
        draws = DRAWS_OF_SMALL_STUDIES if size <= 2000 else DRAWS_OF_LARGE_STUDIES
    # Small studies have the least normal posteriors, and can afford the smallest steps. In the largest, the number
    # of dimensions alone keeps the steps small.
    rejections = 0.02 if not data["overdispersed"] else 0.07 if size <= 100 else 0.15 if size <= 20_000 else 0.38
    for name, value in _KEEP_FREED_MEMORY.items():
        os.environ.setdefault(name, value)
    with tempfile.TemporaryDirectory(prefix="chain-", dir=scratch) as folder, _quietly():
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
            adapt_delta=1 - rejections / 4 ** (attempt - 1),
            sig_figs=6,
            output_dir=folder,
            show_progress=False,
        )
        return _read_draws(Path(fit.csv_files[0]))


@contextmanager
def _quietly() -> Iterator[None]:
    """Silences cmdstanpy for just this chain, and turns its failures into one sentence."""
    logger, silence = logging.getLogger("cmdstanpy"), logging.Filter("nothing")
    logger.addFilter(silence)
    try:
        yield
    except (RuntimeError, ValueError) as error:
        said = " ".join(str(error).partition("Command and output files")[0].split())[:500]
        raise OSError(f"CmdStan stopped or its output is cut short; it may lack memory or disk. {said}") from error
    finally:
        logger.removeFilter(silence)


def _read_draws(path: Path) -> Draws:
    """cmdstanpy would hold every latent rate in memory, so read only the columns that are used."""
    with path.open() as lines:
        header = next(line for line in lines if not line.startswith("#"))
        variables = np.array([column.split(".")[0] for column in header.strip().split(",")])
        wanted = np.flatnonzero(np.isin(variables, _SAMPLER + _PARAMETERS + _THINNED))
        values = np.loadtxt(lines, delimiter=",", usecols=wanted.tolist(), ndmin=2)
    draws = {name: values[:, variables[wanted] == name] for name in _SAMPLER + _PARAMETERS + _THINNED}
    return draws | {name: draws[name][thinned_positions(len(values))] for name in _THINNED}
