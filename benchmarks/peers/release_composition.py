"""P-values of cytoshift 0.1.0, from the fast test of its power analysis. Run by that release's own Python.

It reads and writes what composition_tests.R does.
"""

import sys

import numpy as np
import pandas as pd
from cytoshift.composition.centre import relative_to_bulk
from cytoshift.composition.effects import reference_degrees, tail_pvalues
from cytoshift.composition.pilot import fit_pilot

from cytoshift.composition.design import Covariate, Design

_NOISE = np.random.default_rng(0).normal(size=(200, 100))
_NOISE = np.linalg.qr(_NOISE - _NOISE.mean(0))[0] * np.sqrt(len(_NOISE))


def pvalues(rows):
    samples = rows.iloc[: rows["sample"].max() + 1]
    counts = rows["count"].to_numpy(float).reshape(-1, len(samples)).T
    group = Covariate("group", ("a", "b"), (samples["group"] == "b").to_numpy(int))
    level, names = pd.factorize(samples["donor"])
    random = (Covariate("donor", tuple(names), level),) if len(names) < len(samples) else ()
    design = Design(len(samples), {"group": group}, (("group",),), random, True)
    row = design.rows({"group": group.at(1) - group.at(0)})[0]
    degrees = reference_degrees(design, row)
    fit = fit_pilot(counts, design.matrix, design.prior_sd, [own.values for own in random], True)
    sd = np.sqrt(fit.beta_covariance @ row @ row / (1 - 2 / degrees))
    return tail_pvalues(relative_to_bulk(row @ fit.beta + _NOISE[:, : len(sd)] * sd), degrees)


if __name__ == "__main__":
    splits = pd.read_csv(sys.argv[1], sep="\t").groupby("split")
    tables = [pd.DataFrame({"split": split, "0.1.0": pvalues(rows)}) for split, rows in splits]
    pd.concat(tables).to_csv(sys.argv[2], sep="\t", index=False)
