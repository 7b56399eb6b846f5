import numpy as np
import pytest
from helpers import cytoshift, read_tenx, read_tsv
from scipy import stats

import cytoshift as api
from cytoshift.config.clone_inputs import MatrixInputs
from cytoshift.io.matrices.matrix import open_matrix


def test_counts_have_the_models_means_and_variances():
    mean, theta = np.array([0.02, 0.7, 3, 19, 21, 400]), np.array([2, 0.3, 50, 1, 5, 20])
    lfc = np.array([0, 1, -1, 0, 0, 2])
    counts = api.simulate_counts(np.full(200_000, 1000), mean / 1000 / 2.0**lfc, lfc, theta).toarray()
    variance = mean + mean**2 / theta
    assert np.abs((counts.mean(0) - mean) / np.sqrt(variance / 200_000)).max() < 4
    np.testing.assert_allclose(counts.var(0), variance, rtol=0.06)
    np.testing.assert_allclose((counts == 0).mean(0), stats.nbinom.pmf(0, theta, theta / (theta + mean)), atol=0.004)


def test_counts_from_data_keep_depths_means_and_dispersions():
    real = api.simulate_experiment(cells=3000, genes=200, depth=2000, theta_sd=1, lfc=[]).adata
    new = api.simulate_counts_from_data(real, seed=2)
    a, b = real.X.toarray(), new.X.toarray()
    assert list(new.obs_names) == list(real.obs_names)
    assert (a != b).mean() > 0.3
    assert np.corrcoef(a.sum(1), b.sum(1))[0, 1] > 0.9
    common = a.mean(0) > 2
    np.testing.assert_allclose(b.mean(0)[common], a.mean(0)[common], rtol=0.12)
    assert np.median(np.abs(np.log(b.var(0) / a.var(0))[common])) < 0.1


def test_given_depths_shares_and_dispersions_are_used():
    adata = api.simulate_experiment(depth=[1000] * 4000, shares=[0.01, 0.02, 0.04], theta=1e6, lfc=[0]).adata
    np.testing.assert_allclose(adata.X.toarray().var(0), [10, 20, 40], rtol=0.1)
    new = api.simulate_counts_from_data(adata, lfc=1, theta=2, genes=2)
    mean = 2 * adata[:, new.var_names].X.toarray().mean(0)
    np.testing.assert_allclose(new.X.toarray().var(0), mean + mean**2 / 2, rtol=0.2)


def test_clones_have_the_sizes_asked_for():
    cells = [f"c{n}" for n in range(500)]
    exact = api.simulate_clones(cells, clone_sizes=[3, 50, 7])
    assert exact.groupby("clone").size().tolist() == [3, 50, 7]
    ranged = api.simulate_clones(cells, n_clones=40, clone_size=[4, 6])
    assert set(ranged.groupby("clone").size()) == {4, 5, 6}
    assert ranged["cell"].is_unique


def test_expected_lfc_is_what_the_counts_show():
    adata, assignments, pairs = api.simulate_experiment(
        cells=4000, genes=500, clone_sizes=[1000], min_mu=5, genes_per_lfc=3, null_genes=5, depth_sd=0
    )
    inside, counts = adata.obs_names.isin(assignments["cell"]), adata[:, pairs["gene"].tolist()].X.toarray()
    np.testing.assert_allclose(
        np.log2(counts[inside].mean(0) / counts[~inside].mean(0)), pairs["expected_lfc"], atol=0.15
    )


def test_composition_has_the_variation_asked_for():
    keys = {"proportions": {"a": 1, "b": 3}, "cells": 100_000, "samples": 3000, "lfc": {"a": 1}}
    counts, _ = api.simulate_composition(sd=0.2, donor_sd=0.5, paired=True, **keys)
    control, treated = np.log(counts["a"] / counts["b"]).to_numpy().reshape(2, -1)
    assert (control.mean(), (treated - control).mean()) == pytest.approx((np.log(1 / 3), np.log(2)), abs=0.05)
    assert (control.var(), (treated - control).var()) == pytest.approx((2 * (0.2**2 + 0.5**2), 4 * 0.2**2), rel=0.1)


def test_a_fit_can_be_simulated_from():
    keys = {"proportions": {"a": 5, "b": 3, "c": 1, "d": 1, "e": 1}, "sd": 0.4}
    fit = api.compare_composition(*api.simulate_composition(samples=20, **keys), formula="~ 1", chains=2, draws=1000)
    counts, _ = api.simulate_composition(fit, samples=500)
    assert np.log(counts["a"] / counts["b"]).std() == pytest.approx(0.4 * np.sqrt(2), rel=0.35)


def test_the_command_writes_what_the_api_returns(tmp_path):
    options = ["--cells", 300, "--genes", 200, "--n-clones", 5, "--lfc", "-1,2", "--batches", 2, "--seed", 4]
    cytoshift("simulate", "clones", tmp_path / "mtx", *options)
    cytoshift("simulate", "clones", tmp_path / "h5", "--h5", *options)
    adata, _, pairs = api.simulate_experiment(cells=300, genes=200, n_clones=5, lfc=[-1, 2], batches=2, seed=4)
    assert (read_tenx(tmp_path / "mtx/clones/matrix").X != adata.X).nnz == 0
    assert read_tsv(tmp_path / "mtx/clones/pairs.tsv")["gene"].tolist() == pairs["gene"].tolist()
    slabs = open_matrix(MatrixInputs(matrix=tmp_path / "h5/clones/matrix.h5")).slabs()
    np.testing.assert_array_equal(np.concatenate([slab.value for slab in slabs]), adata.X.data)
    assert "No problems found" in cytoshift("check", tmp_path / "h5/config.yaml").stdout
