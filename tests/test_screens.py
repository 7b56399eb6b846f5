"""CRISPR screens: pooled targets, multiplets, controls, and checks that real effects do not trip."""

import numpy as np
import pandas as pd
import pytest
from helpers import assigned, named_adata
from scipy import stats

from cytoshift import UserError, analyse_clones, compare_clones, simulate_experiment
from cytoshift.clones.results.verdict import judge
from cytoshift.report.findings.clones import clones_answer
from cytoshift.simulate.screen import simulate_screen

TARGETS = pd.DataFrame({"guide": ["a1", "a2", "a3", "b1", "b2"], "target": list("AAABB")})
KEYS = {"alterations": TARGETS, "depth_column": "depth", "theta": 100}


def verdicts(analysis):
    return analysis.checks.verdicts.set_index("check")["verdict"].to_dict()


@pytest.fixture(scope="module")
def small():
    """Guides of 50 cells. All of A's lower g0, only b1 lowers g1, and 20 more cells hold both a1 and a control."""
    cell = np.arange(420)
    means = np.column_stack([np.where((cell < 150) | (cell >= 400), 5, 10), np.where(cell // 50 == 3, 2, 10)])
    cells = {name: list(range(50 * n, 50 * n + 50)) for n, name in enumerate([*TARGETS["guide"], "NT1", "NT2", "NT3"])}
    for name in ("a1", "NT1"):
        cells[name] += range(400, 420)
    return named_adata(np.random.default_rng(0).poisson(means), depth=1), assigned(**cells)


def test_a_target_is_its_guides_cells_against_pure_controls(small):
    table = analyse_clones(*small, "all", controls="NT*", **KEYS).alterations.set_index(["alteration", "gene"])
    pooled = assigned(A=range(150), B=range(150, 250), NT=range(250, 400))
    selected = pooled[["cell"]]
    plain = compare_clones(small[0], pooled, "all", controls="NT", cells=selected, depth_column="depth", theta=100)
    plain = plain.set_index(["clone", "gene"]).loc[list(table.index)]
    for column in ("n1", "n0", "lfc", "pvalue"):
        np.testing.assert_allclose(table[column], plain[column], rtol=1e-6)
    hits = table.loc[table["significant"], ["n_clones", "guides_agreeing", "rests_on_one"]]
    assert hits.T.to_dict("list") == {("A", "g0"): [3, 3, False], ("B", "g1"): [2, 1, True]}


def test_pairs_and_controls_may_name_targets(small):
    targets = pd.concat([TARGETS, pd.DataFrame({"guide": ["NT1", "NT2", "NT3"], "target": "scrambled"})])
    pairs = pd.DataFrame({"target": ["B", "A", "a2"], "gene": ["g1", "g0", "g0"]})
    analysis = analyse_clones(*small, pairs, controls="scrambled", **KEYS | {"alterations": targets})
    assert list(analysis.results["n1"]) == [100, 150, 50]
    assert set(analysis.results["n0"]) == {150}
    assert analysis.alterations[["alteration", "gene"]].to_numpy().tolist() == [["A", "g0"], ["B", "g1"]]
    with pytest.raises(UserError, match="set kind: guides"):
        compare_clones(*small, pairs, kind="clones", **KEYS)


def test_at_high_multiplicity_all_cells_stay_and_are_compared_with():
    rng = np.random.default_rng(0)
    held = rng.random((8, 400)) < 0.4
    guides = assigned(**dict(zip([*TARGETS["guide"], "NT1", "NT2", "NT3"], map(np.flatnonzero, held), strict=True)))
    analysis = analyse_clones(named_adata(rng.poisson(5, (400, 1)), depth=1), guides, "all", controls="NT*", **KEYS)
    assert analysis.summary.facts["multiplicity"] == "high"
    assert list(analysis.alterations["n1"]) == [held[:3].any(0).sum(), held[3:5].any(0).sum()]
    assert set(analysis.alterations["n1"] + analysis.alterations["n0"]) == {400}


def test_a_positive_control_is_found_only_if_the_main_results_call_it():
    counts = np.random.default_rng(0).poisson(10, (400, 200))
    counts[:, 0] = np.tile([8, 10, 12, 10], 100)
    counts[:6, 0] += 2
    known = pd.DataFrame({"clone": ["k"], "gene": ["g0"]})
    inputs = named_adata(counts, depth=1), assigned(k=range(6))
    alone, unlisted, among_all = (
        analyse_clones(*inputs, pairs, positive_controls=known, depth_column="depth", theta=100)
        for pairs in (known, [f"g{gene}" for gene in range(1, 200)], "all")
    )
    assert [own.summary.facts["positives"]["found"] for own in (alone, unlisted, among_all)] == [1, 0, 0]
    for own in (unlisted, among_all):
        assert own.summary.positives["p_adjusted"][0] == pytest.approx(among_all.results["p_adjusted"][0])


@pytest.mark.parametrize(("controls", "first_check"), [("NT*", "control guides"), ([], "shuffled pairs")])
def test_a_shared_response_trips_no_check(controls, first_check):
    screen = simulate_screen(cells=4000, genes=500, response_genes=0.2)
    analysis = analyse_clones(
        screen.adata, screen.guides, alterations=screen.targets, controls=controls, clone_column="guide"
    )
    assert verdicts(analysis) == dict.fromkeys([first_check, "simulated counts", "random cell sets"], "passed")
    hits = analysis.alterations[analysis.alterations["significant"]]
    found, truth = set(zip(hits["alteration"], hits["gene"], strict=True)), screen.truth.set_index(["target", "gene"])
    assert len(found - set(truth.index)) < 0.1 * len(found)
    assert truth.index[truth["lfc"].abs() > 1].isin(found).mean() > 0.9

    answer = clones_answer(analysis.summary, analysis.checks)
    assert not answer.alarms
    assert f"{len(hits):,} of" in answer.findings[0]
    assert "alterations.tsv, with p_adjusted below" in answer.findings[0]
    said = " ".join([*answer.study, *answer.findings, *answer.checks, *answer.limits]).replace("alterations.tsv", "")
    assert "clone" not in said
    assert "alteration" not in said


def test_control_clones_that_differ_are_inflated_and_the_summary_leads_with_the_test_among_clones():
    experiment = simulate_experiment(cells=1500, genes=600, n_clones=40, clone_sd=0.3, genes_per_lfc=1, null_genes=40)
    analysis = analyse_clones(*experiment, controls=["clone0*", "clone1*"])
    assert verdicts(analysis)["control clones"] == "inflated"
    assert verdicts(analysis)["random cell sets"] == "passed"
    assert "more than clones usually" in clones_answer(analysis.summary, analysis.checks).findings[0]


def test_a_verdict_names_the_threshold_that_failed():
    pvalues = np.linspace(0.02, 1, 5000)
    pvalues[:50] = 1e-5
    assert judge(pvalues, np.ones(5000)) == ("inflated", 0.001, 0.01)
    assert judge(pvalues, np.ones(5000), some_are_real=True).verdict == "passed"


@pytest.fixture(scope="module")
def founded():
    """Every guide has a level of its own in the first 40 of 120 genes. Target T0 really halves g0 and g100."""
    rng = np.random.default_rng(0)
    names = [f"T{target}_{guide}" for target in range(12) for guide in range(3)] + [f"NT{own}" for own in range(20)]
    level = np.exp(rng.normal(0, 0.08, (len(names), 120)) * (np.arange(120) < 40))
    level[:3, [0, 100]] /= 2
    adata = named_adata(rng.poisson(10 * np.repeat(level, 60, axis=0)), depth=1)
    guides = assigned(**{name: range(60 * place, 60 * place + 60) for place, name in enumerate(names)})
    targets = pd.DataFrame({"guide": names[:36], "target": [name[:-2] for name in names[:36]]})
    return adata, guides, KEYS | {"alterations": targets, "controls": "NT*"}


def test_hits_must_stand_out_from_control_guides_that_differ(founded, caplog):
    adata, guides, keys = founded
    known = pd.DataFrame({"target": ["T0"], "gene": ["g0"]})
    analysis = analyse_clones(adata, guides, "all", positive_controls=known, **keys)
    table = analysis.alterations.set_index(["alteration", "gene"])
    assert table["significant"].sum() > 30 and "by p_adjusted_between" in caplog.text
    hits = set(table.index[table["p_adjusted_between"] < 0.05])
    assert hits >= {("T0", "g0"), ("T0", "g100")} and len(hits) <= 3

    # The strongest hit's adjusted p-value is its own times the number of tests.
    best = table.loc[table["p_adjusted_between"].idxmin()]
    controls = analysis.results[analysis.results["clone"].str.startswith("NT")]
    z = stats.norm.isf(controls["pvalue"][controls["gene"] == best.name[1]] / 2)
    t = stats.norm.isf(best["pvalue"] / 2) / max(np.sqrt(np.mean(z**2)), 1)
    assert best["p_adjusted_between"] == pytest.approx(2 * stats.t.sf(t, 20) * len(table), rel=1e-3, abs=0)

    answer = clones_answer(analysis.summary, analysis.checks)
    assert f"{len(hits)} of 1,440" in answer.findings[0] and "p_adjusted_between" in answer.findings[0]
    assert len(answer.rows) == len(hits) and answer.findings[2].startswith(f"{len({hit[0] for hit in hits})} of 12")
    assert "1 of 1 positive control reached significance." in answer.checks


def test_listed_targets_are_judged_by_controls_that_are_not_listed(founded):
    adata, guides, keys = founded
    everything = analyse_clones(adata, guides, "all", **keys).alterations
    listed = analyse_clones(
        adata, guides, everything[["alteration", "gene"]].rename(columns={"alteration": "target"}), **keys
    )
    np.testing.assert_allclose(listed.alterations["p_adjusted_between"], everything["p_adjusted_between"], rtol=1e-6)


def test_the_summary_names_guides_that_have_no_target(small):
    analysis = analyse_clones(*small, "all", controls="NT*", **KEYS | {"alterations": TARGETS[:4]})
    limits = clones_answer(analysis.summary, analysis.checks).limits
    assert any("1 of the guides" in text and "'b2'" in text for text in limits)


def test_single_guides_are_judged_among_guides_where_the_controls_differ(founded):
    adata, guides, keys = founded
    analysis = analyse_clones(adata, guides, "all", kind="guides", **keys | {"alterations": None})
    answer = clones_answer(analysis.summary, analysis.checks)
    assert "by significantly more than guides usually differ" in answer.findings[0]
    assert analysis.results["significant"].sum() > 100
    assert 3 <= len(answer.rows) <= 8 and sum("T0_" in row.comparison for row in answer.rows) >= len(answer.rows) - 1
