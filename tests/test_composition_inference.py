"""Each piece of the composition's inference against an independent answer, and the whole against the truth."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import composition_data
from scipy import stats

from cytoshift import UserError, compare_composition, simulate_composition
from cytoshift.composition.design.contrasts import build_contrasts
from cytoshift.composition.design.random_effects import RandomEffect
from cytoshift.composition.design.study import build_study
from cytoshift.composition.fit import least_squares, sample
from cytoshift.composition.fit.cmdstan import provide_model
from cytoshift.composition.fit.priors import LEARNT, Normal, Pooling
from cytoshift.composition.fit.sample import run_chain
from cytoshift.composition.fit.stan_data import stan_data
from cytoshift.composition.inference.calls import Caller
from cytoshift.composition.inference.centre import find_centre
from cytoshift.composition.inference.discoveries import adjust_comparisons, adjust_types
from cytoshift.composition.inference.effects import Threshold, terms_tables
from cytoshift.composition.inference.predictive import hyperbolic_noise
from cytoshift.composition.inference.tails import Tails
from cytoshift.composition.inference.tree import tree_table
from cytoshift.composition.inference.variability import variability_effects_table
from cytoshift.config.composition import CompositionCall
from cytoshift.io.composition.samples import samples_from_frames

EVEN = {f"t{number:02}": 1 for number in range(12)}


def prepared(counts, samples, formula="~ condition", tree=None, priors=LEARNT, **keys):
    options = CompositionCall.parse({"formula": formula} | keys, "test")
    study, _ = build_study(samples_from_frames(counts, samples, options.columns, options, tree), options, {})
    return study, Caller(study.design, build_contrasts(study.design, options), priors)


def significant(table, column="cell_type"):
    return set(table[column][table["significant"]])


def test_the_reference_agrees_with_listing_every_set_of_changed_types():
    change, variance = np.array([0.1, -0.2, 0.3, 0, 1.6, -0.9]), np.array([0.04, 0.09, 0.02, 0.2, 0.05, 0.1])
    blurred = variance + 0.05**2

    def posterior(change, blurred):
        """Each type's chance of being unchanged, and the mean shift."""
        found, chances = [], []
        sets = map(np.array, product([0, 1, 2], repeat=len(change)))  # unchanged, changed, or vastly changed
        for changed, share, z in product(sets, (0.05, 0.15, 0.35), np.linspace(-2.4, 2.4, 5)):
            own = blurred * np.exp(0.2 * z) + np.array([0, 1.5, 5])[changed] ** 2
            shift = np.average(change, weights=1 / own)
            marginal = np.exp(-((change - shift) ** 2 / own).sum() / 2) / np.sqrt(own.prod() * (1 / own).sum())
            found.append([*(changed == 0), shift])
            prior = np.array([1 - share, 0.9 * share, 0.1 * share])[changed].prod() * np.exp(-(z**2) / 2)
            chances.append(marginal * prior)
        return np.average(found, axis=0, weights=chances)

    centre = find_centre(change, variance, np.zeros(6, bool))
    np.testing.assert_allclose(centre.weight * blurred, posterior(change, blurred)[:-1], atol=0.005)
    effect = centre.subtract(change) + centre.correction
    assert effect[5] == pytest.approx(change[5] - posterior(change[:5], blurred[:5])[-1], abs=0.01)


def test_a_common_shift_changes_no_effect_and_two_camps_widen_them_all():
    change, variance = np.array([0, 0.01, -0.01, 0.02, 0, 3]), np.full(6, 0.01)
    effects = [find_centre(own, variance, np.zeros(6, bool)).subtract(own) for own in (change, change + 7)]
    np.testing.assert_allclose(effects, [change - 0.004] * 2, atol=0.01)
    assert find_centre(change, variance, np.zeros(6, bool)).widening.max() < 1.1
    assert find_centre(np.repeat([0.0, 1.0], 10), np.full(20, 0.04), np.zeros(20, bool)).widening.min() > 1.3


def test_types_that_one_group_lost_are_found_and_do_not_drag_the_others():
    counts, samples = simulate_composition(proportions=dict.fromkeys("abcde", 1), samples=4, sd=0.3)
    counts.loc[samples["condition"] == "treated", ["a", "b"]] = 0
    study, caller = prepared(counts, samples)
    calls = caller(study.counts.to_numpy())["condition"]
    assert (calls.p_adjusted[0, :2] < 0.01).all()
    assert np.abs(calls.changes[0].estimate[2:]).max() < 1


