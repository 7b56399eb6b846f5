"""Covariates, controls, skipped pairs, clones as replicates, and the built-in checks."""

import numpy as np
import pandas as pd
import pytest
from helpers import assigned, named_adata, read_tenx, read_tsv
from scipy import stats

from cytoshift import analyse_clones, compare_clones, figures, simulate_counts, simulate_experiment
from cytoshift.multiple_testing import adjust

SMALL = {"cells": 2000, "genes": 1500, "n_clones": 40, "genes_per_lfc": 1, "null_genes": 40}


def verdicts(analysis):
    return analysis.checks.verdicts.set_index("check")["verdict"].to_dict()


def false_share(table, column="p_adjusted"):
    return (table["expected_lfc"][table[column] < 0.05] == 0).mean()


def test_a_clone_is_not_called_for_its_batch():
    experiment = simulate_experiment(batches=4, batch_sd=0.6, **SMALL)
    assert false_share(compare_clones(*experiment)) > 0.5
    adjusted = analyse_clones(*experiment, covariates="batch")
    assert false_share(adjusted.results) < 0.12
    assert adjusted.summary.facts["evaluation"]["observed_fdr"] == pytest.approx(false_share(adjusted.results))
    assert set(verdicts(adjusted).values()) == {"passed"}
    assert {"volcano", "top-hits", "overview", "null-checks", "evaluation"} == set(figures(adjusted))


def test_inherited_differences_show_in_the_shuffled_check_and_not_between_clones():
    analysis = analyse_clones(*simulate_experiment(clone_sd=0.3, **SMALL | {"lfc": [-3, 3], "genes": 4000}))
    assert verdicts(analysis) == {
        "shuffled pairs": "inflated",
        "simulated counts": "passed",
        "random cell sets": "passed",
    }
    assert false_share(analysis.results) > 0.3
    assert false_share(analysis.results, "p_adjusted_between") < 0.12
    assert (analysis.results["p_adjusted_between"] < 0.05).sum() > 30


def test_real_lineages_fail_the_shuffled_check_alone(shared):
    folder = shared / "clones" / "larry"
    analysis = analyse_clones(read_tenx(folder), read_tsv(folder / "clones.tsv"), "all")
    assert list(verdicts(analysis).values()) == ["inflated", "passed", "passed"]


def test_an_alteration_is_tested_like_a_t_test_on_its_clones():
    rng = np.random.default_rng(0)
    means = np.exp(rng.normal(0, 0.3, 12) + (np.arange(12) < 4))
    counts = rng.poisson(np.repeat(means, 100) * 100)[:, None]
    clones = assigned(**{f"k{n}": range(100 * n, 100 * n + 100) for n in range(12)})
    carriers = pd.DataFrame({"clone": ["k0", "k1", "k2", "k3", "k4"], "alteration": ["del"] * 4 + ["lone"]})
    analysis = analyse_clones(
        named_adata(counts, depth=1), clones, "all", alterations=carriers, depth_column="depth", theta=1e4
    )
    table, logs = analysis.alterations.set_index("alteration"), np.log2(counts.reshape(12, 100).mean(1))
    assert table["lfc"]["del"] == pytest.approx(logs[:4].mean() - logs[4:].mean(), abs=0.02)
    assert table["pvalue"]["del"] == pytest.approx(stats.ttest_ind(logs[:4], logs[4:]).pvalue, rel=0.25)
    assert table["status"].to_dict() == {"del": "tested", "lone": "too few clones"}


@pytest.fixture
def adata():
    counts = simulate_counts(np.full(300, 1000), [0.02, 0.5, 1e-5, 0, 3e-4]).toarray()
    counts[:10, 0], counts[299] = 1, 0
    return named_adata(counts, batch=["own"] * 5 + ["rest"] * 295, lineage=["k"] * 10 + [None] * 290)


def test_skipped_pairs_stay_in_order_with_their_reasons(adata):
    clones = assigned(k=range(10), one=[20], batch=range(5), empty=[299], overlapping=range(5, 40))
    expected = [
        ("overlapping", "g1", "tested"),
        ("one", "g0", "fewer cells than min_n"),
        ("k", "g2", "mean count below min_mu"),
        ("k", "g0", "tested"),
        ("empty", "g0", "fewer cells than min_n"),
        ("unheard of", "g0", "fewer cells than min_n"),
        ("k", "g99", "gene not in the matrix"),
        ("batch", "g0", "no comparable cells with counts"),
        ("k", "g4", "both means below min_x"),
        ("k", "g0", "tested"),
    ]
    pairs = pd.DataFrame(expected, columns=["clone", "gene", "status"], index=list("zyxwvutsrq"))
    table = compare_clones(adata, clones, pairs, covariates="batch", min_x=2)
    pd.testing.assert_frame_equal(table[["clone", "gene"]], pairs[["clone", "gene"]])
    assert list(table["status"]) == list(table["status_input"])
    assert (table["pvalue"].notna() == (table["status"] == "tested")).all()
    # The repeated pair counts once, and the one that min_x skipped counts too.
    np.testing.assert_allclose(
        table["p_adjusted"][["z", "w"]], stats.false_discovery_control([*table["pvalue"][["z", "w"]], 1])[:2]
    )


def test_nothing_to_test_is_no_crash(adata):
    analysis = analyse_clones(adata, assigned(one=[1]), "all")
    assert set(analysis.results["status"]) == {"fewer cells than min_n"}
    assert set(verdicts(analysis).values()) == {"too few pairs"}
    assert set(figures(analysis)) == {"overview"}


def test_all_pairs_equal_listed_pairs_and_obs_equals_a_table(adata):
    everything = compare_clones(adata, None, "all", clone_column="lineage", adjust="holm")
    listed = compare_clones(
        adata, assigned(k=range(10)), pd.DataFrame({"clone": "k", "gene": adata.var_names}), adjust="holm"
    )
    pd.testing.assert_frame_equal(everything.iloc[:, 2:], listed.iloc[:, 2:])
    np.testing.assert_allclose(listed["p_adjusted"], adjust(listed["pvalue"].to_numpy(), "holm"))


def test_controls_are_the_only_comparison():
    counts = np.random.default_rng(0).poisson(np.repeat([10, 10, 40], 100))[:, None]
    inputs = named_adata(counts, depth=1), assigned(k=range(100), nt_1=range(100, 150), nt_2=range(150, 200)), "all"
    keys = {"depth_column": "depth", "theta": 50}
    against_all, against_controls = (compare_clones(*inputs, controls=own, **keys) for own in ([], "nt_*"))
    assert against_all["pvalue"][0] < 1e-10 < 0.01 < against_controls["pvalue"][0]
    assert list(against_controls["n0"]) == [100, 50, 50]


def test_positive_controls_are_counted(adata):
    known = pd.DataFrame({"clone": "k", "gene": ["g0", "g2"]})
    analysis = analyse_clones(adata, assigned(k=range(10)), known.tail(1), positive_controls=known)
    assert analysis.summary.facts["positives"] == {"listed": 2, "tested": 1, "found": 1}
