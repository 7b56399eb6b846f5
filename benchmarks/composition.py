"""Error rates, power and convergence of the composition model.

Studies of many splits use the approximate fit, with priors that were learnt without the study being split. `sampler`
says how far the real analysis agrees with it.
"""

import subprocess
import tempfile
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from against_peers import release_python
from common import composition_data, main
from composition_calibration import simulation_based_calibration
from composition_studies import (
    FORMULAS,
    SUBJECT,
    Split,
    donor_splits,
    draw_samples,
    learn_priors,
    paired_splits,
    pools,
    random_splits,
    study_of,
)

import cytoshift
from cytoshift.composition.design.contrasts import build_contrasts
from cytoshift.composition.design.matrix import Covariate, Design
from cytoshift.composition.design.study import Study
from cytoshift.composition.fit.priors import LEARNT
from cytoshift.composition.inference.calls import Caller
from cytoshift.composition.inference.effects import Threshold
from cytoshift.composition.inference.tree import tree_table
from cytoshift.composition.inference.variability import variability_effects_table
from cytoshift.config.composition import ContrastOptions
from cytoshift.multiple_testing import adjust

PEERS = Path(__file__).parent / "peers"
FDR = 0.05


def design_of(samples):
    """`~ group`, with `(1 | donor)` where samples have donors, and its contrasts. Quicker than reading a study."""
    columns = {}
    for name, values in samples.items():
        level, names = pd.factorize(values, sort=True)
        columns[name] = Covariate(name, tuple(names), level)
    random = (columns["donor"],) if "donor" in columns else ()
    design = Design(len(samples), {"group": columns["group"]}, (("group",),), random, True)
    return design, build_contrasts(design, ContrastOptions())


def fast_calls(split, learnt):
    return Caller(*design_of(split.samples), learnt)(split.counts.to_numpy())["group"]


def score(called, real):
    called, real = np.asarray(called), np.asarray(real)
    return {
        "fdr": (called & ~real).sum() / max(called.sum(), 1),
        "power": called[real].mean() if real.any() else np.nan,
    }


def rates(rows, keys):
    """`fdr` is the mean over studies of false calls over calls, which is what BH controls."""
    table = pd.DataFrame(rows).groupby(keys, sort=False)
    means = table.mean(numeric_only=True)
    means.insert(1, "fdr_error", table["fdr"].sem())
    return means.assign(studies=table.size()).reset_index().to_dict("records")


def peer_pvalues(found):
    """A row for each split and type, and a column for each peer."""
    parts = []
    for number, split in enumerate(found):
        samples, types = split.counts.shape
        described = {"sample": np.arange(samples), "donor": split.samples.index, **split.samples}
        columns = {name: np.tile(values, types) for name, values in described.items()}
        parts.append(pd.DataFrame(columns | {"split": number, "count": split.counts.to_numpy().T.ravel()}))
    commands = (["Rscript", PEERS / "composition_tests.R"], [release_python(), PEERS / "release_composition.py"])
    with tempfile.TemporaryDirectory() as folder:
        given, answer = Path(folder, "splits.tsv"), Path(folder, "pvalues.tsv")
        pd.concat(parts).to_csv(given, sep="\t", index=False)
        answers = []
        for command in commands:
            subprocess.run([*command, given, answer], check=True)
            answers.append(pd.read_csv(answer, sep="\t"))
    return answers[0].join(answers[1].drop(columns="split")).set_index("split")


def power_at_equal_fdr(found, adjusted):
    """With the threshold moved to where the measured FDR is 0.05, which only a known truth allows."""
    curve = []
    for threshold in np.geomspace(0.002, 0.2, 21):
        scores = [score(own < threshold, split.truth != 0) for split, own in zip(found, adjusted, strict=True)]
        curve.append(pd.DataFrame(scores).mean())
    curve = pd.DataFrame(curve)
    return np.interp(FDR, curve["fdr"].cummax(), curve["power"])


