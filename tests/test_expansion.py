"""Clone sizes between conditions: the statistics against independent answers, designs, and diversity."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

import cytoshift
from cytoshift import UserError
from cytoshift.fates.expansion.negative_binomial import Regression, fit_clones

PAIRED = "~ condition + (1 | donor)"


def cells_from(counts, **covariates):
    """From clones x samples, and each sample's covariates."""
    counts = np.asarray(counts)
    clone, sample = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])
    labels = {"clone": np.char.add("c", clone.astype(str)), "sample": np.char.add("s", sample.astype(str))}
    return pd.DataFrame(labels | {name: np.asarray(values)[sample] for name, values in covariates.items()})


def errors(table, truth):
    """The share of calls that is false, and the share of changes that is found."""
    changed = table["clone"].isin(truth.query("log2_fold_change != 0")["clone"])
    return (~changed[table["significant"]]).mean(), table["significant"][changed].mean()


@pytest.mark.parametrize("phi", [0.01, 0.5, 5])
def test_the_fit_matches_statsmodels_and_skips_an_empty_block(phi):
    rng = np.random.default_rng(0)
    design, offset = rng.normal(size=(12, 2)), rng.normal(size=12)
    counts = np.r_[rng.negative_binomial(2, 0.05, 8), np.zeros(4)]
    fit = fit_clones(counts[None], Regression(design, offset, np.array([0, 4, 8, 12])), np.array([phi]))
    columns = np.column_stack([np.repeat(np.eye(2), 4, axis=0), design[:8]])
    family = sm.families.NegativeBinomial(alpha=phi)
    other = sm.GLM(counts[:8], columns, family, offset=offset[:8]).fit(method="newton", maxiter=200)
    assert fit.last[0, 0] == pytest.approx(other.params[-1], abs=0.01)
    assert fit.last_variance[0, 0] == pytest.approx(other.bse[-1] ** 2, rel=0.02)
    # The factorials of the counts are left out of the evidence, as no parameter enters them.
    adjusted = other.llf + np.linalg.slogdet(other.cov_params())[1] / 2 + special.gammaln(counts + 1).sum()
    assert fit.log_evidence[0, 0] == pytest.approx(adjusted, abs=0.02)


def test_one_sample_a_condition_gives_the_binomial_test_and_says_so():
    pairs = [(0, 10), (3, 20), (40, 70), (6, 1)]
    cells = cells_from([*pairs, *[(50, 50)] * 2000], condition=["a", "b"])
    with pytest.warns(UserWarning, match="only counting noise"):
        table = cytoshift.compare_clone_sizes(cells, formula="~ condition")
    exact = [stats.binomtest(after, before + after).pvalue for before, after in pairs]
    assert list(table["pvalue"][:4]) == pytest.approx(exact, rel=0.2)
    assert set(table["noise"]) == {"counting noise only"}
    assert list(np.sign(table["log2_fold_change"][:4])) == [1, 1, 1, -1]
    assert list(np.isinf(table["upper"][:4])) == [True, False, False, False]


def test_replicates_that_vary_hold_the_fdr_and_find_eightfold_changes():
    study = cytoshift.simulate_clone_sizes(size_sd=0, changing=0.2)
    analysis = cytoshift.analyse_clone_sizes(study.cells, formula="~ condition")
    false, found = errors(analysis.effects, study.truth)
    assert false < 0.08 and found > 0.9
    assert study.truth["log2_fold_change"].between(analysis.effects["lower"], analysis.effects["upper"]).mean() > 0.92
    assert set(analysis.effects["baseline"]) == {"before"}
    assert analysis.facts["dispersion"] == pytest.approx(0.4**2, rel=0.3)
    assert set(analysis.null_checks["verdict"]) == {"passed"}


def test_a_third_of_the_clones_growing_does_not_shrink_the_rest():
    study = cytoshift.simulate_clone_sizes(n_clones=300, changing=0.33, lfc=3)
    table = cytoshift.compare_clone_sizes(study.cells, formula="~ condition")
    assert abs(table["log2_fold_change"][study.truth["log2_fold_change"] == 0].mean()) < 0.1


