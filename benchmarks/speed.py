"""Times cytoshift beside its peers, and from files to report. Run it on a quiet machine.

The peers are installed apart, with pip and micromamba, in the folder that BENCHMARK_PEERS names (or a temporary one).
They need Python 3.12, which micromamba provides. Large files go to the folder for temporary files.
"""

import os
import subprocess
import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from common import composition_data, cpu_seconds, main
from composition import FORMULAS
from scipy import sparse
from workloads import STANDARD, command, jobs, run, simulate

import cytoshift

SCRIPTS = Path(__file__).parent / "peers"
SCEPTRE_GENES = 400  # all pairs would take pysceptre minutes, so it meets every clone with this many genes


@cache
def peer_prefix():
    prefix = Path(os.environ.get("BENCHMARK_PEERS") or tempfile.mkdtemp()) / "peers"
    if not (prefix / "installed").exists():
        packages = ["python=3.12", "pip", "jags", "r-rjags", "r-fastglm", "r-mass"]
        subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages], check=True)
        subprocess.run(
            [prefix / "bin/pip", "install", "-q", "pysceptre[fast]==0.6.0", "pertpy[tcoda]==1.4.0"], check=True
        )
        (prefix / "installed").touch()
    return prefix


def peer(script, *arguments):
    program = peer_prefix() / "bin" / ("Rscript" if script.endswith(".R") else "python")
    said = subprocess.run([program, SCRIPTS / script, *arguments], check=True, capture_output=True, text=True).stdout
    return [float(number) for number in said.splitlines()[-1].split()]


def timed(function, *arguments, **keys):
    start = cpu_seconds()
    result = function(*arguments, **keys)
    return cpu_seconds() - start, result


def clone_peers(data):
    """CPU seconds on the standard workload, in memory, after a warm-up."""
    adata, assignments, pairs = cytoshift.simulate_experiment(seed=7, **STANDARD)
    adata.obs["batch"] = np.random.default_rng(0).choice(list("abcd"), adata.n_obs)
    cytoshift.compare_clones(adata[:500], assignments[assignments["cell"].isin(adata.obs_names[:500])], "all")
    ours = {}
    for name, own in (("listed", pairs), ("all", "all")):
        for covariates in ([], ["batch"]):
            seconds, table = timed(cytoshift.compare_clones, adata, assignments, own, covariates=covariates)
            ours[name, bool(covariates)], tested = seconds, table["pvalue"].notna().sum()

    with tempfile.TemporaryDirectory() as scratch:
        folder, depth = Path(scratch), np.asarray(adata.X.sum(1)).ravel()
        sparse.save_npz(folder / "counts.npz", adata.X, compressed=False)
        cells = assignments.assign(cell=adata.obs_names.get_indexer(assignments["cell"]))
        cells.to_csv(folder / "clones.csv", index=False)
        listed = pairs[["clone"]].assign(gene=adata.var_names.get_indexer(pairs["gene"]))
        listed.to_csv(folder / "listed.csv", index=False)
        expressed = np.flatnonzero(np.asarray(adata.X.mean(0)).ravel() >= 0.05)[:SCEPTRE_GENES]
        crossed = pd.MultiIndex.from_product([cells["clone"].unique(), expressed]).to_frame()
        crossed.to_csv(folder / "all.csv", index=False)
        some = pd.DataFrame(adata.X[:, listed["gene"][:100]].toarray())
        pd.DataFrame({"depth": depth, "clone": (np.arange(len(depth)) < 20) * 1}).join(some).to_csv(
            folder / "glm.csv", index=False
        )
        (sceptre_listed,), (sceptre_all,) = (peer("sceptre_pairs.py", folder, name) for name in ("listed", "all"))
        theta, glm = peer("glm_pairs.R", folder / "glm.csv")

    rows = [
        ("10,000 listed pairs", ours["listed", False], "pysceptre", sceptre_listed),
        ("10,000 listed pairs", ours["listed", False], "GLM per pair", 2000 * theta + len(pairs) * glm),
        (f"each of {tested:,} pairs", ours["all", False] / tested, "pysceptre", sceptre_all / len(crossed)),
        ("listed, with 4 batches", ours["listed", True], "without", ours["listed", False]),
        ("all, with 4 batches", ours["all", True], "without", ours["all", False]),
    ]
    return [
        {"work": work, "ours": own, "peer": name, "theirs": theirs, "ratio": theirs / own}
        for work, own, name, theirs in rows
    ]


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


def study(data, name):
    folder = data / "composition" / name
    return {
        "composition": {
            "counts": str(folder / "counts.tsv"),
            "samples": str(folder / "samples.tsv"),
            "formula": FORMULAS[name],
        }
    }


