"""Clones against cell types: the statistics against independent answers, and the inputs as users give them."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from statsmodels.stats.contingency_tables import StratifiedTable

import cytoshift
from cytoshift import UserError
from cytoshift.multiple_testing import adjust


def cells_from(counts):
    """From {(sample, clone): cells of types A, B, ...}."""
    rows = [
        (sample, clone, "ABCDEF"[kind])
        for (sample, clone), own in counts.items()
        for kind, number in enumerate(own)
        for _ in range(number)
    ]
    return pd.DataFrame(rows, columns=["sample", "clone", "cell_type"])


def row_of(table, clone, cell_type):
    return table.set_index(["clone", "cell_type"]).loc[clone, cell_type]


@pytest.mark.parametrize(
    "own, others", [((3, 0), (40, 400)), ((2, 9), (70, 30)), ((5, 5), (50, 50)), ((900, 1100), (800, 2200))]
)
def test_one_sample_gives_fishers_test_and_the_conditional_odds_ratio(own, others):
    row = row_of(cytoshift.compare_fates(cells_from({("s", "c"): own, ("s", None): others})), "c", "A")
    assert row["pvalue"] == pytest.approx(stats.fisher_exact([own, others]).pvalue, rel=1e-6)
    assert (row["n1"], row["observed"]) == (sum(own), own[0])

    def beyond(log2_odds):
        null = stats.nchypergeom_fisher(sum(own + others), own[0] + others[0], sum(own), 2.0**log2_odds)
        return null.sf(own[0]) + null.pmf(own[0]) / 2

    assert row["lower"] == pytest.approx(optimize.brentq(lambda x: beyond(x) - 0.025, -12, 12), abs=0.01)
    if own[1]:
        assert row["upper"] == pytest.approx(optimize.brentq(lambda x: beyond(x) - 0.975, -12, 12), abs=0.01)
        estimate = stats.contingency.odds_ratio([own, others]).statistic
        assert row["log2_odds_ratio"] == pytest.approx(np.log2(estimate), abs=0.01)
    else:
        assert row["upper"] == np.inf and row["lower"] < row["log2_odds_ratio"] < np.inf


def test_several_samples_match_an_enumeration():
    counts = {("s", "c"): (3, 1), ("s", None): (5, 30), ("t", "c"): (2, 0), ("t", None): (20, 9)}
    chance = np.convolve(stats.hypergeom(39, 8, 4).pmf(range(5)), stats.hypergeom(31, 22, 2).pmf(range(3)))
    row = row_of(cytoshift.compare_fates(cells_from(counts)), "c", "A")
    assert row["pvalue"] == pytest.approx(chance[chance <= chance[5]].sum())
    assert row["expected"] == pytest.approx(4 * 5 / 35 + 2 * 20 / 29)


def test_an_overwhelming_bias_still_gets_its_estimate():
    counts = {("s", "c"): (4000, 500), ("s", None): (900, 9000), ("t", "c"): (900, 300), ("t", None): (200, 5000)}
    tables = [[counts[sample, "c"], counts[sample, None]] for sample in "st"]
    row = row_of(cytoshift.compare_fates(cells_from(counts)), "c", "A")
    independent = StratifiedTable(tables)
    assert row["log2_odds_ratio"] == pytest.approx(np.log2(independent.oddsratio_pooled), abs=0.01)
    assert [row["lower"], row["upper"]] == pytest.approx(np.log2(independent.oddsratio_pooled_confint()), abs=0.02)
    assert row["pvalue"] == 1e-100


def test_the_adjustment_counts_only_outcomes_that_can_occur():
    counts = {("s", "biased"): (4, 0), ("s", None): (20, 180)} | {("s", f"c{n}"): (0, 2) for n in range(9)}
    table = cytoshift.compare_fates(cells_from(counts))
    # No clone of two cells can give so small a p-value, so only the biased clone's two types compete.
    row = row_of(table, "biased", "A")
    assert row["p_adjusted"] == pytest.approx(row["pvalue"])
    assert (table["p_adjusted"] <= adjust(table["pvalue"].to_numpy()) * (1 + 1e-9)).all()


def test_clones_confined_to_unlike_samples_are_not_called_unless_samples_are_ignored():
    cells = cytoshift.simulate_fates(biased=0, sample_sd=1.5).cells
    analysis = cytoshift.analyse_fates(cells)
    assert analysis.facts["covariates"] == ["sample"]
    assert analysis.effects["significant"].sum() <= 1
    assert (analysis.clones["pvalue"] < 0.05).mean() < 0.08
    assert list(analysis.null_checks["verdict"]) == ["passed"]
    assert cytoshift.compare_fates(cells, covariates=[])["significant"].sum() > 50


def test_large_biased_clones_do_not_make_the_others_look_biased():
    counts = {("s", f"c{n}"): (300, 300, 400) for n in range(8)} | {("s", "big"): (5000, 500, 500)}
    analysis = cytoshift.analyse_fates(cells_from(counts))
    assert list(analysis.clones.query("significant")[["clone", "favoured_type"]].to_numpy()[0]) == ["big", "A"]
    assert analysis.clones["significant"].sum() == 1
    assert row_of(analysis.effects, "big", "A")["log2_odds_ratio"] == pytest.approx(np.log2(5 / (3 / 7)), abs=0.01)


def test_a_type_that_loses_its_barcodes_is_not_avoided_by_every_clone():
    counts = {("s", f"c{n}"): (20 + n % 3, 20) for n in range(30)} | {("s", None): (300, 3000)}
    analysis = cytoshift.analyse_fates(cells_from(counts))
    assert not analysis.effects["significant"].any()
    assert (analysis.facts["against"], analysis.facts["without_clone"]) == ("the cells of other clones", 3300)


def test_guides_are_compared_with_pure_controls_and_pooled_by_target():
    counts = {("s", "NT1"): (50, 50), ("s", "NT2"): (50, 50), ("s", "g1"): (30, 10), ("s", "g2"): (30, 10)}
    counts |= {("s", "g1|NT1"): (10, 0), ("s", "g1|g2"): (5, 5), ("s", "None"): (0, 500), ("t", "g3"): (9, 9)}
    targets = pd.DataFrame({"guide": ["g1", "g2"], "target": "T"})
    analysis = cytoshift.analyse_fates(cells_from(counts), alterations=targets, controls=["NT*"])
    assert row_of(analysis.effects, "g1", "A")["pvalue"] == pytest.approx(stats.fisher_exact([[45, 15], [100, 100]])[1])
    assert row_of(analysis.effects, "NT1", "A")["n1"] == 100
    assert row_of(analysis.effects, "g3", "A")["status"] == "no cells to compare with"
    assert analysis.alterations["pvalue"][0] == pytest.approx(stats.fisher_exact([[75, 25], [100, 100]])[1])
    assert analysis.coupling.empty


def test_alterations_take_clones_as_replicates_where_pooling_cells_fails():
    study = cytoshift.simulate_fates(n_clones=400, clones_per_alteration=10, inheritance=0.4, biased=0.2)
    calls = {}
    for kind in ("clones", "guides"):
        table = cytoshift.analyse_fates(study.cells, alterations=study.alterations, kind=kind).alterations
        calls[kind] = table[table["significant"]]
    false = {kind: (~own["alteration"].isin(study.truth["alteration"])).sum() for kind, own in calls.items()}
    assert false["clones"] <= 1 and false["guides"] > 30
    found = calls["clones"].merge(study.truth.drop_duplicates("alteration"), on=["alteration", "cell_type"])
    assert len(found) >= 5 and (found["lower"] > 0).all()


def test_the_alteration_test_is_near_the_exact_permutation_of_clones():
    of_a = np.array([9, 8, 10, 6, 1, 0, 3, 2, 7, 4, 0, 5, 1, 2, 9, 3])
    cells = cells_from({("s", f"c{n}"): (own, 10 - own) for n, own in enumerate(of_a)})
    carriers = pd.DataFrame({"clone": ["c0", "c1", "c2", "c3"], "alteration": "x"})
    exact = 2 * np.mean([sum(own) >= of_a[:4].sum() for own in itertools.combinations(of_a, 4)])
    pvalue = cytoshift.analyse_fates(cells, alterations=carriers).alterations["pvalue"][0]
    assert exact / 1.6 < pvalue < exact * 1.6


def test_large_carriers_do_not_seem_to_avoid_a_type_that_nearly_every_clone_lacks():
    counts = {("s", f"large{n}"): (50 + n, 50, 0) for n in range(6)} | {("s", "rare"): (1, 1, 1)}
    counts |= {("s", f"small{n}"): (2 + n % 3, 3, 0) for n in range(30)}
    carriers = pd.DataFrame({"clone": [f"large{n}" for n in range(6)], "alteration": "grows"})
    assert not cytoshift.analyse_fates(cells_from(counts), alterations=carriers).alterations["significant"].any()


def test_controls_that_differ_among_themselves_fail_their_check():
    study = cytoshift.simulate_fates(n_clones=10, control_clones=60, inheritance=0.5)
    with pytest.warns(UserWarning, match="controls against each other"):
        cytoshift.compare_fates(study.cells, controls=["control*"])


def test_coupling_expects_what_shuffling_gives_and_finds_types_that_go_together():
    counts = {(f"s{n % 2}", f"ab{n}"): (1 + n % 2, 1, 0, 0) for n in range(40)}
    counts |= {(f"s{n % 3}", f"cd{n}"): (0, 0, 1, 1 + n % 2) for n in range(60)}
    cells, rng = cells_from(counts), np.random.default_rng(0)
    coupling = cytoshift.analyse_fates(cells).coupling.set_index(["cell_type", "other_type"])
    clone, shared = pd.factorize(cells["clone"])[0], []
    cells = cells.assign(clone=clone).sort_values("sample")
    sample, clone, types = pd.factorize(cells["sample"])[0], cells["clone"].to_numpy(), cells["cell_type"].to_numpy(str)
    for _ in range(500):
        dealt = types[np.argsort(sample + rng.random(len(sample)))]
        shared.append(len(set(clone[dealt == "A"]) & set(clone[dealt == "B"])))
    assert coupling.loc[("A", "B"), "expected_clones"] == pytest.approx(np.mean(shared), abs=0.4)
    assert list(coupling.query("significant and log2_ratio > 0").index) == [("A", "B"), ("C", "D")]


def test_other_forms_of_the_input_give_the_same_table():
    cells = cytoshift.simulate_fates(n_clones=30).cells
    expected = cytoshift.compare_fates(cells)
    untyped = pd.DataFrame({"cell": ["x", "y"], "sample": "sample1", "clone": "clone1", "cell_type": ["NA", None]})
    analysis = cytoshift.analyse_fates(pd.concat([cells, untyped, cells.head(5)]).sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(analysis.effects, expected)
    assert analysis.facts["without_type"] == 2
    apart = cytoshift.compare_fates(cells.drop(columns="clone").set_index("cell"), cells[["cell", "clone"]])
    pd.testing.assert_frame_equal(apart, expected)


@pytest.mark.parametrize(
    "change, keys, message",
    [
        ({}, {"covariates": ["smaple"]}, "Did you mean 'sample'"),
        ({}, {"covariates": ["clone"]}, "names the clones"),
        ({}, {"covariates": ["cell_type"]}, "names the cell types"),
        ({}, {"controls": ["NT*"]}, "no clone of cells is called"),
        ({"depth": lambda cells: np.arange(len(cells)) / 7}, {"covariates": ["depth"]}, "a few classes"),
        ({"cell_type": "T"}, {}, "every cell is 'T'"),
        ({"cell_type": None}, {}, "no cell has both"),
        ({"cell": "same"}, {}, "on an earlier row too"),
    ],
)
def test_mistakes_are_named(change, keys, message):
    with pytest.raises(UserError, match=message):
        cytoshift.compare_fates(cytoshift.simulate_fates(n_clones=20).cells.assign(**change), **keys)
