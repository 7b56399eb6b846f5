"""The clone statistics against independent answers."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import assigned, named_adata, read_tenx, read_tsv
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from cytoshift import analyse_clones, compare_clones, simulate_counts, simulate_experiment

PAIR = pd.DataFrame({"clone": ["k"], "gene": ["g0"]})


def negative_binomial(rng, mean, theta):
    return rng.negative_binomial(theta, theta / (theta + mean))


def glm(counts, columns, depth, theta):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        family = sm.families.NegativeBinomial(alpha=1 / theta)
        return sm.GLM(counts, np.column_stack(columns).astype(float), family, offset=np.log(depth)).fit(
            scale="X2", tol=1e-12
        )


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 10_000),
    size=st.sampled_from([2, 5, 30, 200, 380]),
    fold=st.sampled_from([0.05, 0.5, 1, 3, 40]),
    mean=st.sampled_from([0.3, 2, 50]),
    theta=st.sampled_from([0.3, 5, 500]),
    batches=st.sampled_from([1, 3]),
    controls=st.booleans(),
)
@example(seed=1, size=200, fold=3, mean=2, theta=5, batches=1, controls=False)  # half of all cells
@example(seed=1, size=5, fold=20_000, mean=0.05, theta=5, batches=1, controls=False)  # nearly all the counts
def test_fit_agrees_with_a_glm(seed, size, fold, mean, theta, batches, controls):
    rng, cells = np.random.default_rng(seed), np.arange(400)
    depth, batch, clone = np.exp(rng.normal(0, 0.6, 400)), cells % batches, cells < size
    counts = negative_binomial(rng, mean * depth * 2.0**batch * np.where(clone, fold, 1), theta)
    counts[[0, -1, -2, -3]] += 1  # so that the estimate exists
    adata = named_adata(counts[:, None], depth=depth, batch=batch)
    keys = {"theta": theta, "depth_column": "depth", "covariates": ["batch"] * (batches > 1), "min_x": 0, "min_mu": 0}
    reference = cells >= (250 if controls else 0)
    clones = assigned(k=cells[clone], reference=cells[reference])
    wald, default = (
        compare_clones(adata, clones, PAIR, test=test, controls=["reference"] * controls, **keys).iloc[0]
        for test in ("decal", "calibrated")
    )

    used = clone | reference
    fit = glm(counts[used], [clone[used], *(batch[used] == own for own in range(batches))], depth[used], theta)
    assert wald["lfc"] == default["lfc"] == pytest.approx(fit.params[0] / np.log(2), rel=1e-4, abs=1e-4)
    assert wald["z"] == pytest.approx(fit.tvalues[0], rel=1e-3, abs=1e-3)
    assert wald["pvalue"] == pytest.approx(2 * stats.t.sf(abs(wald["z"]), fit.df_resid), abs=1e-300)
    assert (wald["n0"], wald["x0"]) == (np.sum(used & ~clone), pytest.approx(counts[used & ~clone].mean()))


def test_a_numeric_covariate_is_adjusted_for():
    rng = np.random.default_rng(0)
    stress, clone = rng.normal(size=4000), np.arange(4000) < 30
    stress[clone] += 1.5
    counts = negative_binomial(rng, 8 * np.exp(0.5 * stress), 10)
    adata, keys = named_adata(counts[:, None], depth=1000, stress=stress), {"theta": 10, "depth_column": "depth"}
    plain, adjusted = (
        compare_clones(adata, assigned(k=range(30)), PAIR, covariates=own, **keys).iloc[0] for own in ([], ["stress"])
    )
    assert plain["pvalue"] < 1e-5 < 0.01 < adjusted["pvalue"]
    assert adjusted["lfc"] == pytest.approx(
        glm(counts, [clone, stress, np.ones(4000)], np.ones(4000), 10).params[0] / np.log(2), abs=0.02
    )


@pytest.mark.parametrize(
    ("cells", "size", "positive", "seen"),
    [(2000, 20, 200, 8), (2000, 400, 200, 65), (300, 150, 60, 15), (5000, 12, 2500, 0), (60, 30, 20, 19)],
)
def test_tail_agrees_with_the_hypergeometric(cells, size, positive, seen):
    """With counts of zero or one and equal depths, the permutation test is Fisher's."""
    counts = np.zeros((cells, 1), int)
    counts[:seen], counts[size : size + positive - seen] = 1, 1
    side = "greater" if seen / size > positive / cells else "less"
    row = compare_clones(
        named_adata(counts, depth=1), assigned(k=range(size)), PAIR, depth_column="depth", theta=50, alternative=side
    ).iloc[0]
    exact = stats.fisher_exact([[seen, size - seen], [positive - seen, cells - size - positive + seen]], side).pvalue
    assert exact < 0.01
    assert 1 / 1.5 < row["pvalue"] / exact < 2


