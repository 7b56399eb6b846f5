"""Error rates, power and speed of the test of clone sizes."""

import resource
import warnings

import numpy as np
import pandas as pd
from common import main, timed

from cytoshift.fates.api import analyse_clone_sizes, compare_clone_sizes
from cytoshift.simulate.fates import simulate_clone_sizes

PAIRED = "~ condition + (1 | donor)"
DESIGNS = {
    "3 v 3, SD 0.2": {"size_sd": 0, "sd": 0.2},
    "3 v 3, SD 0.4": {"size_sd": 0, "sd": 0.4},
    "3 v 3, SD 0.6": {"size_sd": 0, "sd": 0.6},
    "3 v 3, SD 1": {"size_sd": 0, "sd": 1},
    "3 v 3, no change": {"changing": 0},
    "3 v 3, 30% grow": {"changing": 0.3, "lfc": 3},
    "3 v 3, 2 cells a clone": {"cells_per_clone": 2, "size_sd": 1.5, "n_clones": 2000},
    "3 v 3, 20 clones": {"n_clones": 20, "cells_per_clone": 100},
    "2 v 2": {"replicates": 2},
    "10 v 10, twofold": {"replicates": 10, "lfc": [-1, 1], "cells_per_clone": 10},
    "3 pairs": {"donor_sd": 1.5, "cells_per_clone": 10, "formula": PAIRED},
    "1 v 1, counting noise alone": {"replicates": 1, "sd": 0, "cells_per_clone": 10},
    "1 v 1, SD 0.4": {"replicates": 1},
}


def _against_truth(table, truth):
    table = table.merge(truth, on="clone", suffixes=("", "_true"))
    true = table["log2_fold_change_true"]
    null, tested = table["pvalue"][true == 0].dropna(), table["pvalue"].notna()
    return {
        "FDR": table["significant"][true == 0].sum() / max(table["significant"].sum(), 1),
        "power": table["significant"][true != 0].mean(),
        "null p < 0.05": (null < 0.05).mean(),
        "null p < 0.001": (null < 0.001).mean(),
        "coverage": true.between(table["lower"], table["upper"])[tested].mean(),
    }


def _scored(cells, truth, formula="~ condition"):
    analysis = analyse_clone_sizes(cells, formula=formula, baseline={"condition": "before"})
    return _against_truth(analysis.effects, truth) | {"alarms": (analysis.null_checks["verdict"] == "inflated").any()}


def simulated(data):
    """Unless stated: 500 clones of about 25 cells a sample, an SD of 0.4, and a tenth of them changed eightfold."""
    for name, design in DESIGNS.items():
        keys, rows = {"n_clones": 500} | design, []
        formula = keys.pop("formula", "~ condition")
        for seed in range(2000, 2100 if keys["n_clones"] < 100 else 2020):
            study = simulate_clone_sizes(seed, **keys)
            rows.append(_scored(study.cells, study.truth, formula))
        yield {"design": name, **pd.DataFrame(rows).mean()}


def uneven(data):
    """3 v 3, where clones differ in how much they vary. Half of the SDs lie between 0.25 and 0.6."""
    rng = np.random.default_rng(1)
    noises = {
        "log-normal": lambda sd: np.exp(rng.normal(-(sd**2) / 2, sd, (500, 6))),
        "gamma": lambda sd: rng.gamma(sd**-2, sd**2, (500, 6)),
        "gamma, and half of the clones in one sample only": lambda sd: (
            rng.gamma(sd**-2, sd**2, (500, 6))
            * np.where(np.arange(500)[:, None] < 250, 1, np.eye(6)[rng.integers(6, size=500)])
        ),
    }
    for name, noise in noises.items():
        rows = []
        for _ in range(20):
            lfc = np.r_[rng.choice([-3, 3], 50), np.zeros(450)]
            sd = np.minimum(rng.lognormal(np.log(0.4), 0.6, (500, 1)), 1.5)
            counts = rng.poisson(25 * 2 ** np.outer(lfc, [0, 0, 0, 1, 1, 1]) * noise(sd))
            clone, sample = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 6)
            condition = np.where(sample < 3, "before", "after")
            cells = pd.DataFrame({"clone": clone.astype(str), "sample": sample.astype(str), "condition": condition})
            truth = pd.DataFrame({"clone": np.arange(500).astype(str), "log2_fold_change": lfc})
            rows.append(_scored(cells, truth))
        yield {"noise": name, **pd.DataFrame(rows).mean()}


def shallow(data):
    """Nothing changes, and the samples of one condition have a thirtieth of the cells."""
    rng = np.random.default_rng(2)
    for replicates, sd in ((1, 0), (3, 0.4)):
        rows = []
        for seed in range(20):
            cells, truth = simulate_clone_sizes(seed, n_clones=500, replicates=replicates, sd=sd, changing=0)
            rows.append(_scored(cells[(cells["condition"] == "before") | (rng.random(len(cells)) < 1 / 30)], truth))
        yield {"replicates": replicates, **pd.DataFrame(rows).mean().drop("power")}


def celltag(data):
    """The six largest clones of day 28 in `celltag_timecourse`, which has one sample a day."""
    folder = data / "barcodes/celltag_timecourse"
    tags, meta = (pd.read_csv(folder / f"{name}_data.txt.gz", sep=" ") for name in ("celltag", "meta"))
    day = meta["Reprogramming.Day"]
    cells = pd.DataFrame(
        {"clone": tags["CellTagD0"].astype("Int64").astype("string"), "sample": day.astype(str), "day": day}
    )
    largest = cells["clone"][day == 28].value_counts().index[:6]
    questions = {
        "day 28 against 12": {"categorical": ["day"], "contrasts": [{"term": "day", "level": 28, "baseline": 12}]},
        "trend over all days": {},
    }
    for name, keys in questions.items():
        table = compare_clone_sizes(cells, formula="~ day", **keys).set_index("clone")
        grown = table["significant"] & (table["log2_fold_change"] > 0)
        yield {
            "question": name,
            "of the six, grown": grown[largest].sum(),
            "grown": grown.sum(),
            "shrunk": (table["significant"] & ~grown).sum(),
            "tested": table["pvalue"].notna().sum(),
        }


def scale(data):
    """A million cells in 50,000 clones. Run it alone, for the memory's sake."""
    rng = np.random.default_rng(3)
    clone = pd.Series(rng.choice(50_000, 10**6, p=rng.dirichlet(np.full(50_000, 1.0)))).astype(str)
    for days, donors, formula in ((2, 3, "~ day"), (8, 6, "~ day + (1 | donor)")):
        day, donor = (pd.Series(rng.integers(count, size=10**6)).astype(str) for count in (days, donors))
        cells = pd.DataFrame({"clone": clone, "sample": day + "_" + donor, "day": "d" + day, "donor": donor})
        seconds, _ = timed(analyse_clone_sizes, cells, formula=formula)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        yield {"days": days, "donors": donors, "CPU seconds": seconds, "peak GB": peak}


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    main(__doc__, [simulated, uneven, shallow, celltag, scale])