def waits(data):
    """From files to report, with warm caches."""
    command("setup")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command("example", folder / "example")
        yield {"run": "--help"} | command("--help")
        yield {"run": "check the example"} | command("check", folder / "example/config.yaml")
        yield {"run": "the example"} | command("run", folder / "example/config.yaml", cwd=folder)
        yield {"run": "  its report", "wall": jobs(folder / "example")["s"]["report"]}
        for cores in (2, 1):
            yield {"run": f"pbmc_aging, {cores} cores"} | run(
                folder / f"pbmc{cores}", study(data, "pbmc_aging"), "--cores", cores
            )
            yield {
                "run": "  its chains, added up",
                "wall": jobs(folder / f"pbmc{cores}").filter(like="sample_chain", axis=0)["s"].sum(),
            }
        clones = simulate(folder / "standard")[1] | {"pairs": "all"}
        for cores in (2, 1):
            yield {"run": f"standard, all pairs, {cores} cores"} | run(
                folder / f"all{cores}", {"clones": clones}, "--cores", cores
            )
            yield {
                "run": "  its shards, added up",
                "wall": jobs(folder / f"all{cores}").filter(like="test_shard", axis=0)["s"].sum(),
            }
        yield {"run": "  its report's size", "peak_mb": (folder / "all2/results/report.html").stat().st_size / 1e6}
        for kind in ("clones", "composition"):
            yield {"run": f"default power, {kind}"} | run(folder / kind, {"power": {kind: {}}})


def longitudinal(data):
    """gong_longitudinal with a subject intercept, from files to report. The run fails unless it converges."""
    with tempfile.TemporaryDirectory() as scratch:
        yield run(Path(scratch), study(data, "gong_longitudinal"))


def _scaled(cells, *flags, **keys):
    with tempfile.TemporaryDirectory() as scratch:
        cost, clones = simulate(Path(scratch), *flags, cells=cells, **keys)
        yield {"cells": cells, "job": "simulate"} | cost
        yield {"cells": cells, "job": "whole run"} | run(Path(scratch), {"clones": clones | {"pairs": "all"}})
        table = jobs(Path(scratch))
        for name, own in table.groupby(table.index.str.split(".").str[0]):
            yield {"cells": cells, "job": name, "wall": own["s"].sum(), "peak_mb": own["max_rss"].max()}


def tenfold(data):
    """The standard workload with ten times the cells, all pairs."""
    return _scaled(200_000)


def million(data):
    """A million cells of depth 2,000 in a 10x .h5, with 4,200 clones: 50 million pairs."""
    return _scaled(1_000_000, "--h5", n_clones=4200, depth=2000)


def features(data):
    """Other features through the command line, on inputs of other shapes."""
    rng = np.random.default_rng(5)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sample = rng.integers(300, size=5_000_000)
        labels = {
            "sample": sample,
            "group": np.where(sample % 2, "a", "b"),
            "cell_type": rng.integers(30, size=len(sample)),
        }
        pd.DataFrame(labels).to_csv(folder / "labels.csv")
        config = {"composition": {"cells": str(folder / "labels.csv"), "formula": "~ group"}}
        run(folder, config, "--until", "aggregate_counts")
        yield {"feature": "aggregate 5 million labels", "wall": jobs(folder)["s"]["aggregate_counts"]}

        for size, cells in (("small", 3000), ("large", 50_000)):
            adata, assignments, pairs = cytoshift.simulate_experiment(
                seed=9,
                **STANDARD | {"cells": cells, "genes": 6000, "depth": 4000, "n_clones": cells // 100, "batches": 6},
            )
            adata.obs["mito"] = rng.beta(2, 30, cells)
            adata.write_h5ad(folder / "csr.h5ad")
            adata.X = adata.X.tocsc()
            adata.write_h5ad(folder / "csc.h5ad")
            assignments.to_csv(folder / "clones.csv", index=False)
            names = assignments["clone"].unique()
            carriers = pd.DataFrame({"clone": names, "alteration": np.arange(len(names)) // 5})
            carriers.to_csv(folder / "alterations.csv", index=False)
            (folder / "sites.bed").write_text(
                "".join(
                    f"chr1\t{at}\t{at + 1}\t{name}\n"
                    for name, at in zip(names, rng.integers(10**8, size=len(names)), strict=True)
                )
            )
            (folder / "genes.gtf").write_text(
                "".join(
                    f'1\t.\tgene\t{at * 16_000 + 1}\t{at * 16_000 + 9}\t.\t+\t.\tgene_id "{gene}";\n'
                    for at, gene in enumerate(adata.var_names)
                )
            )
            base = {"matrix": str(folder / "csr.h5ad"), "assignments": str(folder / "clones.csv"), "pairs": "all"}
            cases = {
                "CSR .h5ad": {},
                "CSC .h5ad": {"matrix": str(folder / "csc.h5ad")},
                "batch and numeric covariate": {"covariates": ["batch", "mito"]},
                "controls": {"controls": list(names[: len(names) // 3])},
                "alterations": {"alterations": str(folder / "alterations.csv")},
                "by position": {
                    "pairs": None,
                    "sites": str(folder / "sites.bed"),
                    "annotation": str(folder / "genes.gtf"),
                },
            }
            cytoshift.compare_clones(adata, assignments, pairs.head(1))
            for name, keys in cases.items():
                cost = run(folder / f"{size} {name}", {"clones": base | keys})
                given = {
                    key: carriers if key == "alterations" else own
                    for key, own in keys.items()
                    if key in ("covariates", "controls", "alterations")
                }
                listed = cytoshift.pairs_by_position(keys["sites"], keys["annotation"]) if "sites" in keys else "all"
                yield (
                    {"feature": f"{name}, {cells:,} cells"}
                    | cost
                    | {"api_cpu": timed(cytoshift.analyse_clones, adata, assignments, listed, **given)[0]}
                )


if __name__ == "__main__":
    main(__doc__, [clone_peers, composition_peers, waits, features, longitudinal, tenfold, million])
