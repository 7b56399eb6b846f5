"""Error rates, power and speed of the tests of fates."""

import resource
import warnings

import numpy as np
import pandas as pd
from common import main, timed
from scipy import stats

from cytoshift.fates.api import analyse_fates, compare_fates
from cytoshift.multiple_testing import adjust
from cytoshift.simulate.fates import simulate_fates

KEYS = {"covariates": ["sample"]}


def heart(data):
    cells = pd.read_csv(data / "composition/heart/cellinfo.csv.gz")
    return pd.DataFrame({"sample": cells["Sample"], "cell_type": cells["Celltype"]})


def larry(data):
    cells, clones = (pd.read_csv(data / f"clones/larry/{name}.tsv", sep="\t") for name in ("cells", "clones"))
    joined = cells.merge(clones).rename(columns={"time_info": "sample", "state_info": "cell_type"})
    return joined[["sample", "cell_type", "clone"]]


def with_clones(cells, rng, count, sizes, confined=True, biased=0, odds=16):
    """Draws clones from real cells. The first `biased` of them favour a type. Returns the cells and those pairs."""
    sample, kind = (pd.factorize(cells[name])[0] for name in ("sample", "cell_type"))
    homes = [np.flatnonzero(sample == own) for own in range(sample.max() + 1)] if confined else [np.arange(len(cells))]
    clone, planted = np.full(len(cells), None, object), set()
    taken = np.zeros(len(cells), bool)
    for number, size in enumerate(np.exp(rng.uniform(*np.log(sizes), count)).round().astype(int)):
        free = homes[number % len(homes)]
        free = free[~taken[free]]
        weight = np.ones(len(free))
        if number < biased:
            favoured = rng.choice(np.unique(kind[free]))
            weight[kind[free] == favoured] = odds
            planted.add((f"c{number}", cells["cell_type"].iloc[np.argmax(kind == favoured)]))
        chosen = rng.choice(free, min(size, len(free) // 2), replace=False, p=weight / weight.sum())
        clone[chosen], taken[chosen] = f"c{number}", True
    return cells.assign(clone=clone), planted


def _rates(tables):
    pvalues = pd.concat([table["pvalue"] for table in tables]).dropna()
    calls = [table["significant"].sum() for table in tables]
    return {
        "runs": len(tables),
        "false calls a run": np.mean(calls),
        "runs with any": np.mean(np.array(calls) > 0),
        "p < 0.05": (pvalues < 0.05).mean(),
        "p < 0.001": (pvalues < 0.001).mean(),
    }


def null(data):
    """Clones that are random cells of real samples. Every call is false."""
    rng, cells, lineage = np.random.default_rng(1), heart(data), larry(data)
    designs = {
        "heart, 900 clones of 3 to 40, each in one sample": lambda: with_clones(cells, rng, 900, (3, 40))[0],
        "heart, the same without the other cells": lambda: with_clones(cells, rng, 900, (3, 40))[0].dropna(),
        "heart, 30 guides of 300 to 3,000": lambda: with_clones(cells, rng, 30, (300, 3000), confined=False)[0],
        "larry, clones permuted within days": lambda: lineage.assign(
            clone=lineage.groupby("sample")["clone"].transform(rng.permutation)
        ),
    }
    for name, draw in designs.items():
        runs = [analyse_fates(draw(), **KEYS) for _ in range(40)]
        for table in ("effects", "clones", "coupling"):
            yield {"design": name, "table": table, **_rates([getattr(run, table) for run in runs])}


def _fisher(cells):
    """Each clone against the rest of its own sample, adjusted by Benjamini and Hochberg."""
    totals = pd.crosstab(cells["sample"], cells["cell_type"])
    own = pd.crosstab(cells["clone"], cells["cell_type"]).reindex(columns=totals.columns, fill_value=0)
    pools = totals.loc[cells.groupby("clone")["sample"].first()[own.index]].to_numpy()
    pvalues = []
    for counts, pool in zip(own.to_numpy(), pools, strict=True):
        chance = stats.hypergeom.pmf(np.arange(counts.sum() + 1)[:, None], pool.sum(), pool, counts.sum())
        pvalues.append((chance * (chance <= chance[counts, np.arange(len(pool))] * (1 + 1e-7))).sum(0))
    table = pd.DataFrame(pvalues, own.index, own.columns).stack()
    return set(table.index[adjust(table.to_numpy()) < 0.05])


def power(data):
    """A tenth of the clones in `heart` favour one type, at 16 times the odds. A call for any other clone is false."""
    rng, cells = np.random.default_rng(2), heart(data)
    for count, sizes in ((300, (3, 6)), (300, (6, 40)), (60, (40, 400))):
        rows = []
        for _ in range(10):
            drawn, planted = with_clones(cells, rng, count, sizes, biased=count // 10)
            table = compare_fates(drawn, **KEYS).query("significant")
            ours = set(zip(table["clone"], table["cell_type"], strict=True))
            for method, found in (("cytoshift", ours), ("Fisher", _fisher(drawn))):
                false = [clone for clone, _ in found if int(clone[1:]) >= count // 10]
                found_share = len(found & planted) / len(planted)
                rows.append({"method": method, "power": found_share, "FDR": len(false) / max(len(found), 1)})
        for method, own in pd.DataFrame(rows).groupby("method"):
            yield {"cells": sizes, "method": method, **own[["power", "FDR"]].mean()}


def _against_truth(table, truth, name):
    """A clone that favours one type has fewer of the others, so only calls for unbiased clones are false."""
    null_rows = table[~table[name].isin(truth[name])]
    planted = table.merge(truth.drop_duplicates(name), on=[name, "cell_type"], suffixes=("", "_true"))
    covered = planted["log2_odds_ratio_true"].between(planted["lower"], planted["upper"])
    return {
        "FDR": null_rows["significant"].sum() / max(table["significant"].sum(), 1),
        "power": planted["significant"].mean(),
        "null p < 0.05": (null_rows["pvalue"].dropna() < 0.05).mean(),
        "null p < 0.001": (null_rows["pvalue"].dropna() < 0.001).mean(),
        "coverage": covered.mean(),
    }


def bystanders(data):
    """A fifth of 40 guides of 300 to 3,000 cells favour a type, at 4 times the odds."""
    for controls in (0, 4):
        rows = []
        for seed in range(20):
            study = simulate_fates(
                seed,
                n_clones=40,
                clone_size=[300, 3000],
                samples=1,
                biased=0.2,
                log2_odds_ratio=2,
                control_clones=controls,
            )
            table = compare_fates(study.cells, controls=["control*"] if controls else [], **KEYS)
            rows.append(_against_truth(table, study.truth, "clone"))
        yield {"control guides": controls, **pd.DataFrame(rows).mean()}


def alterations(data):
    """40 alterations, a fifth of which favour a type at 16 times the odds, in clones that inherit their fates."""
    for inheritance, carriers, controls in (
        (0, 5, 0),
        (0.3, 3, 0),
        (0.3, 8, 0),
        (0.3, 8, 60),
        (0.8, 8, 0),
        (0.8, 20, 0),
    ):
        rows = {"clones": [], "guides": []}
        for seed in range(40):
            study = simulate_fates(
                seed,
                n_clones=40 * carriers,
                clones_per_alteration=carriers,
                control_clones=controls,
                inheritance=inheritance,
                biased=0.2,
            )
            for kind, own in rows.items():
                keys = KEYS | {"kind": kind, "controls": ["control*"] if controls else []}
                table = analyse_fates(study.cells, alterations=study.alterations, **keys).alterations
                own.append(_against_truth(table, study.truth, "alteration"))
        for kind, own in rows.items():
            design = {"inheritance": inheritance, "clones each": carriers, "controls": controls}
            yield design | {"replicates": kind.replace("guides", "cells"), **pd.DataFrame(own).mean()}


def large_carriers(data):
    """No alteration changes fates, but the carriers are clones of 60 to 300 cells, and the others of 3 to 10."""
    for inheritance, others in ((0.02, 30), (0.3, 30), (0.02, 200), (0.3, 200)):
        tables = []
        for seed in range(60):
            keys = {"samples": 1, "sample_sd": 0, "biased": 0, "inheritance": inheritance}
            large = simulate_fates(seed, n_clones=12, clones_per_alteration=6, clone_size=[60, 300], **keys)
            small = simulate_fates(seed + 1000, n_clones=others, clone_size=[3, 10], **keys).cells
            cells = pd.concat([large.cells, small.assign(clone="small " + small["clone"])]).drop(columns="cell")
            tables.append(analyse_fates(cells, alterations=large.alterations).alterations)
        yield {"inheritance": inheritance, "other clones": others, **_rates(tables)}


def scale(data):
    """A million cells, 50,000 clones and 50 types, in 20 samples. Run it alone, for the memory's sake."""
    rng = np.random.default_rng(3)
    shares = rng.dirichlet(np.full(50, 2.0))
    clone = rng.choice(50_000, 10**6, p=rng.dirichlet(np.full(50_000, 1.0)))
    labels = {"clone": clone, "cell_type": rng.choice(50, 10**6, p=shares), "sample": rng.integers(20, size=10**6)}
    cells = pd.DataFrame({name: name + pd.Series(codes).astype(str) for name, codes in labels.items()})
    seconds, _ = timed(analyse_fates, cells, **KEYS)
    yield {"CPU seconds": seconds, "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    main(__doc__, [null, power, bystanders, alterations, large_carriers, scale])
