"""Covariates, controls, skipped pairs, clones as replicates, and the built-in checks."""

import numpy as np
import pandas as pd
import pytest
from helpers import assigned, named_adata, read_tenx, read_tsv
from scipy import stats

from cytoshift import UserError, analyse_clones, compare_clones, figures, simulate_counts, simulate_experiment
from cytoshift.multiple_testing import adjust

SMALL = {"cells": 2000, "genes": 1500, "n_clones": 40, "genes_per_lfc": 1, "null_genes": 40}


def verdicts(analysis):
    return analysis.checks.verdicts.set_index("check")["verdict"].to_dict()


def false_share(table, column="p_adjusted"):
    return (table["expected_lfc"][table[column] < 0.05] == 0).mean()


def test_a_clone_is_not_called_for_its_batch():
    experiment = simulate_experiment(batches=4, batch_sd=0.6, **SMALL)
    assert false_share(compare_clones(*experiment, by_library=False)) > 0.5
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


@pytest.mark.parametrize(("share", "lfc"), [(0.4, -3), (0.08, -20), (0.0002, 10)])
def test_an_abundant_gene_does_not_drag_the_others_along(share, lfc):
    rng = np.random.default_rng(0)
    depth, shares = rng.lognormal(8, 0.4, 6000), rng.lognormal(0, 1, 400)
    shares = np.r_[share, shares * (1 - share) / shares.sum()]
    effects = np.zeros((6000, 401))
    effects[:200, 0] = lfc
    counts = simulate_counts(depth, shares, effects, theta=30)
    inputs = named_adata(counts, total=counts.sum(1).A1), assigned(k=range(200), other=range(200, 400)), "all"

    def bystanders(table):
        return table[(table["clone"] == "k") & (table["gene"] != "g0")]

    assert bystanders(compare_clones(*inputs, depth_column="total"))["significant"].sum() > 20
    analysis = analyse_clones(*inputs)
    assert bystanders(analysis.results)["significant"].sum() <= 2
    assert bystanders(analysis.results)["lfc"].median() == pytest.approx(0, abs=0.03)
    assert lfc == -20 or analysis.results["lfc"][0] == pytest.approx(lfc, abs=0.15)
    assert analysis.summary.facts["repairs"] == ["depth"]
    published = (compare_clones(*inputs, test="decal", depth_column=own) for own in (None, "total"))
    np.testing.assert_allclose(*(table["lfc"] for table in published), atol=1e-3)


def as_libraries(experiment, spelling):
    """The simulated batches show only in the barcodes, as in a merged matrix."""
    adata, assignments, pairs = experiment
    bases = ["".join(row) for row in np.random.default_rng(0).choice(list("ACGT"), (adata.n_obs, 16))]
    names = pd.Series(map(spelling.format, bases, pd.factorize(adata.obs["batch"])[0] + 1), adata.obs_names)
    merged = adata.copy()
    merged.obs = pd.DataFrame(index=list(names))
    return merged, assignments.assign(cell=assignments["cell"].map(names)), pairs


@pytest.mark.parametrize("spelling", ["{}-{}", "run{1}_{0}-1"])
def test_libraries_that_differ_are_batches_by_default(spelling):
    experiment = simulate_experiment(batches=3, batch_sd=0.4, **SMALL)
    merged = as_libraries(experiment, spelling)
    pd.testing.assert_frame_equal(compare_clones(*merged), compare_clones(*experiment, covariates="batch"))
    assert false_share(compare_clones(*merged, by_library=False)) > 0.4


def test_libraries_that_are_alike_are_pooled():
    experiment = simulate_experiment(batches=3, batch_sd=0, **SMALL)
    pd.testing.assert_frame_equal(compare_clones(*as_libraries(experiment, "{}-{}")), compare_clones(*experiment))


def test_an_unfiltered_matrix_is_refused():
    counts = simulate_counts(np.repeat([5000, 20], [100, 900]), np.full(50, 0.02))
    with pytest.raises(UserError, match=r"empty droplets.*filtered matrix"):
        compare_clones(named_adata(counts), assigned(k=range(10)), "all")


def test_cells_that_the_table_lacks_are_left_out(adata):
    table = compare_clones(adata, assigned(k=range(10)), "all", cells=pd.DataFrame({"cell": adata.obs_names[5:205]}))
    assert (table["n1"][0], table["n0"][0]) == (5, 195)
