"""CPU times beside illico, pysceptre, the release 0.1.0, a GLM for each pair, scCODA and JAGS."""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from common import composition_data, timed
from composition_studies import FORMULAS
from scipy import sparse
from screen_workload import CONTROL, LARGE_SCREEN, SCREEN, screen
from workloads import STANDARD, by_rule, command, run

import cytoshift

SCRIPTS = Path(__file__).parent / "peers"
RELEASE = "1b070ba"
ROUNDS = 5
SCEPTRE_GENES = 400  # all pairs would take pysceptre minutes, so it meets every clone with this many genes


@cache
def _peers_folder():
    return Path(os.environ.get("BENCHMARK_PEERS") or tempfile.mkdtemp())


def _installed(name, from_conda, from_pip):
    """A prefix of its own, which is made once."""
    prefix = _peers_folder() / name
    if not (prefix / "installed").exists():
        packages = ["python=3.12", "pip", *from_conda]
        subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages], check=True)
        subprocess.run([prefix / "bin/pip", "install", "-q", *from_pip], check=True)
        (prefix / "installed").touch()
    return prefix


def _program(script):
    if script in ("sceptre_pairs.py", "sceptre_screen.py", "illico_pairs.py"):
        return _installed("screen_peers", [], ["pysceptre[fast]==0.6.0", "illico==0.6.*", "statsmodels"]) / "bin/python"
    prefix = _installed("peers", ["jags", "r-rjags", "r-fastglm", "r-mass"], ["pertpy[tcoda]==1.4.0"])
    return prefix / "bin" / ("Rscript" if script.endswith(".R") else "python")


def release_python():
    """The Python of an environment that holds cytoshift 0.1.0, from this repository's history."""
    return _installed("release", [], [f"git+{SCRIPTS.resolve().parents[1].as_uri()}@{RELEASE}"]) / "bin/python"


def peer(script, *arguments, program=None):
    """The numbers on the last line that a script of peers/ prints."""
    words = [program or _program(script), SCRIPTS / script, *map(str, arguments)]
    said = subprocess.run(words, check=True, capture_output=True, text=True).stdout
    return [float(number) for number in said.splitlines()[-1].split()]


def _compare_clones(matrix, *tables, program=sys.executable, **keys):
    """CPU and wall seconds, in a process of its own, as each peer has."""
    return peer("cytoshift_pairs.py", matrix, json.dumps(keys), *tables, program=program)


def _beside(work, ours, peers):
    for name, theirs in peers.items():
        yield {"work": work, "ours": ours, "peer": name, "theirs": theirs, "ratio": theirs / ours}


def _medians(programs):
    """Of the first number that each one gives, on one core. They take turns, so a busy spell falls on all alike."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        rounds = pd.DataFrame([{name: program()[0] for name, program in programs.items()} for _ in range(ROUNDS)])
    finally:
        os.sched_setaffinity(0, cores)
    return rounds.median().to_dict()


def screen_peers(data):
    """CPU seconds for all pairs of the screen workload, in memory, after a warm-up."""
    designs = {
        "against controls": {"controls": [CONTROL]},
        "against all other cells": {},
        "against controls, in 24 batches": {"controls": [CONTROL], "covariates": ["gem_well"]},
    }
    with tempfile.TemporaryDirectory() as scratch:
        matrix = Path(scratch) / "screen.h5ad"
        screen(**SCREEN).write_h5ad(matrix)
        for work, keys in designs.items():
            ours = partial(_compare_clones, matrix, **keys)
            programs = {"ours": ours, "0.1.0": partial(ours, program=release_python())}
            if "covariates" in keys:
                programs["without batches"] = partial(ours, covariates=[])
            else:
                programs["illico"] = partial(peer, "illico_pairs.py", matrix, 1, "warm", *keys.get("controls", []))
            seconds = _medians(programs)
            yield from _beside(work, seconds.pop("ours"), seconds)


def api_cores(data):
    """Wall seconds of `compare_clones` on the screen workload against controls: the best of three."""
    with tempfile.TemporaryDirectory() as scratch:
        matrix = Path(scratch) / "screen.h5ad"
        screen(**SCREEN).write_h5ad(matrix)
        wall = {
            cores: min(_compare_clones(matrix, controls=[CONTROL], cores=cores)[1] for _ in range(3))
            for cores in (1, 2)
        }
    yield {"one core": wall[1], "two cores": wall[2], "gain": wall[1] / wall[2]}


def large_screen(data):
    """300,000 cells, 8,000 genes and 2,000 targets against controls, on all cores.

    cytoshift goes from the .h5ad to its report. illico loads the file, scales the counts and tests them.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        matrix = folder / "screen.h5ad"
        screen(**LARGE_SCREEN).write_h5ad(matrix)
        command("setup")
        clones = {"matrix": str(matrix), "pairs": "all", "controls": [CONTROL]}
        yield {"job": "whole run"} | run(folder, {"clones": clones})
        yield from by_rule(folder)
        _program("illico_pairs.py")
        start = time.perf_counter()
        cpu, _ = timed(peer, "illico_pairs.py", matrix, os.cpu_count(), "cold", CONTROL)
        yield {"job": "illico", "wall": time.perf_counter() - start, "cpu": cpu}


