import re

import numpy as np
import pandas as pd
import pytest
from helpers import composition_data, read_tsv

from cytoshift import UserError, compare_composition, figures, simulate_composition
from cytoshift.report.findings.summary import plain_summary
from cytoshift.results.run import RunResults

QUICK = {"chains": 2, "draws": 1000}


def by_type(fit, **labels):
    effects = fit.effects
    for column, value in labels.items():
        effects = effects[effects[column] == value]
    return effects.set_index("cell_type")


def called(effects):
    return set(effects.index[effects["significant"]])


def test_published_model_reproduces_jags(shared):
    keys = {"formula": "~ age_group + sex", "baseline": {"age_group": "Younger"}}
    fit = compare_composition(*composition_data(shared, "pbmc_aging"), model="multinomial", **keys)
    both = read_tsv(shared / "composition/pbmc_aging/jags_proportions.tsv").merge(fit.proportions)
    assert len(both) == 104
    np.testing.assert_allclose(both[["proportion", "lower", "upper"]], both[["mean", "q2.5", "q97.5"]], atol=0.002)
    assert fit.converged
    assert fit.variability["exceeds_model"].sum() >= 8


def test_default_model_converges_on_the_papers_data(shared):
    fit = compare_composition(
        *composition_data(shared, "pbmc_aging"),
        formula="~ age_group + sex",
        baseline={"age_group": "Younger"},
        draws=1000,
    )
    assert fit.facts["divergences"] == 0
    assert fit.diagnostics["rhat"].max() <= 1.01
    oldest = by_type(fit, level="EL")
    assert {"nCD4TC", "cCD4TC"} <= called(oldest)
    assert oldest["absent_from"]["gdTC"] == "Younger"
    assert not fit.variability["exceeds_model"].any()


def test_an_expanding_type_flags_no_bystander():
    proportions = {"A": 0.3, "B": 0.3, "C": 0.2, "D": 0.1, "E": 0.1}
    fit = compare_composition(
        *simulate_composition(proportions=proportions, samples=30, sd=0.1, lfc={"A": 2}),
        formula="~ condition",
        fdr=0.001,
        **QUICK,
    )
    effects = by_type(fit)
    assert called(effects) == {"A"}
    assert effects["log2_fold_change"]["A"] == pytest.approx(2, abs=0.15)
    assert effects["proportion_level"]["A"] == pytest.approx(1.2 / 1.9, abs=0.02)
    np.testing.assert_allclose(effects["ratio"].drop("A"), 1 / 1.9, rtol=0.12)
    assert (effects["proportion_p_adjusted"] < 0.001).all()
    assert effects["detectable_log2_fold_change"].between(0.1, 0.4).all()
    assert fit.variability["sd"].between(0.05, 0.16).all()
    assert list(fit.posterior.posterior["cell_type"]) == list(proportions)
    assert {"effects", "proportions", "samples", "chains", "geweke", "predictive-check"} == set(figures(fit))


def test_the_papers_toy_case():
    lfc = dict(zip("abc", np.log2([2, 1.5, 5 / 7]), strict=True))
    study = simulate_composition(proportions={"a": 0.1, "b": 0.2, "c": 0.7}, lfc=lfc, sd=0.03, samples=10)
    effects = by_type(compare_composition(*study, formula="~ condition", **QUICK))
    assert called(effects) == {"a", "c"}
    assert effects["lower"]["a"] > 0 > effects["upper"]["c"]
    np.testing.assert_allclose(effects["difference"], [0.1, 0.1, -0.2], atol=0.02)


def test_two_types_give_the_log_odds_ratio():
    study = simulate_composition(proportions={"a": 1, "b": 3}, lfc={"a": 1}, sd=0.05, samples=8)
    effects = by_type(compare_composition(*study, formula="~ condition", **QUICK))
    np.testing.assert_allclose(effects["log2_fold_change"], [1, -1], atol=0.2)
    assert effects["significant"].all()


def test_an_absent_type_and_a_wild_sample():
    counts, samples = simulate_composition(samples=6, sd=0.2)
    counts.loc[samples["condition"] == "treated", "F"] = 0
    counts.loc["sample1", "D"] *= 30
    fit = compare_composition(counts, samples, formula="~ condition", fdr=0.01, **QUICK)
    effects = by_type(fit)
    assert called(effects) == {"F"}
    assert effects["absent_from"].to_dict() == dict.fromkeys(counts, "") | {"F": "treated"}
    assert -25 < effects["lower"]["F"] < effects["upper"]["F"] < -5
    assert fit.outliers.loc[0, ["sample", "cell_type"]].tolist() == ["sample1", "D"]


def test_one_sample_a_group_gives_proportions_and_no_call():
    counts, samples = simulate_composition(samples=1, lfc={"A": 3})
    for model in ("overdispersed", "multinomial"):
        fit = compare_composition(counts, samples, formula="~ condition", model=model)
        assert fit.effects["pvalue"].isna().all()
        assert not fit.effects["significant"].any()
        assert set(fit.effects["status"]) == {"a group has no replicate"}
        np.testing.assert_allclose(
            fit.proportions["proportion"], counts.div(counts.sum(axis=1), axis=0).stack(), atol=0.06
        )


