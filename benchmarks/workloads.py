"""The standard workload, and a way to time a command."""

import re
import subprocess
import sys

import pandas as pd
import yaml

STANDARD = {
    "cells": 20_000, "genes": 12_000, "n_clones": 500, "clone_size": [3, 40], "lfc": [0], "genes_per_lfc": 1,
    "null_genes": 19, "min_mu": 1.2,
}  # fmt: skip


# A process inherits its parent's peak memory, so a small one stands between the benchmark and the command.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", "cytoshift", *sys.argv[1:]], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def command(*arguments, cwd=None, python=sys.executable):
    """Wall seconds, CPU seconds and the largest process's peak megabytes of one cytoshift command."""
    said = subprocess.check_output([python, "-c", _MEASURE, *map(str, arguments)], cwd=cwd)
    return dict(zip(("wall", "cpu", "peak_mb"), map(float, said.split()), strict=True))


def simulate(folder, *flags, **keys):
    """Writes the standard workload with some parameters changed. Returns the command's cost and its section."""
    options = [
        f"--{key.replace('_', '-')}={','.join(map(str, value)) if isinstance(value, list) else value}"
        for key, value in (STANDARD | keys).items()
    ]
    cost = command("simulate", "clones", folder, *options, *flags)
    return cost, yaml.safe_load((folder / "config.yaml").read_text())["clones"]


def run(folder, config, *options, python=sys.executable):
    folder.mkdir(exist_ok=True)
    (folder / "run.yaml").write_text(yaml.safe_dump(config))
    return command("run", "run.yaml", *options, cwd=folder, python=python)


def jobs(folder):
    """A row for each job: its rule, when it started and ended, and the megabytes that it used and asked for."""
    said = "".join(log.read_text() for log in sorted(folder.glob(".snakemake/log/*.log")))
    requests = dict(re.findall(r"benchmark: .*/(.*)\.tsv\n(?:.+\n)*?.*resources: .*\bmem_mb=(\d+)", said))
    rows = {}
    for path in sorted((folder / "results" / "logs" / "benchmarks").glob("*.tsv")):
        seconds, peak = pd.read_csv(path, sep="\t").iloc[0][["s", "max_rss"]]
        end = path.stat().st_mtime
        rows[path.stem] = path.stem.split(".")[0], seconds, end - seconds, end, peak, int(requests[path.stem])
    return pd.DataFrame.from_dict(rows, "index", columns=["rule", "s", "start", "end", "max_rss", "request_mb"])


def by_rule(folder):
    for rule, own in jobs(folder).groupby("rule"):
        yield {
            "job": f"{rule} x {len(own)}",
            "wall": own["end"].max() - own["start"].min(),
            "peak_mb": own["max_rss"].max(),
            "share of request": (own["max_rss"] / own["request_mb"]).max(),
        }
