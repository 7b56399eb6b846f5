"""Times cytoshift beside its peers, and from files to report. Run it on a quiet machine.

The peers are installed apart, with pip and micromamba, in the folder that BENCHMARK_PEERS names (or a temporary one).
They need Python 3.12, which micromamba provides. Large files go to the folder for temporary files.
"""

import tempfile
from pathlib import Path

import pandas as pd
from against_peers import (
    api_cores,
    clone_peers,
    composition_peers,
    kernel_compilation,
    large_screen,
    listed_pairs,
    screen_peers,
)
from common import main
from composition_studies import FORMULAS
from features import clone_features, composition_features
from workloads import by_rule, command, jobs, run, simulate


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
        command("example", folder)
        yield {"run": "--help"} | command("--help")
        yield {"run": "check the example"} | command("check", folder / "config.yaml")
        yield {"run": "the example"} | command("run", folder / "config.yaml", cwd=folder)
        yield {"run": "  its report", "wall": jobs(folder)["s"]["report"]}
        yield {"run": "pbmc_aging"} | run(folder / "pbmc", study(data, "pbmc_aging"))
        clones = simulate(folder / "standard")[1] | {"pairs": "all"}
        yield {"run": "standard, all pairs"} | run(folder / "all", {"clones": clones})
        yield {"run": "  its report's size", "peak_mb": (folder / "all/results/report.html").stat().st_size / 1e6}
        for kind in ("clones", "composition"):
            yield {"run": f"default power, {kind}"} | run(folder / kind, {"power": {kind: {}}})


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
        cost = run(Path(scratch), study(data, "gong_longitudinal"))
        checks = pd.read_csv(Path(scratch) / "results/composition/diagnostics.tsv", sep="\t")
        yield {"job": "whole run"} | cost | {"rhat": checks["rhat"].max(), "ess_bulk": checks["ess_bulk"].min()}
        yield from by_rule(Path(scratch))


def _scaled(cells, *flags, **keys):
    with tempfile.TemporaryDirectory() as scratch:
        cost, clones = simulate(Path(scratch), *flags, cells=cells, **keys)
        yield {"job": "simulate"} | cost
        yield {"job": "whole run"} | run(Path(scratch), {"clones": clones | {"pairs": "all"}})
        yield from by_rule(Path(scratch))


def tenfold(data):
    """The standard workload with ten times the cells, all pairs."""
    return _scaled(200_000)


def million(data):
    """A million cells of depth 2,000 in a 10x .h5, with 4,200 clones: 50 million pairs."""
    return _scaled(1_000_000, "--h5", n_clones=4200, depth=2000)


if __name__ == "__main__":
    screens = [screen_peers, listed_pairs, api_cores, kernel_compilation]
    short = [*screens, clone_peers, composition_peers, waits, two_cores, clone_features, composition_features]
    main(__doc__, [*short, longitudinal, large_screen, tenfold, million])