def test_a_donor_intercept_finds_what_donors_hide():
    study = simulate_composition(paired=True, samples=8, donor_sd=1.2, sd=0.1, lfc={"C": 1})
    assert "C" in called(by_type(compare_composition(*study, formula="~ condition + (1 | donor)", **QUICK)))
    assert "C" not in called(by_type(compare_composition(*study, formula="~ condition", **QUICK)))


def test_interactions_numbers_and_awkward_names():
    rng = np.random.default_rng(0)
    samples = pd.DataFrame({"drug (mg/kg)": np.tile([0, 5], 20), "état civil": np.repeat(["a/b", "é. f"], 20)})
    samples["age.years"] = rng.uniform(20, 80, 40)
    log2 = rng.normal(0, 0.08, (40, 6))
    log2[:, 0] += 2 * ((samples["drug (mg/kg)"] == 5) & (samples["état civil"] == "é. f"))
    log2[:, 1] += 0.03 * samples["age.years"]
    counts = pd.DataFrame(rng.poisson(1500 * 2**log2), columns=["δ T", "NA", "007", "d", "e", "f"])
    keys = {
        "formula": "~ `drug (mg/kg)` * état civil + age.years",
        "categorical": "drug (mg/kg)",
        "real_labels": "NA",
        **QUICK,
    }

    fit = compare_composition(counts, samples, per={"age.years": 10}, **keys)
    assert by_type(fit, term="age.years", level="per 10")["log2_fold_change"]["NA"] == pytest.approx(0.3, abs=0.04)
    interaction = by_type(fit, term="drug (mg/kg):état civil", level="5:é. f", baseline="0:a/b")
    assert interaction["log2_fold_change"]["δ T"] == pytest.approx(2, abs=0.25)
    assert by_type(fit, term="drug (mg/kg)", within="état civil = a/b")["log2_fold_change"].abs().max() < 0.25
    assert list(fit.proportions)[:3] == ["drug (mg/kg)", "état civil", "cell_type"]

    named = {"term": "drug (mg/kg)", "level": 5, "baseline": 0, "within": {"état civil": "é. f"}}
    within = compare_composition(counts.iloc[::-1, ::-1], samples, contrasts=[named], **keys)
    assert by_type(within)["log2_fold_change"]["δ T"] == pytest.approx(2, abs=0.2)
    pd.testing.assert_frame_equal(within.diagnostics, fit.diagnostics)  # the same draws, whatever the order of rows


def test_failed_checks_are_retried_and_then_call_nothing():
    study = simulate_composition(lfc={"A": 4}, sd=0.1)
    with pytest.warns(RuntimeWarning, match="did not converge"):
        fit = compare_composition(*study, formula="~ condition", chains=2, draws=30, max_attempts=2)
    assert (fit.facts["attempt"], fit.facts["draws"]) == (2, 60)
    assert fit.effects["p_adjusted"].min() < 0.01
    assert not fit.effects["significant"].any()


def test_an_unknown_keyword_suggests_the_nearest():
    with pytest.raises(UserError, match="Did you mean 'baseline'"):
        compare_composition(*simulate_composition(), formula="~ condition", basline={})


def test_small_real_studies_get_an_answer(shared):
    fit = compare_composition(*composition_data(shared, "haber_gut"), formula="~ condition", **QUICK)
    said = plain_summary(RunResults({}, {"": fit}, None, None, {}))
    for group, cell_type in (("Salm", "Enterocyte"), ("H.poly.Day10", "Tuft")):
        about_group = said.partition(f"In {group} compared with Control")[2].partition("- In ")[0]
        assert re.search(rf"(significantly higher|not significant):.* {cell_type}\b", about_group)
        assert by_type(fit, level=group)["probability_up"][cell_type] > 0.98
    assert "samples a group would probably settle it" in said
    tested = fit.effects.dropna(subset="pvalue")
    assert ((tested["lower"] * tested["upper"] > 0) == (tested["pvalue"] < 0.05)).all()
    assert called(fit.terms.set_index("cell_type")) == {"Enterocyte"}
    assert fit.overall["significant"].item()


def test_three_hearts_a_group_show_what_changes_after_birth(shared):
    fit = compare_composition(*composition_data(shared, "heart"), formula="~ Condition")
    known = {"Cardiomyocytes", "Erythroid", "Fibroblast", "Immune cells"}
    found = called(by_type(fit, level="Fetal"))
    assert len(found) >= 3
    assert found <= known


def test_results_do_not_depend_on_the_cores():
    study = simulate_composition(seed=3)
    one, two = (compare_composition(*study, formula="~ condition", cores=cores, **QUICK) for cores in (1, 2))
    pd.testing.assert_frame_equal(one.effects, two.effects)
    with pytest.raises(UserError, match="cores: expected a whole number"):
        compare_composition(*study, formula="~ condition", cores=0)
