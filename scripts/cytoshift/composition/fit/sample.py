"""Runs one Markov chain, or carries one on.

CmdStan is called directly, and its output is read from a pipe. It prints every latent value of every draw, which
for a large study is gigabytes that nothing uses, and that cmdstanpy would store and read twice.
"""

import logging
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cytoshift.composition.fit.attempts import LARGE, SMALL, draws_after
from cytoshift.io.output import json_text
from cytoshift.seeds import derive_seed

Draws = dict[str, np.ndarray]

_SAMPLER = ("lp__", "divergent__", "n_leapfrog__", "energy__")
_PARAMETERS = ("beta", "pooling", "log_sd")
# Random effects are many, and only the predictive check reads them, so a chain keeps few of their draws.
_THINNED_DRAWS = 50
_LAST = "last_"
# Otherwise glibc hands CmdStan's large vectors back to the kernel at every step, which costs an eighth of the time.
_KEEP_FREED_MEMORY = {"MALLOC_TOP_PAD_": str(2**26), "MALLOC_MMAP_THRESHOLD_": str(2**25)}

log = logging.getLogger(__name__)


def run_chain(
    executable: Path,
    data: Mapping[str, Any],
    *,
    seed: int,
    chain: int,
    attempt: int,
    draws: int | str,
    earlier: Draws | None = None,
    scratch: Path | None = None,
) -> Draws:
    """Draws by parameter, each as draws x values. Each attempt ends with twice the draws of the one before.

    Given the `earlier` attempt's chain, this carries on from its last draw. Otherwise it starts afresh, and with
    smaller steps at each attempt.
    """
    size = data["N"] * data["J"]
    wanted = draws_after(attempt, draws, size)
    with tempfile.TemporaryDirectory(prefix="chain-", dir=scratch) as temporary:
        folder = Path(temporary)
        (folder / "data.json").write_text(json_text(data))
        if earlier is None:
            arguments = _fresh_start(size, data["overdispersed"], data["pace"], attempt)
        else:
            wanted -= len(earlier["lp__"])
            arguments = _continuation(earlier, folder)
        command = [str(executable), "sample", f"num_samples={wanted}", *arguments, "data", "file=data.json"]
        command += ["random", f"seed={derive_seed(seed, 'chain', attempt, chain)}"]
        found = _run(command, folder, wanted)
    return found if earlier is None else _joined(earlier, found)


def _fresh_start(size: int, overdispersed: bool, pace: float, attempt: int) -> list[str]:
    # Small studies have the least normal posteriors, and can afford the smallest steps, which cost far less than
    # the second attempt that one divergence brings. In the largest, the number of dimensions alone keeps them small.
    if not overdispersed:
        rejections = 0.02
    elif size <= SMALL:
        rejections = 0.07
    elif size <= LARGE:
        rejections = 0.15
    else:
        rejections = 0.3
    adapt = ["adapt", f"delta={1 - rejections / 4 ** (attempt - 1)}"]
    if size > LARGE and attempt == 1:
        # The approximate fit scales a large study better than a short warm-up could.
        paths = ["engine=nuts", "max_depth=4"] if pace > 1 else []  # 15 steps; a chain that is carried on takes more
        return ["num_warmup=60", *adapt, "algorithm=hmc", *paths, "metric=unit_e", "stepsize=0.1", "init=1.7"]
    windows = ["init_buffer=40", "window=120", "term_buffer=40"]
    return [f"num_warmup={200 * attempt}", *adapt, *windows, "algorithm=hmc", "stepsize=0.2", "init=0.5"]


def _continuation(earlier: Draws, folder: Path) -> list[str]:
    last = {name.removeprefix(_LAST): values for name, values in earlier.items() if name.startswith(_LAST)}
    (folder / "last.json").write_text(json_text(last))
    metric = "metric=unit_e"
    if "inverse_metric" in earlier:
        (folder / "metric.json").write_text(json_text({"inv_metric": earlier["inverse_metric"]}))
        metric = "metric_file=metric.json"
    step = f"stepsize={earlier['step_size'].item()}"
    return ["num_warmup=0", "adapt", "engaged=0", "algorithm=hmc", metric, step, "init=last.json"]


def _joined(earlier: Draws, later: Draws) -> Draws:
    later["thinned_at"] += len(earlier["lp__"])
    series = (*_SAMPLER, *_PARAMETERS, "random_effect", "thinned_at")
    return earlier | later | {name: np.concatenate([earlier[name], later[name]]) for name in series}


def _run(command: list[str], folder: Path, draws: int) -> Draws:
    reading, writing = os.pipe()
    (folder / "draws.csv").symlink_to(f"/dev/fd/{writing}")  # CmdStan insists on the suffix
    with os.fdopen(reading, "rb", buffering=2**20) as lines, (folder / "said").open("w+") as said:
        try:
            process = subprocess.Popen(
                [*command, "output", "file=draws.csv", "refresh=0", "sig_figs=6"],
                cwd=folder,
                env=_KEEP_FREED_MEMORY | os.environ,
                stdout=said,
                stderr=said,
                pass_fds=[writing],
            )
        finally:
            os.close(writing)
        with process:
            try:
                found = _read_draws(lines, draws)
            except BaseException:
                process.kill()
                raise
        if process.returncode or found is None:
            said.seek(0)
            last_words = " ".join(said.read().split())[-300:]
            raise OSError(f"CmdStan stopped with status {process.returncode}; it may lack memory. {last_words}")
    return found


def _read_draws(lines: Iterator[bytes], draws: int) -> Draws | None:
    """None if the output is cut short. A line holds the sampler's values, the latent ones, and then what is kept."""
    header = next((line for line in lines if not line.startswith(b"#")), b"")
    if not header.endswith(b"\n"):
        return None
    columns = header.decode().strip().split(",")
    variables = np.array([column.partition(".")[0] for column in columns])
    first_latent = next(at for at, name in enumerate(variables) if not name.endswith("__"))
    first_kept = variables.tolist().index(_PARAMETERS[0])
    kept = np.isin(variables, _PARAMETERS).sum()

    found: Draws = {}
    rows: list[np.ndarray] = []
    thinned: dict[int, np.ndarray] = {}
    for line in lines:
        if line.startswith(b"# Diagonal elements"):
            found["inverse_metric"] = np.array(next(lines, b"#")[1:].split(b","), float)
        if line.startswith(b"#") or not line.endswith(b"\n"):
            continue
        ending = line.rsplit(b",", len(columns) - first_kept)[1:]
        if len(rows) % max(draws // _THINNED_DRAWS, 1) == 0:
            thinned[len(rows)] = np.array(ending, float)[variables[first_kept:] == "random_effect"]
        rows.append(np.array(line.split(b",", first_latent)[:-1] + ending[:kept], float))
        last = line
        if len(rows) % max(draws // 10, 1) == 0:
            log.info("%d%% done", 100 * len(rows) // draws)
    if len(rows) < draws:
        return None

    values, names = np.array(rows), np.r_[variables[:first_latent], variables[first_kept : first_kept + kept]]
    found |= {name: values[:, names == name] for name in _SAMPLER + _PARAMETERS}
    found["step_size"] = values[-1, names == "stepsize__"]
    found["thinned_at"], found["random_effect"] = np.array(list(thinned)), np.array(list(thinned.values()))
    position = np.array(last.split(b","), float)
    for name in set(variables[first_latent:first_kept]):
        own = np.flatnonzero(variables == name)
        shape = [int(size) for size in columns[own[-1]].split(".")[1:]]
        found[_LAST + name] = position[own].reshape(shape, order="F")
    return dict(sorted(found.items()))