@pytest.mark.filterwarnings("ignore:There are no replicates")
def test_a_shallow_sample_does_not_make_its_few_clones_look_grown():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.outer(rng.lognormal(3, 0.7, 500), [1, 0.02]))
    table = cytoshift.compare_clone_sizes(cells_from(counts, condition=["a", "b"]), formula="~ condition")
    assert (table["pvalue"] < 0.05).mean() < 0.05 and not table["significant"].any()


def test_pairing_finds_what_differences_between_donors_hide():
    study = cytoshift.simulate_clone_sizes(n_clones=300, donor_sd=1.5, size_sd=0, sd=0.3)
    false, found = errors(cytoshift.compare_clone_sizes(study.cells, formula=PAIRED), study.truth)
    assert false < 0.15 and found > 0.8
    with pytest.warns(UserWarning) as caught:
        assert cytoshift.compare_clone_sizes(study.cells, formula="~ condition")["significant"].mean() < 0.03
    assert "samples share their 'donor'" in str(caught[0].message)


def test_repeats_of_a_donor_are_no_replicates_of_a_comparison_between_donors():
    rng, donor = np.random.default_rng(0), np.repeat(np.arange(6), 3)
    counts = rng.poisson(20 * rng.lognormal(0, 0.5, (300, 6))[:, donor])
    cells = cells_from(counts, donor=np.char.add("d", donor.astype(str)), condition=np.where(donor < 3, "a", "b"))
    table = cytoshift.compare_clone_sizes(cells, formula=PAIRED)
    by_donor = cytoshift.compare_clone_sizes(cells, formula="~ condition", sample_column="donor")
    assert list(table["pvalue"]) == pytest.approx(list(by_donor["pvalue"]), rel=1e-3)
    assert (table["pvalue"] < 0.05).mean() < 0.1


@pytest.mark.parametrize("formula", ["~ day + (1 | donor)", "~ donor + day"])
def test_cell_rangers_clonotypes_are_followed_by_their_receptor_within_each_donor(formula):
    contigs, cells = {}, []
    for donor in "AB":
        for day, sizes in (("d0", [3, *[20] * 30]), ("d7", [90, *[20] * 30])):
            receptor = np.repeat(np.arange(31), sizes)
            # Cell Ranger numbers each library's clonotypes by size, and gives each chain a row.
            number = np.argsort(np.argsort(-np.array(sizes), kind="stable"))[receptor] + 1
            own = pd.DataFrame({"barcode": [f"ACGTACGTACGT{n}-1" for n in range(len(receptor))]})
            own["raw_clonotype_id"] = [f"clonotype{n}" for n in number]
            chains = [own.assign(cdr3_nt=[f"{donor}{chain}{n}" for n in receptor]) for chain in ("TRA", "TRB")]
            contigs[donor + day] = pd.concat(chains, ignore_index=True)
            cells.append(own[["barcode"]].assign(sample=donor + day, donor=donor, day=day))
    with pytest.warns(UserWarning, match="only counting noise"):
        table = cytoshift.compare_clone_sizes(pd.concat(cells), contigs, formula=formula)
    assert len(table) == 62 and list(table.query("significant")["cells"]) == [93, 93]
    assert table["log2_fold_change"].max() == pytest.approx(np.log2(89.5 / 3.5), abs=0.1)


@pytest.mark.filterwarnings("ignore:There are no replicates")
def test_diversity_and_overlap_at_equal_depth_match_subsampling():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.full(200, 0.5))
    counts = np.column_stack([rng.multinomial(cells, shares) for cells in (300, 3000, 10)])
    cells = cells_from(counts, condition=["a", "b", "c"])
    cells = pd.concat([cells, cells.head(7).assign(clone=None, sample="s1", condition="b")])
    analysis = cytoshift.analyse_clone_sizes(cells, formula="~ condition")
    draws = rng.multivariate_hypergeometric(counts[:, 1], 300, 2000)
    deep = analysis.diversity.set_index("sample").loc["s1"]
    assert (analysis.facts["depth"], deep["cells_without_clone"]) == (300, 7)
    assert deep["clones_at_depth"] == pytest.approx((draws > 0).sum(1).mean(), rel=0.005)
    assert deep["effective_clones"] == pytest.approx(np.exp(stats.entropy(draws, axis=1).mean()), rel=0.03)
    shared = ((draws > 0) & (counts[:, 0] > 0)).sum(1).mean()
    assert analysis.overlap["shared_at_depth"][0] == pytest.approx(shared, rel=0.005)
    assert np.isnan(analysis.diversity["clones_at_depth"][2])


