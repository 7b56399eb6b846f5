from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import named_adata, read_tenx
from scipy import optimize, stats

import cytoshift as api
from cytoshift.config.run import Config
from cytoshift.multiple_testing import adjust
from cytoshift.pipeline.steps import plan_run
from cytoshift.power.clones.cells import rescaled
from cytoshift.power.clones.curves import cut_off
from cytoshift.power.clones.screen import counted_guides
from cytoshift.power.clones.setting import Family

TYPES = dict(zip("abcdefgh", [8, 6, 5, 4, 3, 2, 2, 1], strict=True))


@pytest.mark.parametrize("fold", [0.25, 3])
def test_rescaled_counts_are_negative_binomial_at_the_new_mean(fold):
    rng, shape = np.random.default_rng(0), (100_000, 1)
    counts = rescaled(rng.negative_binomial(2, 2 / 6, shape), fold, np.full(shape, 4.0), np.array([2.0]), rng)
    expected = stats.nbinom.pmf(range(8), 2, 2 / (2 + 4 * fold))
    np.testing.assert_allclose(np.bincount(counts[:, 0])[:8] / len(counts), expected, atol=0.005)


@pytest.mark.parametrize("method", ["BH", "BY", "holm", "bonferroni", "none"])
def test_the_cut_off_is_where_one_more_pair_becomes_significant(method):
    cut = cut_off(Family(1000, found=20), np.empty(0), method, 0.05)
    below, above = (adjust(np.r_[cut * factor, [1e-12] * 20, [0.9] * 979], method)[0] for factor in (0.99, 1.01))
    assert below < 0.05 < above


@pytest.mark.parametrize("moi", [0.3, 5])
def test_the_guides_that_count_are_those_of_a_random_infection(moi):
    guides = np.random.default_rng(0).poisson(moi, 100_000)
    guides = guides[guides > 0]
    assert counted_guides(moi) == pytest.approx((guides == 1).mean() if moi < 1 else guides.mean(), rel=0.01)


def test_clone_power_is_the_share_that_the_study_itself_finds():
    rng = np.random.default_rng(0)
    adata, assignments, _ = api.simulate_experiment(cells=3000, genes=600, depth=4000, batches=3, lfc=[0])
    clones, counts = assignments["clone"].unique(), adata.X.toarray()
    genes = adata.var_names[counts.mean(0) >= 1]
    pairs = pd.DataFrame({"clone": rng.choice(clones[24:], 8000), "gene": rng.choice(genes, 8000)}).drop_duplicates()
    for clone, gene in pairs[:600].itertuples(index=False):
        at = adata.obs_names.isin(assignments["cell"][assignments["clone"] == clone]), adata.var_names.get_loc(gene)
        counts[at] = rng.binomial(counts[at], 0.25)
    adata.X = counts
    study = {"assignments": assignments, "pairs": pairs, "controls": list(clones[:24]), "covariates": "batch"}
    found = api.compare_clones(adata, **study)["significant"][:600].mean()
    power = api.clone_power(adata, study=study, lfc=-2, relative_depths=1)
    needed = power.tables["clones_needed"].iloc[0]
    assert needed["power_now"] == pytest.approx(found, abs=0.07)
    assert 0.1 < found < 0.9
    assert needed["fewest"] <= needed["clone_size"] <= needed["most"]
    assert f"among {len(pairs):,} tests" in power.statements[0]
    assert "control cells, within 3 batches" in power.statements[1]


def test_sizes_are_searched_for_and_depend_on_the_share_of_real_pairs():
    keys = {"cells": 400, "genes": 200, "depth": 1000, "relative_depths": 1, "clone_size": 10, "n_clones": 50}
    few = api.clone_power(lfc=[-1, 0.05], moi=0.3, **keys)
    many = api.clone_power(lfc=-1, real_share=0.4, **keys)
    halved, tiny = (row for _, row in few.tables["clones_needed"].iterrows())
    assert halved["clone_size"] > 1.5 * many.tables["clones_needed"]["clone_size"].item()
    assert tiny["clone_size"] > 3000
    assert 1 < halved["total_cells"] / (50 * halved["clone_size"] / counted_guides(0.3)) < 1.5
    assert "0.2% are real" in few.statements[0]
    assert set(few.tables["clones"]["clone_size"]) == {10}


def test_the_vignettes_power_study(shared):
    power = api.clone_power(read_tenx(shared / "clones" / "decal_simulated"), relative_depths=1, genes_per_lfc=20)
    assert power.tables["clones_by_depth"]["power"].min() > 0.78
    assert power.tables["clones_false_calls"]["observed_fdr"].item() <= 0.05
    table = power.tables["clones"]
    assert list(table)[:4] == ["lfc", "clone_size", "power", "tests"]
    exact = stats.binomtest(round(table["power"][20] * table["tests"][20]), table["tests"][20])
    assert (table["lower"][20], table["upper"][20]) == pytest.approx(exact.proportion_ci(method="wilson"), abs=1e-3)


