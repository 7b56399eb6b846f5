"""Tries an input at each limit, and one just past it, in a process whose memory is capped.

Each function writes an input of size n into the working directory, and returns a function that reads it.
"""

import argparse
import contextlib
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
from isal import igzip

from cytoshift import UserError
from cytoshift.clones.design.inputs import count_pairs, read_clone_files
from cytoshift.composition.design.study import build_study
from cytoshift.config.clones import Clones
from cytoshift.config.composition import Analysis
from cytoshift.config.expansion import ExpansionCall
from cytoshift.config.fates import FatesCall
from cytoshift.config.file import read_config
from cytoshift.fates.bias.inputs import read_fate_inputs
from cytoshift.fates.expansion.inputs import read_clone_sizes
from cytoshift.io.composition.samples import read_samples
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.io.tables.read_table import read_table
from cytoshift.io.tables.table import Table
from cytoshift.limits import LIMITS

SCRIPT = Path(__file__).resolve()
# Address space, as ulimit -v counts it. The libraries alone reserve more than a gigabyte.
CAP_GB = 3
LARGER_CAPS_GB = {"cells": 8, "listed pairs": 4, "megabytes of table": 12, "lines of table": 4}


def write_lines(path, *parts):
    with Path(path).open("w") as sink:
        for lines in parts:
            sink.writelines(f"{line}\n" for line in lines)


def composition(samples, types, formula="~ 1", **covariates):
    counts = pd.DataFrame(np.random.default_rng(0).integers(50, 5000, (samples, types))).add_prefix("type")
    counts.assign(**covariates).rename(lambda n: f"s{n}").to_csv("counts.csv", index_label="sample")
    analysis = Analysis(counts="counts.csv", formula=formula)
    return lambda: build_study(read_samples(analysis, analysis.columns), analysis, {})


