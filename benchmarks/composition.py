"""Error rates, power and convergence of the composition model."""

import warnings

import numpy as np
import pandas as pd
from common import composition_data, main
from scipy import optimize, special, stats

import cytoshift

FORMULAS = {
    "pbmc_aging": "~ age_group + sex",
    "haber_gut": "~ condition",
    "heart": "~ Condition + Sex",
    "kang_paired": "~ stim + (1 | ind)",
    "kuppe_infarct": "~ Patient_group + Age",
    "huang_2x2": "~ Age * Sex",
    "sccomp_example": "~ type",
    "fetal_atac": "~ Tissue",
    "adams_lung": "~ Disease_Identity",
    "gong_longitudinal": "~ age_group + subject.cmv + subject.biologicalSex + (1 | subject.subjectGuid)",
}
SPLITS = 50


def short_fit(counts, samples, formula, seed, **keys):
    """Two short chains, for speed. Calls come from p_adjusted, so failed checks cannot hide a false one."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        fit = cytoshift.compare_composition(
            counts, samples, formula=formula, seed=seed, chains=2, draws=400, max_attempts=1, **keys
        )
    return fit.effects.assign(called=fit.effects["p_adjusted"] < 0.05).set_index("cell_type")


def moderated_t(counts, second):
    """Calls of limma's moderated t on logit proportions, which is propeller's method."""
    logits = special.logit((counts + 0.5).div((counts + 0.5).sum(axis=1), axis=0))
    sides, df = (logits[~second], logits[second]), len(counts) - 2
    variance = sum(side.var(ddof=0) * len(side) for side in sides) / df
    centred = np.log(variance) - special.digamma(df / 2) + np.log(df / 2)
    excess = centred.var() - special.polygamma(1, df / 2)
    prior_df = 2 * optimize.brentq(lambda x: special.polygamma(1, x) - excess, 1e-4, 1e8) if excess > 1e-7 else 1e7
    prior = np.exp(centred.mean() + special.digamma(prior_df / 2) - np.log(prior_df / 2))
    pooled = (prior_df * prior + df * variance) / (prior_df + df)
    t = (sides[1].mean() - sides[0].mean()) / np.sqrt(pooled * sum(1 / len(side) for side in sides))
    return pd.Series(stats.false_discovery_control(2 * stats.t.sf(abs(t), df + prior_df)) < 0.05, counts.columns)


def score(called, truth):
    real = truth.reindex(called.index) != 0
    false = (called & ~real).sum()
    return {"false": false, "calls": called.sum(), "fdr": false / max(called.sum(), 1), "power": called[real].mean()}


def rates(rows, keys):
    """`fdr` is the mean over studies of false calls over calls, which is what BH controls."""
    table = pd.DataFrame(rows).groupby(keys, sort=False)
    means = table.mean(numeric_only=True).drop(columns=["false", "calls"])
    means.insert(1, "fdr_error", table["fdr"].sem())
    return means.join(table[["false", "calls"]].sum()).reset_index().to_dict("records")


def planted_split(counts, sizes, rng, planted=2):
    """Real samples in two random groups, with some types thinned fourfold in one of them."""
    counts = counts.iloc[rng.permutation(len(counts))[: sum(sizes)]]
    counts = counts.loc[:, counts.sum() > 0].copy()
    second, thinned = np.arange(len(counts)) >= sizes[0], bool(rng.integers(2))
    truth = pd.Series(0.0, counts.columns)
    for name in rng.choice(counts.columns[counts.mean() >= 10], planted, replace=False):
        counts.loc[second == thinned, name] = rng.binomial(counts.loc[second == thinned, name], 0.25)
        truth[name] = -2 if thinned else 2
    return counts, pd.DataFrame({"group": np.where(second, "b", "a")}, counts.index), truth


def independent_samples(data, name):
    counts, samples = composition_data(data, name)
    return counts[~samples["subject.subjectGuid"].duplicated()] if name == "gong_longitudinal" else counts


def shuffles(data):
    """pbmc_aging with the age labels shuffled, 100 times."""
    counts, samples = composition_data(data, "pbmc_aging")
    rng, calls = np.random.default_rng(1), []
    for seed in range(100):
        shuffled = samples.assign(age_group=rng.permutation(samples["age_group"]))
        effects = short_fit(counts, shuffled, FORMULAS["pbmc_aging"], seed, baseline={"age_group": "Younger"})
        calls.append(effects["called"].groupby(effects["term"].to_numpy()).sum())
    calls = pd.DataFrame(calls)
    yield {"any age call": (calls["age_group"] > 0).mean(), "any call at all": (calls.sum(axis=1) > 0).mean()}


def splits(data):
    """Random splits of real samples, with two types changed fourfold."""
    rng, rows = np.random.default_rng(2), []
    for name in ("pbmc_aging", "kuppe_infarct", "adams_lung", "gong_longitudinal"):
        everyone = independent_samples(data, name)
        for sizes in ((3, 3), (10, 10), (5, 20)):
            for seed in range(SPLITS):
                counts, samples, truth = planted_split(everyone, sizes, rng)
                effects = short_fit(counts, samples, "~ group", seed)
                real = effects.loc[truth.index[truth != 0]]
                covered = truth[real.index].between(real["lower"], real["upper"]).mean()
                rival = score(moderated_t(counts, (samples["group"] == "b").to_numpy()), truth)
                row = score(effects["called"], truth) | {
                    "coverage": covered,
                    "t_fdr": rival["fdr"],
                    "t_power": rival["power"],
                }
                rows += [{"data": own, "sizes": "{} v {}".format(*sizes)} | row for own in (name, "pooled")]
    return sorted(rates(rows, ["data", "sizes"]), key=lambda row: row["data"] == "pooled")


def hard_cases(data):
    """Simulated studies of 8 types in which nothing changed, 100 of each."""
    rows = []
    cases = {
        "one type 30-fold in one sample, 5 v 5": {"samples": 5},
        "threefold SD in the small group, 20 v 5": {"samples": [20, 5], "sd_ratio": 3},
        "threefold SD in the large group, 5 v 20": {"samples": [5, 20], "sd_ratio": 3},
    }
    for name, keys in cases.items():
        for seed in range(100):
            counts, samples = cytoshift.simulate_composition(seed=seed, sd=0.25, **keys)
            if "sd_ratio" not in keys:
                counts.iloc[0, seed % 8] *= 30
            called = short_fit(counts, samples, "~ condition", seed)["called"]
            rows.append({"case": name} | score(called, pd.Series(0, counts.columns)))
    return rates(rows, ["case"])


def paired(data):
    """6 donors in both groups, donor SD 0.8 and sample SD 0.2, two of 8 types changed twofold; 100 studies."""
    rows, lfc = [], {"C": 1, "F": -1}
    for seed in range(100):
        counts, samples = cytoshift.simulate_composition(seed=seed, paired=True, donor_sd=0.8, sd=0.2, lfc=lfc)
        for formula in ("~ condition", "~ condition + (1 | donor)"):
            called = short_fit(counts, samples, formula, seed)["called"]
            rows.append({"formula": formula} | score(called, pd.Series(lfc).reindex(counts.columns, fill_value=0)))
    return rates(rows, ["formula"])


def seeds(data):
    """Five seeds with default settings: convergence, calls that change, and the range of their adjusted p-values."""
    for name in list(FORMULAS)[:-1]:
        fits = [
            cytoshift.compare_composition(*composition_data(data, name), formula=FORMULAS[name], seed=seed)
            for seed in range(5)
        ]
        called, adjusted = (np.array([fit.effects[column] for fit in fits]) for column in ("significant", "p_adjusted"))
        unsteady = adjusted[:, called.any(0) != called.all(0)]
        extremes = {"lowest": unsteady.min(), "highest": unsteady.max()} if unsteady.size else {}
        yield {"data": name, "effects": called.shape[1], "changed": unsteady.shape[1], **extremes} | {
            "converged": sum(fit.converged for fit in fits),
            "attempts": max(fit.facts["attempt"] for fit in fits),
            "rhat": max(fit.diagnostics["rhat"].max() for fit in fits),
        }


def predicted_power(data):
    """The power analysis against the sampler: on its own simulated studies, and on thinned real samples."""
    everyone = independent_samples(data, "huang_2x2")
    pilot = cytoshift.compare_composition(everyone, formula="~ 1")
    rng = np.random.default_rng(3)
    for like, cell_type, lfc, size in (
        (None, "D", 1, 4),
        (None, "D", 1, 8),
        (pilot, "NK cells", -1, 5),
        (pilot, "B cells", -1, 10),
        (pilot, "Dendritic cells", -2, 3),
    ):
        cells = 3000 if like is None else int(everyone.sum(axis=1).median())
        predicted = cytoshift.composition_power(
            like, samples=size, cells=cells, lfc=lfc, cell_types=cell_type, replicates=1000
        )
        found = []
        for seed in range(120):
            if like is None:
                counts, samples = cytoshift.simulate_composition(
                    seed=seed, samples=size, cells=cells, lfc={cell_type: lfc}
                )
            else:
                counts = everyone.iloc[rng.permutation(len(everyone))[: 2 * size]].copy()
                counts.loc[counts.index[size:], cell_type] = rng.binomial(counts[cell_type][size:], 2.0**lfc)
                samples = pd.DataFrame({"condition": ["a"] * size + ["b"] * size}, counts.index)
            found.append(short_fit(counts, samples, "~ condition", seed)["called"][cell_type])
        yield {
            "data": "simulated" if like is None else "huang_2x2",
            "type": cell_type,
            "lfc": lfc,
            "samples": size,
            "predicted": predicted.tables["composition"]["power"].item(),
            "sampler": np.mean(found),
        }


if __name__ == "__main__":
    main(__doc__, [shuffles, splits, hard_cases, paired, seeds, predicted_power])