def test_many_samples_are_about_what_the_normal_formula_says():
    power = api.composition_power(proportions=dict.fromkeys("abcdefgh", 1), sd=0.5, cells=10**6, lfc=0.3)

    def shortfall(samples):
        error = 0.5 * np.sqrt(2 / samples * 8 / 7)
        return stats.norm.cdf(0.3 * np.log(2) / error - stats.norm.isf(0.05 / 16)) - 0.8

    needed = power.tables["composition_needed"]["samples"]
    assert len(needed) == 8
    assert needed.mean() == pytest.approx(optimize.brentq(shortfall, 2, 1000), rel=0.15)


@pytest.fixture(scope="module")
def pilot():
    study = api.simulate_composition(proportions=TYPES, samples=12, cells=700, sd=0.25, sd_ratio=3)
    return api.compare_composition(*study, formula="~ condition", chains=2)


def test_the_pilots_own_groups_and_cells_are_used_and_its_detectable_changes_agree(pilot):
    asked = pilot.effects.rename(columns={"detectable_log2_fold_change": "lfc"})[["cell_type", "lfc"]]
    power = api.composition_power(pilot, lfc=list(asked["lfc"]), replicates=40)
    table = power.tables["composition"]
    assert set(table["cells"]) == {round(pilot.counts.sum(axis=1).median())}
    assert table["sd"].median() == pytest.approx(np.sqrt((0.25**2 + 0.75**2) / 2), rel=0.2)
    at_own_size = asked.merge(table[table["samples"] == 12])
    assert at_own_size["power"].mean() == pytest.approx(0.8, abs=0.07)
    assert (at_own_size["upper"] - at_own_size["lower"]).min() > 0.15


def test_a_paired_pilot_plans_a_paired_study():
    study = api.simulate_composition(proportions=TYPES, samples=8, sd=0.2, donor_sd=0.6, paired=True)
    fit = api.compare_composition(*study, formula="~ donor + condition", chains=2)
    paired, unpaired = (
        api.composition_power(fit, lfc=1, cell_types="b", replicates=15, paired=own) for own in (None, False)
    )
    assert "80% power for a twofold increase in b" in paired.statements[0]
    assert "paired samples" in paired.statements[0]
    needed = [own.tables["composition_needed"]["samples"].item() for own in (paired, unpaired)]
    assert 3 * needed[0] < needed[1]


def test_a_pilot_that_did_not_converge_gives_no_statement(pilot):
    power = api.composition_power(replace(pilot, facts=pilot.facts | {"failures": ["R-hat is 1.3"]}))
    assert (power.statements, len(pd.concat(power.tables.values()))) == ([], 0)
    assert "did not converge" in repr(power)
    assert api.figures(power) == {}


def test_the_report_gets_no_parameter_that_data_replaced():
    def recorded(config):
        return plan_run(Config.parse(config, "x"), {}).step("report").settings["config"]["power"]

    power = {"power": {"composition": {}, "clones": {}}}
    studies = {"composition": {"counts": "c", "formula": "~ a"}, "clones": {"matrix": "m", "pairs": "all"}}
    alone, beside = recorded(power), recorded(power | studies)
    assert "sd" in alone["composition"].keys() - beside["composition"].keys()
    assert "theta" in alone["clones"].keys() - beside["clones"].keys()


def test_a_screens_power_is_that_of_the_stricter_test_where_its_control_guides_differ():
    rng = np.random.default_rng(0)
    names = [f"T{target}_{guide}" for target in range(20) for guide in range(3)] + [f"NT{own}" for own in range(30)]
    real = rng.random((20, 200)) < 0.08
    level = np.exp(rng.normal(0, 0.07, (len(names), 200)))
    level[:60] *= np.repeat(np.where(real, 2**-0.3, 1), 3, axis=0)
    adata = named_adata(rng.poisson(8 * np.repeat(level, 60, axis=0)), depth=1, clone=np.repeat(names, 60))
    targets = pd.DataFrame({"guide": names[:60], "target": [name[:-2] for name in names[:60]]})
    study = {"alterations": targets, "controls": "NT*", "depth_column": "depth"}
    table = api.analyse_clones(adata, **study).alterations
    table = table[real[table["alteration"].str[1:].astype(int), table["gene"].str[1:].astype(int)]]
    found = (table["p_adjusted_between"] < 0.05).mean()
    assert table["significant"].mean() > found + 0.15
    power = api.clone_power(adata, study=study, lfc=-0.3, relative_depths=1)
    assert power.tables["clones_needed"]["power_now"][0] == pytest.approx(found, abs=0.1)
