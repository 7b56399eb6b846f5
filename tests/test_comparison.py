"""Who is compared with whom: confounded batches, selected cells, moved totals, large clones and cell types."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import assigned, named_adata, read_tenx, read_tsv

from cytoshift import UserError, analyse_clones, compare_clones, simulate_counts
from cytoshift.report.findings.clones import clones_answer

CLONE = np.repeat(np.arange(12), 60)
CLONES = assigned(**{f"k{number:02}": np.flatnonzero(number == CLONE) for number in range(12)})
CARRIERS = pd.DataFrame({"clone": ["k00", "k01", "k02", "k03"], "alteration": "del"})


def alteration_in(batch, inherited=0.0):
    """The first four clones have a gene down eightfold, and the batches differ in it threefold."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(200 * np.exp(rng.normal(0, inherited, 12))[CLONE] * 3.0**batch / np.where(CLONE < 4, 8, 1))
    keys = {"alterations": CARRIERS, "covariates": "batch", "depth_column": "depth", "theta": 1e4}
    analysis = analyse_clones(named_adata(counts[:, None], depth=1, batch=batch), CLONES, "all", **keys)
    return analysis.alterations.iloc[0], counts


def test_carriers_that_fill_a_library_are_not_tested():
    row, _ = alteration_in((CLONE >= 4).astype(int))
    assert row["status"] == "too few other clones in the same batches"
    assert np.isnan([row["lfc"], row["pvalue"]]).all()


def test_carriers_that_nearly_fill_a_library_are_tested_like_a_regression_on_clones():
    batch = (CLONE >= 6).astype(int)
    row, counts = alteration_in(batch, inherited=0.3)
    design = np.column_stack([np.arange(12) < 4, np.ones(12), batch[::60]])
    fit = sm.OLS(np.log2(counts.reshape(12, 60).mean(1)), design).fit()
    assert row["lfc"] == pytest.approx(fit.params[0], abs=0.02)
    assert [row["lfc_lower"], row["lfc_upper"]] == pytest.approx(fit.conf_int()[0], abs=0.05)
    assert (row["n1"], row["n0"]) == (240, 480)


def test_clones_that_lie_unevenly_in_two_libraries_keep_their_effect():
    row, _ = alteration_in(((np.arange(720) % 60 < 6) == (CLONE < 4)).astype(int))
    assert row["lfc"] == pytest.approx(-3, abs=0.05)
    assert row["significant"]


def test_min_mu_goes_by_the_selected_cells():
    counts = np.zeros((5000, 1), int)
    counts[20:100, 0] = np.random.default_rng(0).poisson(2, 80)
    adata, rare = named_adata(counts, depth=1), pd.DataFrame({"cell": [f"c{cell}" for cell in range(100)]})
    row = compare_clones(adata, assigned(k=range(20)), "all", cells=rare, depth_column="depth").iloc[0]
    assert row["mu"] == pytest.approx(counts[:100].mean())
    assert row["pvalue"] < 1e-8


def test_a_gene_that_one_small_clone_switches_on_is_tested_there():
    counts = simulate_counts(np.full(4000, 1000), [1e-6, 1e-6, *[0.01] * 30]).toarray()
    counts[:10, 0], counts[10, 1] = 5, 60  # the second is one odd cell
    table = compare_clones(named_adata(counts), assigned(k=range(10), other=range(10, 20)), ["g0", "g1"])
    assert list(table["status"]) == ["tested", *["mean count below min_mu"] * 3]
    assert table["p_adjusted"][0] < 1e-10


@pytest.mark.parametrize("cells", [30, 600])
def test_a_shift_of_many_abundant_genes_leaves_the_others_alone(cells):
    rng = np.random.default_rng(0)
    shares, effects = np.sort(rng.lognormal(0, 1.5, 1000))[::-1], np.zeros((3000, 1000))
    effects[:cells, :80] = -1
    counts = simulate_counts(rng.lognormal(9, 0.3, 3000), shares / shares.sum(), effects, theta=30)
    table = compare_clones(named_adata(counts), assigned(k=range(cells)), "all")
    assert table["significant"][:80].all()
    assert table["significant"][80:].sum() <= 10
    assert table["lfc"][:80].median() == pytest.approx(-1, abs=0.05)


def test_random_cells_of_a_panel_keep_their_totals(shared):
    adata = read_tenx(shared / "clones" / "schraivogel_tapseq")
    adata.obs["clone"] = np.random.default_rng(0).integers(0, 60, adata.n_obs).astype(str)
    assert compare_clones(adata)["significant"].sum() <= 2


@pytest.mark.parametrize("sizes", [[800, 400, 400, 400], [800, *[60] * 10], [800, 300]])
def test_a_change_in_a_large_clone_does_not_show_in_the_others(sizes):
    counts = np.random.default_rng(0).poisson(np.where(np.arange(2000) < 800, 40, 10))[:, None]
    clones = assigned(**{f"k{n:02}": range(sum(sizes[:n]), sum(sizes[: n + 1])) for n in range(len(sizes))})
    table = compare_clones(named_adata(counts, depth=1), clones, "all", depth_column="depth", theta=100)
    assert table["lfc"][0] == pytest.approx(2, abs=0.05)
    assert table["lfc"][1:].abs().max() < 0.2
    assert list(table["n0"][1:] + table["n1"][1:]) == [1200] * (len(sizes) - 1)