def beside_peers(data, cases):
    for case, found in cases.items():
        adjusted = {
            "cytoshift": [fast_calls(own, learn_priors(data, without=own.study)).p_adjusted[0] for own in found]
        }
        for name, pvalues in peer_pvalues(found).items():
            adjusted[name] = [adjust(own.to_numpy()) for _, own in pvalues.groupby("split")]
        for name, by_split in adjusted.items():
            scores = [score(own < FDR, split.truth != 0) for split, own in zip(found, by_split, strict=True)]
            (row,) = rates([{"case": case, "method": name} | own for own in scores], ["case", "method"])
            yield row | {"power_at_equal_fdr": power_at_equal_fdr(found, by_split)}


def priors(data):
    """What all sixteen studies teach. These are the numbers in composition/fit/priors.py."""
    for kind, pooling in learn_priors(data)._asdict().items():
        for part, normal in zip(pooling._fields, pooling.normals, strict=False):
            yield {"kind": kind, "part": part, **normal._asdict()}
        yield {"kind": kind, "part": "spread_slope", "mean": pooling.spread_slope}


def splits(data):
    """Random splits of real samples, with two types changed fourfold (twofold between one subject's visits)."""
    rng = np.random.default_rng(31)
    sizes = ((2, 2), (3, 3), (5, 5), (10, 10), (5, 20))
    return beside_peers(data, {"{} v {}".format(*own): list(random_splits(data, own, 2, 80, rng)) for own in sizes})


def many_changes(data):
    """The same, with a third of the types changed, all in one direction."""
    rng = np.random.default_rng(32)
    cases = {f"{size} v {size}": list(random_splits(data, (size, size), "third", 40, rng)) for size in (3, 5, 10)}
    return beside_peers(data, cases)


def losses(data):
    """The same, with two types wholly lost from one group."""
    rng = np.random.default_rng(21)
    cases = {f"{size} v {size}": list(random_splits(data, (size, size), 2, 32, rng, fold=np.inf)) for size in (3, 5)}
    return beside_peers(data, cases)


def paired(data):
    """Real pairs of samples with two types changed twofold, and further donors with one sample in either group."""
    rng = np.random.default_rng(33)
    shapes = ((3, 0), (6, 0), (3, 2), (2, 2))
    cases = {f"{pairs} pairs, {more} more": list(paired_splits(data, pairs, more, 300, rng)) for pairs, more in shapes}
    return beside_peers(data, cases)


def several_groups(data):
    """Splits into three or four groups, with two types changed in one of them."""
    rng, rows = np.random.default_rng(34), []
    for sizes in ((3, 3, 3), (4, 2, 2, 2), (5, 5, 5, 5)):
        for split in random_splits(data, sizes, 2, 48, rng):
            learnt, real = learn_priors(data, without=split.study), (split.truth != 0).to_numpy()
            calls = fast_calls(split, learnt)
            in_table = np.outer(np.arange(len(sizes) - 1) == 0, real)
            two = split.samples["group"].isin(["a", "b"])
            alone = fast_calls(Split(split.study, split.counts[two], split.samples[two], split.truth), learnt)
            by_type = calls.adjusted.any_difference < FDR
            scores = {
                "effects": score(calls.p_adjusted < FDR, in_table),
                "effects, all adjusted together": score(adjust(calls.pvalue.ravel()) < FDR, in_table.ravel()),
                "the two groups alone": score(alone.p_adjusted[0] < FDR, real),
                "terms": score(by_type, real),
            }
            scores["overall"] = {"power": by_type.any()} if real.any() else {"fdr": by_type.any()}
            rows += [{"sizes": str(sizes), "table": name} | own for name, own in scores.items()]
    return rates(pd.DataFrame(rows).astype({"fdr": float, "power": float}), ["sizes", "table"])


def variability(data):
    """Splits in which a common type of one group gets extra noise, to about four times its SD. Half get none."""
    rng, rows = np.random.default_rng(15), []
    sizes = ((3, 3), (5, 5), (10, 10), (5, 20), (20, 20))
    cases = {str(own): random_splits(data, own, 0, 16, rng) for own in sizes}
    for donors, visits in ((5, 9), (10, 4), (20, 9), (48, 12)):
        cases[f"{donors} donors, {visits} visits"] = donor_splits(data, donors, visits, 200, rng)
    for case, found in cases.items():
        for number, split in enumerate(found):
            counts, in_b = split.counts, (split.samples["group"] == "b").to_numpy()
            noisy = pd.Series(False, counts.columns)
            if number % 2:
                name = rng.choice(counts.columns[counts.mean() >= min(50, counts.mean().max())])
                log_share = np.log((counts[name] + 0.5) / counts.sum(axis=1))
                if "donor" in split.samples:
                    log_share -= log_share.groupby(split.samples["donor"]).transform("mean")
                noise = rng.normal(0, min(np.sqrt(15) * log_share.std(), 3), in_b.sum())
                counts.loc[in_b, name] = rng.poisson(counts.loc[in_b, name] * np.exp(noise))
                noisy[name] = True
            design, contrasts = design_of(split.samples)
            learnt = learn_priors(data, without=split.study)
            table = variability_effects_table(Study(counts, design), contrasts, Threshold(FDR), learnt)
            rows.append({"sizes": case} | score(table["significant"], noisy))
    return rates(rows, ["sizes"])