@pytest.mark.parametrize("degrees", [5, 10, 200])
def test_without_a_prior_the_tails_are_students(degrees):
    tails = Tails.of(np.full(3, float(degrees)), np.zeros(3))
    scale = tails.stretch[0, np.abs(np.linspace(-4, 7, 23)).argmin()]
    pvalues = np.array([0.3, 0.05, 0.002])
    t = stats.t.isf(pvalues / 2, degrees)
    np.testing.assert_allclose(tails.pvalue(t * scale), pvalues, rtol=0.02)
    np.testing.assert_allclose(tails.critical(pvalues), t * scale, rtol=0.01)
    np.testing.assert_allclose(tails.joint_pvalue(3 * stats.f.isf(pvalues, 3, degrees) * scale**2, 3), pvalues, 0.05)


def test_the_tails_count_pairs_and_donors_and_not_samples():
    unpooled = Pooling(Normal(-1, 1), Normal(0, 0.01), Normal(0, 0.01), Normal(np.log(5), 0.01))
    priors = LEARNT._replace(samples=unpooled, levels=unpooled)
    counts, samples = simulate_composition(proportions=EVEN, samples=8, paired=True, donor_sd=1, sd=0.3, cells=10**6)

    def critical(counts, samples):
        study, caller = prepared(counts, samples, "~ condition + (1 | donor)", priors=priors)
        tails = caller(study.counts.to_numpy())["condition"].changes[0].tails
        return np.median(tails.critical(0.01) / tails.critical(0.5))

    def students(degrees):
        return stats.t.isf(0.005, degrees) / stats.t.isf(0.25, degrees)

    # Eight pairs have 7 degrees of freedom, and heavy tails leave them about 0.6 of those.
    assert students(7) < critical(counts, samples) < students(3.5)

    # Six donors, with ten samples each, have 4. One sample in the other group hardly adds to them.
    visits = pd.DataFrame({"donor": np.repeat(list("abcdef"), 10), "condition": np.repeat(["x", "y"], 30)})
    rng = np.random.default_rng(0)
    log_rate = rng.normal(0, 0.4, (6, 12)).repeat(10, axis=0) + rng.normal(0, 0.4, (60, 12))
    counts = pd.DataFrame(rng.poisson(10**4 * np.exp(log_rate)), columns=list(EVEN))
    assert students(8) < critical(counts, visits) < students(3)
    visits.loc[0, "condition"] = "y"
    assert students(20) < critical(counts, visits) < students(3)