def test_a_cell_that_is_in_another_clone_too_is_no_control():
    counts = np.random.default_rng(0).poisson(np.repeat([1, 10], [100, 200]))[:, None]
    clones = assigned(k=range(100), control=range(50, 200), other=range(200, 300))
    table = compare_clones(named_adata(counts, depth=1), clones, "all", controls="control", depth_column="depth")
    other = table.set_index("clone").loc["other"]
    assert other["n0"] == 100
    assert other["lfc"] == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize("controls", [[], ["k0*", "k1*"]])
def test_many_clones_that_change_one_gene_stand_out_among_clones(controls):
    rng, clone = np.random.default_rng(0), np.repeat(np.arange(90), 25)
    real = (np.arange(90) >= 60)[:, None] & (np.arange(60) < 10)
    counts = rng.poisson((10 * np.exp(rng.normal(0, 0.15, real.shape)) * np.where(real, 0.25, 1))[clone])
    adata = named_adata(counts, depth=1, clone=[f"k{number:02}" for number in clone])
    called = compare_clones(adata, controls=controls, depth_column="depth")["p_adjusted_between"] < 0.05
    assert called[real.T.ravel()].mean() > 0.9
    assert called[~real.T.ravel()].sum() < 0.08 * called.sum()


def test_a_list_of_genes_keeps_the_depth_and_a_subset_is_refused():
    effects = np.zeros((600, 300))
    effects[:60, 0] = -1.5
    counts = simulate_counts(np.full(600, 3000), [0.03, *[0.003] * 299], effects)
    adata, clones, genes = named_adata(counts), assigned(k=range(60)), ["g0", "g1", "g2", "g3"]
    table = compare_clones(adata, clones, genes)
    assert list(table["gene"]) == genes
    assert table["lfc"][0] == pytest.approx(-1.5, abs=0.1)
    with pytest.raises(UserError, match=r"subset of 4 genes.*pairs="):
        compare_clones(adata[:, genes], clones, "all")
    assert "only 4 genes" in analyse_clones(adata[:, genes].copy(), clones, "all").summary.facts["notes"][0]
    adata.obs["total_counts"] = counts.sum(1).A1
    with pytest.raises(UserError, match="depth_column='total_counts'"):
        compare_clones(adata[:, genes].copy(), clones, "all")
    followed = compare_clones(adata[:, genes].copy(), clones, "all", depth_column="total_counts")
    assert followed["lfc"][0] == pytest.approx(-1.5, abs=0.15)


def test_cell_types_tell_a_changed_fate_from_a_changed_gene():
    rng, cell = np.random.default_rng(0), np.arange(1000)
    mast = rng.random(1000) < np.where(cell < 100, 0.8, 0.1)
    counts = rng.poisson(np.column_stack([np.where(mast, 30, 1), np.where(mast & (cell < 100), 20, 5)]))
    types = np.where(cell >= 990, None, np.where(mast, "Mast", "Other"))
    adata, clones = named_adata(counts, depth=1, type=types), assigned(k=range(100))
    analysis = analyse_clones(adata, clones, "all", by="type", depth_column="depth", theta=50)
    table = analysis.by_type.set_index(["gene", "cell_type"])
    assert analysis.results["significant"].all()
    assert table["lfc"]["g0"].abs().max() < 0.5
    assert list(table["significant"]["g1"]) == [True, True, False]
    selected = pd.DataFrame({"cell": adata.obs_names[types == "Mast"]})
    alone = compare_clones(adata, clones, ["g1"], cells=selected, depth_column="depth", theta=50).iloc[0]
    for column in ("n1", "n0", "lfc", "pvalue"):
        assert table[column]["g1", "Mast"] == pytest.approx(alone[column], rel=1e-6, abs=0)
    assert analysis.types.explained[["gene", "cell_type"]].to_numpy().tolist() == [["g0", "Mast"]]
    assert analysis.types.facts["untyped_cells"] == 10


def test_depth_that_was_mended_for_a_clones_fates_is_not_carried_into_the_types():
    rng = np.random.default_rng(0)
    mast = rng.random(2000) < np.where(np.arange(2000) < 400, 0.9, 0.1)
    effects = np.outer(mast, np.arange(300) < 30) * 2.5
    counts = simulate_counts(rng.lognormal(8, 0.3, 2000), np.full(300, 1 / 300), effects)
    analysis = analyse_clones(named_adata(counts, mast=mast), assigned(k=range(400)), "all", by="mast")
    assert analysis.summary.facts["repairs"] == ["depth"]
    assert analysis.by_type["significant"].sum() <= 1
    assert analysis.by_type["lfc"].median() == pytest.approx(0, abs=0.02)


def test_the_summary_puts_mast_cell_genes_down_to_fate(shared):
    folder = shared / "clones" / "larry"
    tables = read_tsv(folder / "clones.tsv"), "all"
    analysis = analyse_clones(read_tenx(folder), *tables, cells=read_tsv(folder / "cells.tsv"), by="state_info")
    answer = clones_answer(analysis.summary, analysis.checks, analysis.types)
    (said,) = (sentence for sentence in answer.findings if "fates explain" in sentence)
    assert {"Gzmb", "Cma1", "Mast"} <= set(said.replace(",", " ").split())
    # The warning quotes the figure that failed.
    failed = analysis.checks.verdicts.iloc[0]
    assert failed["share_judged"] > 1.25 * failed["judged_at"]
    assert f"{failed['share_judged']:.1%} of p-values were below 0.05, where at most 5%" in answer.alarms[0]