def tree(data):
    """Splits of the two studies that have a tree, with one whole lineage thinned fourfold. A quarter get no change."""
    rng, rows = np.random.default_rng(16), []
    for name in ("adams_lung", "gong_longitudinal"):
        lineages = pd.read_csv(data / "composition" / name / "tree.tsv", sep="\t", index_col="cell_type")
        ancestors = {cell_type: tuple(row) for cell_type, row in lineages.iterrows()}
        pool = [own for own in pools(data) if own.study == name][-1]
        for size in (3, 10):
            for number in range(100):
                counts, samples = draw_samples(pool, (size, size), rng)
                counts, in_b = counts.loc[:, counts.sum() > 0].copy(), samples["group"] == "b"
                cells = counts.mean().groupby(lineages["lineage"]).sum()
                lineage = rng.choice(cells.index[cells >= 50]) if number % 4 else None
                types = counts.columns[lineages["lineage"][counts.columns] == lineage]
                counts.loc[in_b, types] = rng.binomial(counts.loc[in_b, types], 0.25)
                design, contrasts = design_of(samples)
                caller = Caller(design, contrasts, learn_priors(data, without=name))
                table = tree_table(Study(counts, design, ancestors), caller, Threshold(FDR))
                real = (table["node"] == lineage) & (table["parent"] == "all cells")
                rows.append({"data": name, "size": size} | score(table["significant"], real))
    return rates(rows, ["data", "size"])


def slopes(data):
    """Real visits of eight subjects at five times, in which every type has a slope of its own in each subject."""
    counts, samples = composition_data(data, "gong_longitudinal")
    subjects = [own.index for _, own in samples.groupby(SUBJECT) if len(own) >= 5]
    rng, rows = np.random.default_rng(17), []
    described = pd.DataFrame({"time": np.tile(np.linspace(0, 1, 5), 8), "donor": np.repeat(list("abcdefgh"), 5)})
    for number in range(120):
        visits = [rng.permutation(subjects[at])[:5] for at in rng.permutation(len(subjects))[:8]]
        own = counts.loc[np.concatenate(visits), counts.mean().nlargest(20).index].reset_index(drop=True)
        real = np.isin(np.arange(20), rng.choice(20, 2 if number % 4 else 0, replace=False))
        slope = (rng.normal(0, 0.5, (8, 20)) + real).repeat(5, axis=0)
        own[:] = rng.poisson(own * np.exp(slope * described[["time"]].to_numpy()))
        for formula in ("~ time + (1 | donor)", "~ time + (1 + time | donor)"):
            study, options = study_of(own, described, formula)
            contrasts = build_contrasts(study.design, options)
            caller = Caller(study.design, contrasts, learn_priors(data, without="gong_longitudinal"))
            calls = caller(study.counts[own.columns].to_numpy())["time"]
            rows.append({"formula": formula} | score(calls.p_adjusted[0] < FDR, real))
    return rates(rows, ["formula"])


