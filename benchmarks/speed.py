"""Times cytoshift beside its peers, and from files to report. Run it on a quiet machine.

The peers are installed apart, with pip and micromamba, in the folder that BENCHMARK_PEERS names (or a temporary one).
They need Python 3.12, which micromamba provides. Large files go to the folder for temporary files.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pandas as pd
import yaml
from against_peers import (
    api_cores,
    clone_peers,
    composition_peers,
    kernel_compilation,
    large_screen,
    listed_pairs,
    release_python,
    screen_peers,
)
from common import main
from composition_studies import FORMULAS
from workloads import by_rule, command, jobs, run, simulate

from cytoshift.config.run import Config
from cytoshift.pipeline.check import check_sections
from cytoshift.pipeline.check.estimate import estimate
from cytoshift.threads import available_cores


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
    """Wall seconds from files to report, with warm caches, beside the release 0.1.0: the better of two runs."""
    pythons = {"ours": sys.executable, "0.1.0": release_python()}
    for python in pythons.values():
        command("setup", python=python)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command("example", folder)
        configs = {
            "the example": yaml.safe_load((folder / "config.yaml").read_text()) | {"outdir": "results"},
            "pbmc_aging": study(data, "pbmc_aging"),
            "standard, all pairs": {"clones": simulate(folder / "standard")[1] | {"pairs": "all"}},
            "default power, clones": {"power": {"clones": {}}},
            "default power, composition": {"power": {"composition": {}}},
        }
        for name, config in configs.items():
            row = {"run": name}
            for who, python in pythons.items():
                row[who] = min(run(Path(tempfile.mkdtemp(dir=folder)), config, python=python)["wall"] for _ in range(2))
            yield row | {"ratio": row["0.1.0"] / row["ours"]}


def empty_cache(data):
    """Seconds that an empty cache adds to the example, beside the release 0.1.0; and those that each part adds."""
    parts = {"everything": "", "Stan's model": "models", "numba's kernels": "kernels"}
    with tempfile.TemporaryDirectory() as scratch:
        for part, inside in parts.items():
            for who, python in {"ours": sys.executable, "0.1.0": release_python()}.items():
                folder, cache = Path(tempfile.mkdtemp(dir=scratch)), Path(scratch) / f"cache-{who}"
                command("example", folder, python=python)
                if inside:
                    shutil.rmtree(cache / inside)
                with mock.patch.dict(os.environ, CYTOSHIFT_CACHE=str(cache)):
                    cold, warm = (
                        command("run", "config.yaml", "--config", f"outdir={name}", cwd=folder, python=python)
                        for name in ("cold", "warm")
                    )
                yield {"missing": part, "version": who} | {
                    clock: cold[clock] - warm[clock] for clock in ("wall", "cpu")
                }


def estimates(data):
    """What `cytoshift check` expects, over what the run then takes."""
    clones = data / "clones"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        configs = {name: study(data, name) for name in ("haber_gut", "kang_paired", "adams_lung", "fetal_atac")}
        larry = {"matrix": str(clones / "larry"), "assignments": str(clones / "larry/clones.tsv"), "pairs": "all"}
        configs["larry"] = {"clones": larry}
        configs["50,000 cells, listed"] = {"clones": simulate(folder, "--h5", cells=50_000, genes=3000)[1]}
        configs["50,000 cells, all"] = {"clones": configs["50,000 cells, listed"]["clones"] | {"pairs": "all"}}
        for name, config in configs.items():
            own = Path(tempfile.mkdtemp(dir=folder))
            yield {"run": name} | against_estimate(config, own, run(own, config))


def against_estimate(config, folder, measured):
    costs = [section.cost for section in check_sections(Config.parse(config, "config"), read_counts=True)]
    expected = estimate(costs, available_cores())
    disk = sum(path.stat().st_size for path in (folder / "results").rglob("*")) / 1e6
    return measured | {
        "time expected / taken": expected.seconds / measured["wall"],
        "memory": expected.megabytes / measured["peak_mb"],
        "disk": expected.disk_megabytes / disk,
    }


def two_cores(data):
    """Seconds from the start of a rule's first job to the end of its last, on one core and on two."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        clones = simulate(folder / "standard")[1] | {"pairs": "all"}
        for rule, config in (("sample_chain", study(data, "pbmc_aging")), ("test_shard", {"clones": clones})):
            row = {"rule": rule}
            for cores in (1, 2):
                # The null checks would share the cores with the shards.
                run(folder / f"{rule}{cores}", config, "--cores", cores, "--until", rule)
                own = jobs(folder / f"{rule}{cores}").query("rule == @rule")
                row[cores] = own["end"].max() - own["start"].min()
            yield row | {"gain": row[1] / row[2]}


def longitudinal(data):
    """gong_longitudinal with a subject intercept, from files to report. The run fails unless it converges."""
    with tempfile.TemporaryDirectory() as scratch:
        config = study(data, "gong_longitudinal")
        cost = against_estimate(config, Path(scratch), run(Path(scratch), config))
        checks = pd.read_csv(Path(scratch) / "results/composition/diagnostics.tsv", sep="\t")
        yield {"job": "whole run"} | cost | {"rhat": checks["rhat"].max(), "ess_bulk": checks["ess_bulk"].min()}
        yield from by_rule(Path(scratch))
        command("setup", python=release_python())
        yield {"job": "0.1.0, whole run"} | run(Path(scratch) / "release", config, python=release_python())


def _scaled(cells, *flags, **keys):
    with tempfile.TemporaryDirectory() as scratch:
        cost, clones = simulate(Path(scratch), *flags, cells=cells, **keys)
        yield {"job": "simulate"} | cost
        config = {"clones": clones | {"pairs": "all"}}
        yield {"job": "whole run"} | against_estimate(config, Path(scratch), run(Path(scratch), config))
        yield from by_rule(Path(scratch))


def tenfold(data):
    """The standard workload with ten times the cells, all pairs."""
    return _scaled(200_000)


def million(data):
    """A million cells of depth 2,000 in a 10x .h5, with 4,200 clones: 50 million pairs."""
    return _scaled(1_000_000, "--h5", n_clones=4200, depth=2000)


if __name__ == "__main__":
    screens = [screen_peers, listed_pairs, api_cores, kernel_compilation]
    runs = [waits, empty_cache, estimates, two_cores]
    short = [*screens, clone_peers, composition_peers, *runs]
    main(__doc__, [*short, longitudinal, large_screen, tenfold, million])