def test_one_group_against_the_rest_gives_the_shares_of_both_sides():
    counts = np.array([[80, 80, 10, 10, 10, 10], *[[20] * 6] * 21])
    cells = cells_from(counts, group=list("aabbcc"))
    row = cytoshift.compare_clone_sizes(cells, formula="~ group", contrasts="rest").iloc[0]
    assert (row["level"], row["baseline"], row["clone"]) == ("a", "b + c", "c0")
    assert [row["share_in_level"], row["share_in_baseline"]] == pytest.approx([80 / 500, 10 / 430])
    assert row["log2_fold_change"] == pytest.approx(3, abs=0.1)


def test_a_sample_sheet_and_a_subset_give_the_same_table():
    cells = cytoshift.simulate_clone_sizes(n_clones=60).cells.drop(columns="donor")
    expected = cytoshift.compare_clone_sizes(cells, formula="~ condition")
    sheet = cells.groupby("sample")[["condition"]].first()
    more = pd.concat([cells.assign(lineage="T"), cells.head(99).assign(lineage="B")]).drop(
        columns=["condition", "cell"]
    )
    table = cytoshift.compare_clone_sizes(more, samples=sheet, formula="~ condition", subset={"lineage": "T"})
    pd.testing.assert_frame_equal(table, expected)


@pytest.mark.filterwarnings("ignore:There are no replicates")
def test_the_clones_that_take_over_celltag_are_found(shared):
    folder = shared / "barcodes/celltag_timecourse"
    tags, meta = (pd.read_csv(folder / f"{name}_data.txt.gz", sep=" ") for name in ("celltag", "meta"))
    cells = meta.rename(columns={"Reprogramming.Day": "day"}).assign(clone=tags["CellTagD0"])
    keys = {"sample_column": "day", "categorical": ["day"], "subset": {"day": [12, 28]}}
    table = cytoshift.compare_clone_sizes(cells, formula="~ day", **keys).set_index("clone")
    assert (table.loc[["493", "666", "709", "421"], "lower"] > 4).all()


@pytest.mark.parametrize(
    "change, formula, message",
    [
        ({}, "~ conditoin", "Did you mean 'condition'"),
        ({}, "~ condition + (1 + condition | donor)", "no random slope"),
        ({}, "~ 1", "compares nothing"),
        ({"sample": "one"}, "~ condition", "varies within sample"),
        ({"clone": None}, "~ condition", "no cell has a clone"),
    ],
)
def test_mistakes_are_named(change, formula, message):
    with pytest.raises(UserError, match=message):
        cytoshift.compare_clone_sizes(
            cytoshift.simulate_clone_sizes(n_clones=9).cells.assign(**change), formula=formula
        )


def test_a_trend_has_an_upper_end_unless_all_cells_are_in_the_last_sample():
    sizes = {f"c{own}": [20] * 6 for own in range(20)} | {"late": [0, 0, 0, 1, 30, 900], "last": [0, 0, 0, 0, 0, 50]}
    rows = [(name, day) for name, counts in sizes.items() for day, count in enumerate(counts) for _ in range(count)]
    table = cytoshift.compare_clone_sizes(
        pd.DataFrame(rows, columns=["clone", "day"]), formula="~ day", sample_column="day"
    )
    table = table.set_index("clone")
    assert table.loc["late", "lower"] < np.log2(30) < table.loc["late", "upper"] < 10
    assert table.loc["last", "upper"] == np.inf