def test_least_squares_agrees_with_the_dense_solution(monkeypatch):
    monkeypatch.setattr(least_squares, "_VALUES_AT_ONCE", 1)
    rng = np.random.default_rng(0)
    matrix, response, weight = rng.normal(size=(20, 2)), rng.normal(size=(3, 20)), rng.uniform(1, 3, (3, 20))
    random = [RandomEffect("a", np.arange(20) % 3, np.ones(20)), RandomEffect("b", np.arange(20) // 4, matrix[:, 1])]
    sd = rng.uniform(0.5, 2, (3, 2))
    own = least_squares.LeastSquares(matrix, np.full(2, 3.0), random).solve(response, weight, np.zeros(2), sd)
    columns = np.hstack([matrix, np.eye(3)[random[0].level], np.eye(5)[random[1].level] * matrix[:, [1]]])
    for at in range(3):
        prior = np.diag(np.repeat([3, *sd[at]], [2, 3, 5]) ** -2.0)
        covariance = np.linalg.inv(columns.T * weight[at] @ columns + prior)
        influence = covariance @ columns.T * weight[at]
        np.testing.assert_allclose(np.r_[own.coefficients[at], own.effects[at]], influence @ response[at])
        np.testing.assert_allclose(own.influence[at], influence[:2].T)
        np.testing.assert_allclose(own.effect_variance[at], covariance.diagonal()[2:])
        np.testing.assert_allclose(own.fitted_variance[at], (columns @ covariance @ columns.T).diagonal())
        hat = columns @ influence
        np.testing.assert_allclose(
            own.shrinkage_variance[at] + ((columns @ covariance)[:, :2] ** 2).sum(1) / 9,
            (hat - hat @ hat).diagonal() / weight[at],
        )


def test_donors_with_one_sample_say_little_about_the_sd_within_donors():
    counts, samples = simulate_composition(proportions=EVEN, samples=12, paired=True, donor_sd=1, sd=0.1, cells=10**6)
    donor = pd.factorize(samples["donor"])[0]
    single = (donor % 2 == 0) == (samples["condition"] == "treated")

    def information(kept):
        study, caller = prepared(counts[kept], samples[kept], "~ condition + (1 | donor)")
        return caller.fit(study.counts.to_numpy()).log_sigma.information.mean()

    assert information((donor < 3) | single) == pytest.approx(information(donor < 3), rel=0.25)


@pytest.mark.parametrize("size", [2, 3])
def test_p_values_are_neither_too_small_nor_too_large_in_studies_drawn_from_the_model(size):
    rng, types = np.random.default_rng(size), 20_000
    sd = 0.4 * np.exp(rng.normal(0, np.exp(LEARNT.samples.expected_log_spread(np.log(0.4))), types))
    counts = pd.DataFrame(rng.poisson(500 * np.exp(sd * hyperbolic_noise(rng, (2 * size, types)))))
    _, samples = simulate_composition(samples=size)
    _, caller = prepared(counts.iloc[:, :8].set_axis(samples.index), samples)
    pvalues = caller(counts.to_numpy())["condition"].pvalue
    assert 0.035 < np.mean(pvalues < 0.05) < 0.06
    assert 0.0015 < np.mean(pvalues < 0.005) < 0.0065


def test_each_groups_sd_is_that_of_its_log_counts():
    counts, samples = simulate_composition(proportions=EVEN, samples=[60, 40], sd=0.15, sd_ratio=3, cells=10**6)
    study, caller = prepared(counts, samples)
    logs = np.log(study.counts)
    plain = logs.sub(logs.mean(axis=1), axis=0).groupby(samples["condition"]).std() / np.sqrt(11 / 12)
    fitted = pd.DataFrame(np.sqrt(caller.fit(study.counts.to_numpy()).sample_variance.T), study.counts.index)
    np.testing.assert_allclose(fitted.groupby(samples["condition"]).mean(), plain, rtol=0.25)
    table = variability_effects_table(study, [caller.questions["condition"][0].contrast], Threshold(0.05))
    np.testing.assert_allclose(table["log2_sd_ratio"], np.log2(plain.iloc[1] / plain.iloc[0]), atol=0.25)


def test_one_noisy_type_is_found_and_a_rarer_one_is_not_taken_for_noisy():
    counts, samples = simulate_composition(proportions=EVEN, samples=15, sd=0.2, lfc={"t01": -4})
    treated, rng = samples["condition"] == "treated", np.random.default_rng(0)
    counts.loc[treated, "t00"] = rng.poisson(counts.loc[treated, "t00"] * np.exp(rng.normal(0, 1, 15)))
    study, caller = prepared(counts, samples)
    table = variability_effects_table(study, [caller.questions["condition"][0].contrast], Threshold(0.05))
    assert significant(table) == {"t00"}
    assert table["lower"][0] < np.log2(np.hypot(1, 0.2) / 0.2) < table["upper"][0]


def test_donors_who_differ_in_steadiness_are_the_replicates_of_variability():
    rng, donor = np.random.default_rng(0), np.arange(24).repeat(15)
    sd = 0.3 * np.exp(rng.normal(0, 0.4, (24, 40)))
    sd[::2, 0] *= 4
    log_rate = rng.normal(0, 0.5, (24, 40))[donor] + rng.normal(0, sd[donor])
    counts = pd.DataFrame(rng.poisson(500 * np.exp(log_rate))).add_prefix("t").rename("s{}".format)
    samples = pd.DataFrame({"condition": np.where(donor % 2, "a", "b"), "donor": donor.astype(str)}, counts.index)
    study, caller = prepared(counts, samples, "~ condition + (1 | donor)")
    table = variability_effects_table(study, [caller.questions["condition"][0].contrast], Threshold(0.05))
    assert "t0" in significant(table)
    assert (table["pvalue"][table["cell_type"] != "t0"] < 0.05).mean() < 0.15

    # A t test of each donor's own log SD is an independent answer.
    own = np.log(np.log(counts).groupby(donor).std())
    plain = stats.ttest_ind(own[::2], own[1::2]).confidence_interval()
    widths = (table["upper"] - table["lower"]) * np.log(2)
    assert widths.median() == pytest.approx(np.median(plain.high - plain.low), rel=0.25)


@pytest.mark.parametrize(("late_donors", "noted"), [("defg", True), ("abfg", False)])
def test_a_visit_that_other_donors_made_is_noted(late_donors, noted):
    counts, _ = simulate_composition(samples=6)
    samples = pd.DataFrame(
        {"donor": [*"abcdabcd", *late_donors], "visit": np.repeat(["a", "b", "late"], 4)}, counts.index
    )
    options = CompositionCall.parse({"formula": "~ visit + (1 | donor)"}, "test")
    _, notes = build_study(samples_from_frames(counts, samples, options.columns, options), options, {})
    assert any("in 'late' have none in another visit" in note for note in notes) == noted


def step_up(pvalues, limits):
    passing = np.sort(pvalues, axis=None) <= limits
    return pvalues <= np.sort(pvalues, axis=None)[passing].max() if passing.any() else np.zeros(pvalues.shape, bool)


@pytest.mark.parametrize("seed", range(5))
def test_the_adjustment_finds_what_its_definition_does(seed):
    rng = np.random.default_rng(seed)
    pvalues, by_type, ranks = rng.random((3, 12)) ** 4, rng.random(12) ** 4, np.arange(1, 13)
    adjusted = adjust_comparisons(pvalues, by_type, np.ones(12))
    for fdr in (0.01, 0.05, 0.1):
        limits = np.minimum(fdr / (1 + fdr) * (ranks - 1 + 1 / 3) / (13 - ranks), fdr)
        expected = np.array([step_up(own, limits) for own in pvalues])
        for cut in by_type[by_type <= 0.7 * fdr]:
            chosen = by_type <= cut
            rate, rows = fdr * (0.3 + 0.7 * chosen.mean()) * 3 / 2, 3 * chosen.sum()
            expected[:, chosen] |= step_up(pvalues[:, chosen], rate * np.arange(1, rows + 1) / rows)
        np.testing.assert_array_equal(adjusted <= fdr, expected & (pvalues <= fdr) & (by_type.min() <= fdr))


def test_comparisons_that_are_adjusted_one_by_one_spend_the_rate_and_no_more():
    rng, shares = np.random.default_rng(0), []
    for _ in range(3000):
        real = np.arange(30).reshape(3, 10) < rng.choice([0, 1, 4])
        pvalues = np.where(real, 1e-6, rng.random((3, 10)))
        found = np.array([adjust_types(own, np.ones(10), comparisons=3) for own in pvalues]) < 0.1
        shares.append((found & ~real).sum() / max(found.sum(), 1))
    assert 0.08 < np.mean(shares) < 0.11


def test_a_term_is_tested_whatever_its_baseline():
    counts, samples = simulate_composition(groups=["a", "b", "c"], samples=4, sd=0.15, lfc={"C": 1.5})
    tables = []
    for keys in ({}, {"baseline": {"condition": "c"}}, {"contrasts": "rest"}):
        study, caller = prepared(counts, samples, **keys)
        tables.append(terms_tables(study, caller.terms(study.counts.to_numpy()), Threshold(0.05)))
    assert significant(tables[0][0]) == {"C"}
    assert tables[0][1]["significant"].item()
    for terms, _ in tables[1:]:
        pd.testing.assert_frame_equal(terms, tables[0][0])


TREE = pd.DataFrame({"lineage": np.repeat(["big", "small", "other", "t11"], [7, 2, 2, 1]), "cell_type": list(EVEN)})


def test_a_lineage_that_moves_as_a_block_is_one_finding():
    lfc = dict.fromkeys(TREE["cell_type"][:7], 1.5)
    counts, samples = simulate_composition(proportions=EVEN, samples=6, sd=0.15, lfc=lfc)
    counts.loc["sample1", ["t07", "t08"]] = 0
    table = tree_table(*prepared(counts, samples, tree=TREE), Threshold(0.01)).set_index("node", drop=False)
    assert significant(table, "node") == {"big"}
    assert table["log2_fold_change"]["big"] == pytest.approx(1.5, abs=0.3)
    assert table["parent"][["big", "t00", "t07", "t11"]].tolist() == ["all cells", "big", "small", "all cells"]
    assert table["pvalue"].notna().all()


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (TREE[1:], "no row for 't00'"),
        (TREE[["cell_type"]], "needs a column for a lineage"),
        (pd.concat([TREE, TREE[:1].assign(lineage="small")]), "'t00' is under both"),
        (TREE[["cell_type", "lineage"]], "from the coarsest lineage to the cell type"),
    ],
)
def test_bad_trees_are_named(tree, message):
    with pytest.raises(UserError, match=message):
        prepared(*simulate_composition(proportions=EVEN), tree=tree)