def kernel_compilation(data):
    """CPU seconds that an empty cache adds to the first clone analysis."""
    added = {}
    with tempfile.TemporaryDirectory() as scratch:
        matrix = Path(scratch) / "small.h5ad"
        screen(cells=2000, genes=100, targets=20, median_count=1).write_h5ad(matrix)
        for name, program in {"ours": sys.executable, "0.1.0": release_python()}.items():
            with mock.patch.dict(os.environ, CYTOSHIFT_CACHE=str(Path(scratch) / name)):
                cold, warm = (timed(_compare_clones, matrix, program=program)[0] for _ in range(2))
            added[name] = cold - warm
    yield from _beside("compiling", added.pop("ours"), added)


def _write_standard(folder):
    """The standard workload, for cytoshift and for pysceptre. Returns it, with the pairs that are `all` to the peer."""
    adata, assignments, pairs = cytoshift.simulate_experiment(seed=7, **STANDARD)
    adata.write_h5ad(folder / "counts.h5ad")
    assignments.to_csv(folder / "assignments.csv", index=False)
    pairs.to_csv(folder / "pairs.csv", index=False)

    sparse.save_npz(folder / "counts.npz", adata.X, compressed=False)
    cells = assignments.assign(cell=adata.obs_names.get_indexer(assignments["cell"]))
    cells.to_csv(folder / "clones.csv", index=False)
    listed = pairs[["clone"]].assign(gene=adata.var_names.get_indexer(pairs["gene"]))
    listed.to_csv(folder / "listed.csv", index=False)
    expressed = np.flatnonzero(np.asarray(adata.X.mean(0)).ravel() >= 0.05)[:SCEPTRE_GENES]
    crossed = pd.MultiIndex.from_product([cells["clone"].unique(), expressed]).to_frame()
    crossed.to_csv(folder / "all.csv", index=False)
    return adata, assignments, pairs, crossed


def listed_pairs(data):
    """CPU seconds for the 10,000 listed pairs of the standard workload, in memory, after a warm-up."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_standard(folder)
        files = [folder / name for name in ("counts.h5ad", "assignments.csv", "pairs.csv")]
        ours = partial(_compare_clones, *files)
        sceptre = partial(peer, "sceptre_pairs.py", folder, "listed")
        seconds = _medians({"ours": ours, "0.1.0": partial(ours, program=release_python()), "pysceptre": sceptre})
    yield from _beside("listed pairs", seconds.pop("ours"), seconds)


def clone_peers(data):
    """CPU seconds on the standard workload, beside pysceptre for all pairs and a GLM for each listed pair."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        adata, assignments, pairs, crossed = _write_standard(folder)
        depth = np.asarray(adata.X.sum(1)).ravel()
        some = pd.DataFrame(adata.X[:, adata.var_names.get_indexer(pairs["gene"][:100])].toarray())
        design = pd.DataFrame({"depth": depth, "clone": (np.arange(len(depth)) < 20).astype(int)})
        design.join(some).to_csv(folder / "glm.csv", index=False)
        (sceptre,), (theta, glm) = peer("sceptre_pairs.py", folder, "all"), peer("glm_pairs.R", folder / "glm.csv")

    cytoshift.compare_clones(adata[:, :50].copy(), assignments, "all")
    seconds, _ = timed(cytoshift.compare_clones, adata, assignments, pairs)
    yield from _beside("listed pairs", seconds, {"GLM per pair": 2000 * theta + len(pairs) * glm})
    seconds, table = timed(cytoshift.compare_clones, adata, assignments, "all")
    tested = table["pvalue"].notna().sum()
    yield from _beside(f"each of {tested:,} pairs", seconds / tested, {"pysceptre": sceptre / len(crossed)})


def composition_peers(data):
    """Smallest bulk ESS per CPU second on pbmc_aging."""
    with warnings.catch_warnings(action="ignore"):
        import arviz

    folder = data / "composition" / "pbmc_aging"
    with tempfile.NamedTemporaryFile() as draws:
        (seconds,) = peer("jags_fit.R", folder, draws.name)
        ess = arviz.ess(arviz.convert_to_dataset({"x": pd.read_csv(draws.name).to_numpy()[None]}))["x"].min().item()
    rivals = {"multinomial": ("JAGS", seconds, ess), "overdispersed": ("scCODA", *peer("sccoda_fit.py", folder))}
    cytoshift.compare_composition(*cytoshift.simulate_composition(), formula="~ condition")
    for model, (name, seconds, ess) in rivals.items():
        keys = {"formula": FORMULAS["pbmc_aging"], "baseline": {"age_group": "Younger"}, "model": model}
        own, fit = timed(cytoshift.compare_composition, *composition_data(data, "pbmc_aging"), **keys)
        rate = fit.diagnostics["ess_bulk"].min() / own
        yield {
            "model": model,
            "cpu": own,
            "ours": rate,
            "peer": name,
            "peer cpu": seconds,
            "theirs": ess / seconds,
            "ratio": rate * seconds / ess,
        }