def test_every_possible_clone_holds_the_level():
    """All 9,880 clones of three among 40 heavy-tailed cells."""
    counts = np.floor(np.random.default_rng(0).lognormal(1.5, 1.2, (40, 1)))
    clones = assigned(**{f"k{n}": cells for n, cells in enumerate(combinations(range(40), 3))})
    pvalues = compare_clones(named_adata(counts, depth=1), clones, "all", depth_column="depth", theta=5)["pvalue"]
    assert 0.035 < (pvalues < 0.05).mean() < 0.06
    assert (pvalues < 0.002).mean() < 0.003


def test_only_the_default_test_finds_a_knockout():
    counts = simulate_counts(np.full(1000, 1000), [0.057, 0.5]).toarray()
    counts[:21, 0] = 0
    default, wald = (
        compare_clones(named_adata(counts), assigned(k=range(21)), PAIR, test=test).iloc[0]
        for test in ("calibrated", "decal")
    )
    assert default["pvalue"] < 1e-20
    assert default["lfc_lower"] == -np.inf < default["lfc"] < default["lfc_upper"] < -5
    assert wald["pvalue"] > 0.9


def test_dispersions_are_maximum_likelihood_and_smoothed_to_the_truth():
    rng = np.random.default_rng(0)
    counts = simulate_counts(rng.lognormal(9, 0.4, 2000), rng.lognormal(-8.5, 1.2, 400), theta=4).toarray()
    table = analyse_clones(named_adata(counts), assigned(k=range(5)), PAIR).summary.dispersion
    assert table["theta"][table["mu"] > 0.3].between(3.4, 4.8).all()
    for gene in table["mu"].nlargest(200).index[::40]:
        mean = counts.sum(1) * counts[:, gene].sum() / counts.sum()
        best = optimize.minimize_scalar(
            lambda t, y=counts[:, gene], m=mean: -stats.nbinom.logpmf(y, t, t / (t + m)).sum(), bounds=(0.5, 50)
        )
        assert table["raw_theta"][gene] == pytest.approx(best.x, rel=0.01)


@pytest.mark.parametrize("test", ["calibrated", "decal"])
@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_intervals_agree_with_pvalues_and_cover_the_truth(test, alternative):
    experiment = simulate_experiment(
        cells=4000, genes=3000, n_clones=60, lfc=[-1, 1], genes_per_lfc=5, null_genes=60, min_mu=0.1
    )
    table = compare_clones(*experiment, test=test, alternative=alternative, min_x=0).dropna(subset="pvalue")
    assert (((table["lfc_lower"] > 0) | (table["lfc_upper"] < 0)) == (table["pvalue"] < 0.05)).all()
    assert table["lfc"].between(table["lfc_lower"], table["lfc_upper"]).all()
    assert 0.93 < table["expected_lfc"].between(table["lfc_lower"], table["lfc_upper"]).mean() < 0.99


def test_reproduces_the_r_package(shared):
    folder = shared / "clones" / "decal_simulated"
    inputs = read_tenx(folder), read_tsv(folder / "clones.tsv"), read_tsv(folder / "pairs.tsv")
    expected, theta = read_tsv(folder / "decal_result.tsv"), read_tsv(folder / "decal_theta.tsv", index_col=0)["theta"]
    table = compare_clones(*inputs, test="decal", theta=theta)
    for column in expected.select_dtypes("number"):
        np.testing.assert_allclose(table[column], expected[column], rtol=2e-3, atol=1e-3, err_msg=column)
    own = compare_clones(*inputs, test="decal")
    assert (own["significant"] == (expected["p_adjusted"] < 0.05)).mean() >= 0.97
    assert np.abs(np.log(own["theta"] / 100)).mean() < np.abs(np.log(expected["theta"] / 100)).mean()


def test_finds_gasperinis_positive_controls(shared):
    folder = shared / "clones" / "gasperini_k562"
    table = compare_clones(
        read_tenx(folder),
        read_tsv(folder / "assignments.tsv"),
        read_tsv(folder / "positive_pairs.tsv"),
        clone_column="target",
    )
    assert (table["significant"] & (table["lfc"] < 0)).sum() >= 8


def test_deep_random_clones_of_real_cells_make_no_discovery(shared):
    adata, rng = read_tenx(shared / "clones" / "pbmc3k"), np.random.default_rng(0)
    depth = np.asarray(adata.X.sum(1)).ravel()
    rows = [
        (cell, clone)
        for clone in range(20)
        for cell in rng.choice(adata.obs_names, rng.integers(2, 31), False, depth / depth.sum())
    ]
    default, wald = (
        compare_clones(adata, pd.DataFrame(rows, columns=["cell", "clone"]), "all", test=test, min_x=0)
        for test in ("calibrated", "decal")
    )
    assert default["significant"].sum() <= 1 < 50 < wald["significant"].sum()