def false_discovery_rate_and_power(pools, sizes, splits):
    rng, rates = np.random.default_rng(0), []
    samples = pd.DataFrame({"condition": np.repeat(["a", "b"], sizes)})
    _, caller = prepared(pd.DataFrame({"x": np.arange(sum(sizes)) + 500, "y": 9}), samples)
    for number in range(splits):
        counts = rng.permutation(pools[number % len(pools)])[: sum(sizes)]
        changed = rng.choice(np.flatnonzero(counts.mean(0) >= 10), 2 if number % 4 else 0, replace=False)
        counts[sizes[0] :, changed] = rng.binomial(counts[sizes[0] :, changed], 0.25)
        found = caller(counts)["condition"].p_adjusted[0] < 0.05
        rates.append([(found.sum() - found[changed].sum()) / max(found.sum(), 1), found[changed].sum() / 1.5])
    return np.mean(rates, axis=0)


def test_the_fdr_holds_in_simulated_studies_of_three_a_group():
    pools = [simulate_composition(seed=seed, samples=10, sd=0.4)[0].to_numpy() for seed in range(15)]
    fdr, power = false_discovery_rate_and_power(pools, (3, 3), 300)
    assert fdr < 0.07  # 0.05 and two standard errors
    assert power > 0.4


def test_the_fdr_holds_on_splits_of_real_samples(shared):
    names = ("pbmc_aging", "kuppe_infarct", "huang_2x2", "adams_lung", "bassez_breast")
    pools = [composition_data(shared, name)[0].to_numpy() for name in names]
    fdr, power = false_discovery_rate_and_power(pools, (3, 3), 300)
    assert fdr < 0.07
    assert power > 0.1


