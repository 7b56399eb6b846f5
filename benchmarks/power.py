"""The power analyses, against the share of changes, planted in real data, that the real analysis finds."""

import anndata
import numpy as np
import pandas as pd
from common import clone_data, composition_data, main
from scipy import sparse

import cytoshift
from cytoshift.composition.design.contrasts import build_contrasts
from cytoshift.composition.design.study import build_study
from cytoshift.composition.inference.calls import Caller
from cytoshift.config.composition import CompositionCall
from cytoshift.io.composition.samples import samples_from_frames

PLANTED_PAIRS = 600
PLANTED_STUDIES = 150


def thinned(counts, kept, rng):
    counts = counts.tocoo()
    return sparse.csr_matrix((rng.binomial(counts.data, kept(counts.row, counts.col)), counts.coords), counts.shape)


def with_changes(adata, cells, pairs, lfc, rng):
    """By thinning alone. For a rise, the gene is thinned in every cell but the unit's."""
    changed = np.zeros(adata.shape, bool)
    for unit, gene in zip(pairs["unit"], adata.var_names.get_indexer(pairs["gene"]), strict=True):
        changed[cells[unit], gene] = True
    inside, outside = (2.0**lfc, 1) if lfc < 0 else (1, 2.0**-lfc)
    counts = thinned(adata.X, lambda cell, gene: np.where(changed[cell, gene], inside, outside), rng)
    return anndata.AnnData(counts, adata.obs, adata.var)


def random_clones(adata, sizes, rng, batch=None):
    """Each lies within one batch, if there are any."""
    pools = [rng.permutation(own) for own in adata.obs.groupby(batch or (lambda _: 0), observed=True).groups.values()]
    parts = []
    for number, size in enumerate(sizes):
        at = number % len(pools)
        parts.append(pd.DataFrame({"cell": pools[at][:size], "clone": f"clone{number}"}))
        pools[at] = pools[at][size:]
    return pd.concat(parts)


def clone_studies(data, rng):
    """A name, the counts, the arguments of the analysis, the changes to plant, and in how many pairs a run."""
    folder, adata = data / "clones" / "gasperini_k562", clone_data(data, "gasperini_k562")
    adata.obs["batch"] = pd.read_csv(folder / "cells.tsv", sep="\t", index_col=0)["batch"]
    guides = pd.read_csv(folder / "assignments.tsv", sep="\t").rename(columns={"guide": "clone"})
    study = {"assignments": guides[["cell", "clone"]], "kind": "guides", "covariates": "batch"}
    study["alterations"] = guides[["clone", "target"]].drop_duplicates().query("target != 'non-targeting'")
    study["controls"] = list(guides["clone"][guides["target"] == "non-targeting"].unique())
    yield "gasperini_k562: its targets, controls and batches", adata, study, (-0.5, 0.3), 150

    small = adata[:12_000].copy()
    study = {"assignments": random_clones(small, rng.integers(5, 21, 300), rng, "batch"), "covariates": "batch"}
    yield "gasperini_k562: clones of 5 to 20 cells, batches", small, study, (-2, 1), 200

    adata = clone_data(data, "pbmc3k")
    adata = adata[:, np.asarray(adata.X.mean(0)).ravel() > 0.2].copy()
    adata.obs["batch"] = rng.choice(list("abcd"), adata.n_obs)
    effect, batch = rng.uniform(0.6, 1, (4, adata.n_vars)), pd.factorize(adata.obs["batch"])[0]
    adata.X = thinned(adata.X, lambda cell, gene: effect[batch[cell], gene], rng)
    clones = random_clones(adata, [*[30] * 8, *rng.integers(10, 40, 70)], rng)
    study = {"assignments": clones, "covariates": "batch", "controls": [f"clone{number}" for number in range(8)]}
    yield "pbmc3k: clones of 10 to 40 cells, controls, batches", adata, study, (-1, 1), 100

    folder, adata = data / "clones" / "schraivogel_tapseq", clone_data(data, "schraivogel_tapseq")
    adata.obs["batch"] = adata.obs_names.str.split("-").str[0]
    guides = pd.read_csv(folder / "assignments_t5.csv").rename(columns={"gRNA": "clone"})[["cell", "clone"]]
    study = {"assignments": guides, "kind": "guides", "covariates": "batch", "controls": "*non-targeting*"}
    yield "schraivogel_tapseq: its guides, controls and batches", adata, study, (-0.5,), 60