def two_random_effects(n):
    levels = min(250, round((n / 8) ** (1 / 3)))
    sample = np.arange(4 * levels)
    groupings = {"donor": sample // 2, "batch": sample % levels}
    return composition(len(sample), -(-n // (len(sample) * levels**2)), "~ (1 | donor) + (1 | batch)", **groupings)


def clones(cells, genes, clones=2, /, **keys):
    Path("m").mkdir()
    write_lines("m/barcodes.tsv", (f"c{n}" for n in range(cells)))
    write_lines("m/features.tsv", (f"g{n}" for n in range(genes)))
    write_lines("m/matrix.mtx", ["%%MatrixMarket matrix coordinate integer general", f"{genes} {cells} 1", "1 1 1"])
    write_lines("clones.csv", ["cell,clone"], (f"c{n % cells},k{n}" for n in range(clones)))
    section = Clones(**{"matrix": "m", "assignments": "clones.csv", "pairs": "all"} | keys)
    return lambda: count_pairs(read_clone_files(open_matrix(section), section))


def covariate_combinations(n):
    write_lines("cells.csv", ["cell,x"], (f"c{own},x{own}" for own in range(n)))
    return clones(n, 2, cells="cells.csv", covariates="x")


def listed_pairs(n):
    write_lines("pairs.csv", ["clone,gene"], (f"k{own % 2},g{own % 5}" for own in range(n)))
    return clones(3, 5, pairs="pairs.csv")


def cells_in_clones(clones, groups, **columns):
    """A cell for each clone and for each group, which is both a sample and a cell type."""
    number = pd.Series(np.arange(max(clones, groups) * 2))
    group = "x" + (number % groups).astype(str)
    cells = pd.DataFrame({"clone": "k" + (number % clones).astype(str), "sample": group, "cell_type": group})
    return Table.from_frame(cells.assign(**{name: own(number % groups) for name, own in columns.items()}), "cells")


def fates(clones, types):
    cells = cells_in_clones(clones, types, sample=lambda _: "s")
    return lambda: read_fate_inputs(cells, None, None, FatesCall())


def expansion(clones, samples, levels=2):
    cells = cells_in_clones(clones, samples, day=lambda sample: "d" + (sample % levels).astype(str))
    return lambda: read_clone_sizes(cells, None, None, ExpansionCall(formula="~ day", min_cells=1), {})


def in_blocks(n, most):
    """Two numbers whose product is n, or just more. The second is at most `most`."""
    second = min(most, math.isqrt(n))
    return -(-n // second), second


def numbered_rows(rows, filler):
    """Gzipped, so that its size is not known beforehand."""
    with igzip.open("table.csv.gz", "wb", 1) as sink:
        sink.write(b"a,b\n")
        for first in range(1, rows, 1000):
            sink.write((b"1," + filler + b"\n") * min(1000, rows - first))
    return lambda: read_table(Path("table.csv.gz"), ["a", "b"])


def columns_of_table(n):
    write_lines("table.csv", [",".join(f"x{own}" for own in range(n)), ",".join("1" * n)])
    return lambda: read_table(Path("table.csv"), [])


def workbook(rows, columns, megabytes=0):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append([f"x{own}" for own in range(columns)])
    for _ in range(rows - 1):
        sheet.append([1])
    book.save("table.xlsx")
    with zipfile.ZipFile("table.xlsx", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("picture", bytes(megabytes * 10**6))
    return lambda: read_table(Path("table.xlsx"), ["x0"])


def config(text):
    Path("config.yaml").write_text(text)
    return lambda: read_config(Path("config.yaml"))


INPUTS = {
    "samples": lambda n: composition(n, 5),
    "cell types": lambda n: composition(6, n),
    "sample and cell type combinations": lambda n: composition(*in_blocks(n, 1000)),
    "model coefficients": lambda n: composition(2 * n, 3, "~ x", x=[f"x{own}" for own in range(n)] * 2),
    "counts times random levels squared": two_random_effects,
    "cells": lambda n: clones(n, 2),
    "genes": lambda n: clones(3, n),
    "clones": lambda n: clones(1000, 2, n),
    "covariate combinations": covariate_combinations,
    "clone and cell type combinations": lambda n: fates(*in_blocks(n, 100)),
    "clone and sample combinations": lambda n: expansion(*in_blocks(n, 200)),
    "clone and contrast combinations": lambda n: expansion(in_blocks(n, 40)[0], 42, in_blocks(n, 40)[1] + 1),
    "samples of clones": lambda n: expansion(100, n),
    "coefficients of clone sizes": lambda n: expansion(100, 2 * n, n),
    "listed pairs": listed_pairs,
    "pairs": lambda n: clones(1000, *in_blocks(n, 500)),
    "megabytes of table": lambda n: numbered_rows(n * 10_000 + 100, b"x" * 97),
    "lines of table": lambda n: numbered_rows(n, b"2"),
    "columns of table": columns_of_table,
    "megabytes in a line": lambda n: numbered_rows(2, b"x" * n * 10**6),
    "megabytes of unpacked workbook": lambda n: workbook(2, 2, n),
    "cells of workbook": lambda n: workbook(-(-n // 500), 500),
    "values in a config": lambda n: config(f"a: [{'1, ' * (n - 3)}]"),
    "levels of nesting in a config": lambda n: config("a: " + "[" * (n - 1) + "]" * (n - 1)),
}


def attempt(what):
    """Runs in a process of its own, in a folder that holds nothing yet."""
    name, size = json.loads(what)
    read = INPUTS[name](size)
    cap = LARGER_CAPS_GB.get(name, CAP_GB)
    resource.setrlimit(resource.RLIMIT_AS, (cap * 10**9, cap * 10**9))
    start, outcome = time.process_time(), "read"
    try:
        read()
    except UserError as error:
        outcome = "refused" if f"{name} is past the limit" in str(error) else f"FAILED: {error}"
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{name:34} {size:>11,} {outcome:8} {seconds:5.1f} CPU s {peak:6,.0f} MB, under a cap of {cap} GB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("limits", nargs="*", help=f"any of: {', '.join(INPUTS)}")
    parser.add_argument("--attempt", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.attempt:
        attempt(arguments.attempt)
        return
    for name in arguments.limits or INPUTS:
        for size in (LIMITS[name], LIMITS[name] + 1):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                subprocess.run([sys.executable, SCRIPT, "--attempt", json.dumps([name, size])], check=False)


if __name__ == "__main__":
    main()