def short_fit(counts, samples, formula, seed, **keys):
    """Two short chains, for speed. Calls come from p_adjusted, so failed checks cannot hide a false one."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        fit = cytoshift.compare_composition(
            counts, samples, formula=formula, seed=seed, chains=2, draws=400, max_attempts=1, **keys
        )
    return fit.effects.assign(called=fit.effects["p_adjusted"] < 0.05).set_index("cell_type")


def sampler(data):
    """The real analysis, with two short chains, beside the approximate fit on the same splits and priors."""
    rng, rows = np.random.default_rng(18), []
    cases = {"3 v 3": islice(random_splits(data, (3, 3), 2, 4, rng), 24)}
    cases["3 pairs"] = islice(paired_splits(data, 3, 0, 8, rng), 8)
    for case, found in cases.items():
        for seed, split in enumerate(found):
            formula = "~ group + (1 | donor)" if "donor" in split.samples else "~ group"
            effects = short_fit(split.counts, split.samples, formula, seed).loc[split.counts.columns]
            fast, real = fast_calls(split, LEARNT).p_adjusted[0] < FDR, split.truth != 0
            moved = effects["proportion_p_adjusted"] < FDR
            row = score(effects["called"], real) | {f"fast_{name}": own for name, own in score(fast, real).items()}
            row |= {"calls": effects["called"].sum(), "fast_calls": fast.sum(), "both": fast[effects["called"]].sum()}
            row["coverage"] = split.truth.between(effects["lower"], effects["upper"])[real].mean()
            row["share_power"] = moved[real].mean()
            rows += [{"case": case} | row, {"case": "all"} | row]
    return rates(rows, ["case"])


def shares(data):
    """The test of plain shares, in the real analysis. Half of the splits are left unchanged.

    In the others, three quarters of a common type's cells become another type in one group, so no third share moves.
    """
    rng, rows = np.random.default_rng(22), []
    for sizes, each in (((3, 3), 12), ((10, 10), 4)):
        for seed, split in enumerate(random_splits(data, sizes, 0, each, rng)):
            counts, in_b = split.counts, (split.samples["group"] == "b").to_numpy()
            changed = rng.choice(counts.columns[counts.mean() >= 10], 2 * (seed % 2), replace=False)
            if len(changed):
                moved = rng.binomial(counts.loc[in_b, changed[0]], 0.75)
                counts.loc[in_b, changed] += np.column_stack([-moved, moved])
            effects = short_fit(counts, split.samples, "~ group", seed)
            for test in ("proportion_p_adjusted", "p_adjusted"):
                rows.append(
                    {"sizes": str(sizes), "test": test} | score(effects[test] < FDR, effects.index.isin(changed))
                )
    return rates(rows, ["sizes", "test"])


def hard_cases(data):
    """Simulated studies of 8 types in which nothing changed, 400 of each."""
    rows = []
    cases = {
        "one type 30-fold in one sample, 5 v 5": {"samples": 5},
        "threefold SD in the small group, 20 v 5": {"samples": [20, 5], "sd_ratio": 3},
        "threefold SD in the large group, 5 v 20": {"samples": [5, 20], "sd_ratio": 3},
    }
    for name, keys in cases.items():
        for seed in range(400):
            counts, samples = cytoshift.simulate_composition(seed=seed, sd=0.25, **keys)
            if "sd_ratio" not in keys:
                counts.iloc[0, seed % 8] *= 30
            calls = fast_calls(Split("", counts, samples["condition"].to_frame("group"), None), LEARNT)
            rows.append({"case": name, "fdr": float((calls.p_adjusted < FDR).any())})
    return rates(rows, ["case"])


def seeds(data):
    """Three seeds with default settings: convergence, calls that change, and the range of their adjusted p-values."""
    for name in list(FORMULAS)[:-1]:
        fits = [
            cytoshift.compare_composition(*composition_data(data, name), formula=FORMULAS[name], seed=seed)
            for seed in range(3)
        ]
        called, adjusted = (np.array([fit.effects[column] for fit in fits]) for column in ("significant", "p_adjusted"))
        unsteady = adjusted[:, called.any(0) != called.all(0)]
        extremes = {"lowest": unsteady.min(), "highest": unsteady.max()} if unsteady.size else {}
        yield {"data": name, "effects": called.shape[1], "changed": unsteady.shape[1], **extremes} | {
            "converged": sum(fit.converged for fit in fits),
            "attempts": max(fit.facts["attempt"] for fit in fits),
            "rhat": max(fit.diagnostics["rhat"].max() for fit in fits),
        }


if __name__ == "__main__":
    of_effects = [priors, splits, many_changes, losses, paired, several_groups, slopes, hard_cases, sampler, shares]
    main(__doc__, [*of_effects, variability, tree, seeds, simulation_based_calibration])