def units_of(adata, study):
    """The cells of each target, or else of each clone that is no control."""
    rows = study["assignments"]
    if "alterations" in study:
        rows = rows.merge(study["alterations"]).assign(clone=lambda own: own["target"])
    elif "controls" in study:
        rows = rows[~rows["clone"].isin(np.atleast_1d(study["controls"])) & ~rows["clone"].str.contains("non-target")]
    return {unit: adata.obs_names.get_indexer(own.unique()) for unit, own in rows.groupby("clone")["cell"]}


def found_and_predicted(adata, study, lfc, listed, planted, rng):
    cells = units_of(adata, study)
    every = pd.MultiIndex.from_product([list(cells), adata.var_names], names=["unit", "gene"]).to_frame(index=False)
    tested = every.sample(frac=0.3, random_state=rng) if listed else every
    mean = pd.Series(np.asarray(adata.X.mean(0)).ravel() * min(2.0**-lfc, 1), adata.var_names)
    eligible = tested[mean[tested["gene"]].to_numpy() >= 1]
    study = study | {"pairs": tested.rename(columns={"unit": "clone"}) if listed else "all"}
    found, predicted = [], []
    for run in range(PLANTED_PAIRS // planted):
        pairs = eligible.sample(planted, random_state=rng)
        changed = with_changes(adata, cells, pairs, lfc, rng)
        if "alterations" in study:
            table = cytoshift.analyse_clones(changed, **study).alterations.rename(columns={"alteration": "unit"})
        else:
            table = cytoshift.compare_clones(changed, **study).rename(columns={"clone": "unit"})
        table = pairs.merge(table.astype({"unit": str, "gene": str}))
        found += list(table["significant"][table["status"] == "tested"])
        if run == 0:
            power = cytoshift.clone_power(changed, study=study, lfc=lfc, relative_depths=1)
            predicted = power.tables["clones_needed"]["power_now"].item()
    return {"planted": len(found), "found": np.mean(found), "predicted": predicted}


def clones(data):
    """The analysis that stands beside a study, against changes planted in that study's own clones or targets."""
    rng = np.random.default_rng(4)
    for name, adata, study, lfcs, planted in clone_studies(data, rng):
        for listed, lfc in zip((False, True), np.resize(lfcs, 2), strict=True):
            row = {"study": name, "pairs": "listed" if listed else "all", "lfc": lfc}
            yield row | found_and_predicted(adata, study, lfc, listed, planted, rng)


def inherited(data):
    """Where clones are the replicates: simulated clones that inherit differences, alone and in fours."""
    rng = np.random.default_rng(5)
    adata, assignments, _ = cytoshift.simulate_experiment(
        cells=4000, genes=2000, depth=10_000, n_clones=80, clone_size=[15, 50], clone_sd=0.25, lfc=[0]
    )
    names = assignments["clone"].unique()
    alterations = pd.DataFrame({"clone": names, "target": [f"t{number // 4}" for number in range(len(names))]})
    study = {"assignments": assignments, "kind": "clones"}
    row = found_and_predicted(adata, study | {"alterations": alterations}, -1, False, 60, rng)
    yield {"call": "alterations", "lfc": -1} | row

    cells, genes = units_of(adata, study), adata.var_names[np.asarray(adata.X.mean(0)).ravel() >= 1]
    found = []
    for _ in range(3):
        pairs = pd.DataFrame({"unit": rng.choice(names, 150), "gene": rng.choice(genes, 150, replace=False)})
        changed = with_changes(adata, cells, pairs, -2, rng)
        table = cytoshift.compare_clones(changed, **study).astype({"clone": str, "gene": str})
        found += list(pairs.merge(table.rename(columns={"clone": "unit"}))["p_adjusted_between"] < 0.05)
    predicted = cytoshift.clone_power(changed, study=study, lfc=-2, relative_depths=1).tables["clones_needed"]
    yield {"call": "between", "lfc": -2, "planted": len(found), "found": np.mean(found)} | {
        "predicted": predicted["power_now"].item()
    }


def without_differences(counts, samples, formula, rng):
    """Thins each type in each group to the level of its lowest group, and leaves every group its own spread."""
    effects = cytoshift.compare_composition(counts, samples, formula=formula).effects
    lfc = effects.pivot(index="level", columns="cell_type", values="log2_fold_change")[counts.columns]
    lfc.loc[effects["baseline"].iloc[0]] = 0
    kept = 2 ** (lfc.min() - lfc).loc[samples["group"]].to_numpy()
    return pd.DataFrame(rng.binomial(counts, kept), counts.index, counts.columns)


def split_studies(data, rng):
    """A name, counts, samples with a `group` that changes nothing, whether that is arbitrary, and sizes to try."""

    def split(counts):
        return counts, pd.DataFrame({"group": np.resize(["a", "b"], len(counts))}, rng.permutation(counts.index))

    yield "huang_2x2", *split(composition_data(data, "huang_2x2")[0]), True, (5,)
    counts, samples = composition_data(data, "adams_lung")
    yield "adams_lung, controls", *split(counts[samples["Disease_Identity"] == "Control"]), True, (12,)


def grouped_studies(data, rng):
    """The same, for studies whose own groups are kept."""
    counts, samples = composition_data(data, "pbmc_aging")
    samples = samples.assign(group=samples["age_group"].replace("Younger", "Baseline"))
    samples = samples.loc[samples["group"].isin(["EL", "Baseline"]), ["group"]]
    counts = without_differences(counts.loc[samples.index], samples, "~ group", rng)
    yield "pbmc_aging, EL and Younger", counts, samples, False, (9,)
    counts, samples = composition_data(data, "kang_paired")
    samples = pd.DataFrame({"group": samples["stim"], "donor": samples["ind"].astype(str)})
    yield "kang_paired", without_differences(counts, samples, "~ group + (1 | donor)", rng), samples, False, (6,)


def draw_samples(samples, arbitrary, size, rng):
    """Their names, group by group. Real groups are small, so they are drawn from with replacement."""
    if arbitrary:
        return rng.permutation(samples.index)[: 2 * size]
    if "donor" in samples:
        by_donor = samples.reset_index().pivot(index="donor", columns="group", values="sample").to_numpy()
        return by_donor[rng.integers(len(by_donor), size=size)].T.ravel()
    return np.concatenate([rng.choice(own.index, size) for _, own in samples.groupby("group")])


def planted_counts(counts, changed, cell_type, lfc, rng):
    """The study has half the real cells, so that a twofold rise is the whole count."""
    kept = np.full(counts.shape, 0.5)
    kept[changed, counts.columns.get_loc(cell_type)] *= 2.0**lfc
    return rng.binomial(counts, kept)


def splits(data):
    """Composition, against one type's change in real samples that are split at random."""
    return against_planted_types(data, split_studies)


def real_groups(data):
    """The same, in groups of unequal spread and in paired samples."""
    return against_planted_types(data, grouped_studies)


def against_planted_types(data, studies):
    """Five types across the range of power. The analysis's calls are made without the sampler."""
    rng = np.random.default_rng(3)
    for name, counts, samples, arbitrary, sizes in studies(data, rng):
        formula = "~ group + (1 | donor)" if "donor" in samples else "~ group"
        halved = pd.DataFrame(rng.binomial(counts, 0.5), counts.index, counts.columns)
        pilot = cytoshift.compare_composition(halved, samples, formula=formula)
        groups = sorted(samples["group"].unique())
        table = cytoshift.composition_power(pilot, samples=sizes, group=groups[1]).tables["composition"]
        for (size, lfc), rows in table[table["lfc"] <= 1].groupby(["samples", "lfc"]):
            if lfc == -1:
                continue
            rows = rows.sort_values("power").iloc[np.linspace(len(rows) // 8, len(rows) - 1, 5).astype(int)]
            planned = pd.DataFrame({"group": np.repeat(groups, size), "donor": np.tile(range(size), len(groups))})
            caller, types = caller_of(counts.iloc[np.arange(len(planned)) % len(counts)], planned, formula)
            found = []
            for cell_type in rows["cell_type"]:
                calls = []
                for _ in range(PLANTED_STUDIES):
                    own = counts.loc[draw_samples(samples, arbitrary, size, rng), types]
                    planted = planted_counts(own, planned["group"] == groups[1], cell_type, lfc, rng)
                    calls.append(caller(planted)["group"].p_adjusted[0, types.get_loc(cell_type)] < 0.05)
                found.append(np.mean(calls))
            yield {
                "study": name,
                "samples": size,
                "lfc": lfc,
                "found": np.mean(found),
                "predicted": rows["power"].mean(),
                "each type, found/predicted": " ".join(map("{:.2f}/{:.2f}".format, found, rows["power"])),
            }


def caller_of(counts, samples, formula):
    options = CompositionCall.parse({"formula": formula}, "benchmark")
    names = [f"s{number:03}" for number in range(len(samples))]
    frames = (counts + 1).set_axis(names), samples.set_axis(names)
    study, _ = build_study(samples_from_frames(*frames, options.columns, options, None), options, {})
    return Caller(study.design, build_contrasts(study.design, options)), study.counts.columns


def detectable(data):
    """The power analysis at the study's own size, for the detectable changes of effects.tsv. It should be 0.8."""
    for name, formula, keys in (
        ("huang_2x2", "~ Age", {}),
        ("heart", "~ Condition", {}),
        ("pbmc_aging", "~ age_group + sex", {"baseline": {"age_group": "Younger"}}),
        ("kang_paired", "~ stim + (1 | ind)", {}),
        # The four above set the widening in `sensitivity.py`, and these check it.
        ("kuppe_infarct", "~ Sex", {}),
        ("heart", "~ Sex", {}),
        ("sccomp_example", "~ type", {}),
    ):
        fit = cytoshift.compare_composition(*composition_data(data, name), formula=formula, **keys)
        effects = fit.effects[fit.effects["level"] == fit.effects["level"].iloc[0]].head(15)
        sizes = fit.samples[effects["term"].iloc[0]].value_counts()[list(effects[["level", "baseline"]].iloc[0])]
        rises, falls = effects["detectable_log2_fold_change"], -effects["detectable_log2_fall"]
        asked = pd.concat([effects.assign(lfc=lfc)[["cell_type", "lfc"]] for lfc in (rises, falls)])
        asked = asked[asked["lfc"].between(-10, 10)]
        keys = {"samples": round(2 / (1 / sizes).sum()), "group": effects["level"].iloc[0]}
        table = asked.merge(cytoshift.composition_power(fit, lfc=list(asked["lfc"]), **keys).tables["composition"])
        for rising, own in table.groupby(table["lfc"] > 0)["power"]:
            row = {"study": name, "change": "rise" if rising else "fall", "types": len(own)}
            yield row | {"median": own.median(), "least": own.min(), "most": own.max()}


if __name__ == "__main__":
    main(__doc__, [clones, inherited, splits, real_groups, detectable])