def test_a_time_course_with_slopes_and_the_approximate_fit_beside_it():
    rng = np.random.default_rng(0)
    samples = pd.DataFrame({"time": np.tile(np.linspace(0, 1, 4), 8), "donor": np.repeat(list("abcdefgh"), 4)})
    slope = (rng.normal(0, 0.5, (8, 6)) + np.array([1.5, 0, 0, 0, 0, 0])).repeat(4, axis=0)
    log_rate = slope * samples[["time"]].to_numpy() + rng.normal(0, 0.4, (8, 6)).repeat(4, axis=0)
    counts = pd.DataFrame(rng.poisson(500 * np.exp(log_rate + rng.normal(0, 0.1, (32, 6)))), columns=list("ABCDEF"))
    formula = "~ time + (1 + time | donor)"
    fit = compare_composition(counts, samples, formula=formula, chains=2, draws=800)
    assert significant(fit.effects) == {"A"}
    # A slope's SD is for two SDs of its covariate.
    assert fit.variability["sd_donor_time"].median() == pytest.approx(0.5 * 2 * samples["time"].std(ddof=0), rel=0.3)

    study, caller = prepared(counts, samples, formula)
    fast = caller(study.counts.to_numpy())["time"].changes[0].interval() / np.log(2)
    np.testing.assert_allclose(fit.effects[["lower", "upper"]].T, fast, atol=0.12)


def test_short_paths_sample_the_same_posterior(monkeypatch):
    data = stan_data(prepared(*simulate_composition(samples=20))[0])
    executable = provide_model().executable
    plain = run_chain(executable, data, seed=1, chain=1, attempt=1, draws=1500)
    monkeypatch.setattr(sample, "LARGE", 10)
    short = run_chain(executable, data | {"pace": 1.5}, seed=1, chain=2, attempt=1, draws=1500)
    assert short["n_leapfrog__"].max() <= 15
    for name in ("beta", "log_sd"):
        assert (np.abs(short[name].mean(0) - plain[name].mean(0)) < 0.25 * plain[name].std(0)).all()
        np.testing.assert_allclose(short[name].std(0), plain[name].std(0), rtol=0.2)


@pytest.mark.parametrize("large", [10, 20_000])
def test_a_short_chain_is_carried_on_and_not_thrown_away(monkeypatch, large):
    monkeypatch.setattr(sample, "LARGE", large)
    data, executable = stan_data(prepared(*simulate_composition())[0]), provide_model().executable
    first = run_chain(executable, data, seed=1, chain=1, attempt=1, draws=100)
    longer = run_chain(executable, data, seed=1, chain=1, attempt=2, draws=100, earlier=first)
    assert len(longer["beta"]) == 200
    np.testing.assert_array_equal(longer["beta"][:100], first["beta"])
    assert longer["step_size"] == first["step_size"]
    assert abs(longer["lp__"][100:103].mean() - first["lp__"].mean()) < 3 * first["lp__"].std()
    assert len(longer["thinned_at"]) == len(longer["random_effect"]) == len(set(longer["thinned_at"]))
