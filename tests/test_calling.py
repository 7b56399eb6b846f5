"""Calling guides and lineage clones from raw UMI counts."""

import itertools

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import cytoshift as command
from helpers import named_adata, read_tsv, write_config, write_tenx
from scipy import sparse

import cytoshift
from cytoshift import UserError, call_clones, call_guides
from cytoshift.clones.calling.multiplicity import weigh_within_cells
from cytoshift.clones.calling.quality import describe_calls
from cytoshift.clones.calling.sources import call_from_files, source_of
from cytoshift.config.calling import CallingJob
from cytoshift.config.run import Config
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.pipeline.check import check_config
from cytoshift.pipeline.steps import plan_run
from cytoshift.report.calling.section import calling_section
from cytoshift.report.findings.calling import calling_answer

# One process compiles the kernels for all of these.
pytestmark = pytest.mark.xdist_group("calling")


def rows(table):
    return set(zip(table["cell"], table["clone"], strict=True))


def groups(table):
    return {frozenset(own) for _, own in table.groupby("clone")["cell"]}


def pairs(*labels):
    sizes = pd.concat(labels, axis=1, ignore_index=True).value_counts()
    return (sizes * (sizes - 1) // 2).sum()


def sequences(count, length=20, seed=0):
    return ["".join(own) for own in np.random.default_rng(seed).choice(list("ACGT"), (count, length))]


def tenx_cells(count):
    return [f"{own}-1" for own in sequences(count, 16, seed=1)]


def clean_umis(n_clones=30, size=8):
    """Clones of two barcodes each, without noise. Cell `3.5` is the sixth of the fourth clone."""
    rng, barcodes = np.random.default_rng(0), sequences(2 * n_clones)
    table = [(f"{own // 2}.{cell}", barcodes[own]) for own in range(2 * n_clones) for cell in range(size)]
    return pd.DataFrame(table, columns=["cell", "barcode"]).assign(umis=rng.integers(10, 40, len(table)))


def with_rows(table, *more):
    return pd.concat([table, pd.DataFrame(more, columns=table.columns)], ignore_index=True)


def called_from(**keys):
    job = CallingJob(**keys)
    matrix = open_matrix(job)
    return call_from_files(matrix, job, source_of(matrix, job))


def test_weighing_within_a_cell_is_the_sum_over_all_sets_of_guides():
    alone, tilt = np.array([0.3, 0.9, 0.05, 0.6], np.float32), np.array([0.2, 2.0, 0.5, 0.1, 0.1, 0.1])
    sets = np.array(list(itertools.product([0, 1], repeat=4)))
    weight = np.where(sets, alone, 1 - alone).prod(axis=1) * tilt[sets.sum(axis=1)]
    weighed = alone.copy()
    cells_with = weigh_within_cells(np.array([0, 4]), weighed, tilt)
    assert weighed == pytest.approx(weight @ sets / weight.sum(), rel=1e-5)
    assert cells_with == pytest.approx(np.bincount(sets.sum(axis=1), weight, 6) / weight.sum(), rel=1e-5)


@pytest.mark.parametrize(
    "keys",
    [
        {"umis": 8, "stray": 0.4},
        {"guides_per_cell": 8, "umis": 20, "stray": 0.25},
        {"stray": 0.3, "stray_spread": 1},
        {"n_guides": 6, "umis": 100, "stray": 0.2},
        {"umis": 60, "burst": 2},
    ],
)
def test_guide_calls_are_precise_and_beat_the_best_threshold(keys):
    adata, truth = cytoshift.simulate_guides(**keys)
    calls, true = call_guides(adata), rows(truth)
    entries = adata.X.tocoo()
    is_true = np.array(
        [own in true for own in zip(adata.obs_names[entries.row], adata.var_names[entries.col], strict=True)]
    )
    best = min(((entries.data >= least) != is_true).sum() for least in range(1, 40)) + len(true) - is_true.sum()
    assert len(rows(calls) ^ true) < best
    wrong = len(rows(calls) - true) / len(calls)
    assert wrong < 0.02
    assert wrong == pytest.approx(1 - calls["probability"].mean(), abs=0.012)


def test_each_library_has_its_own_noise_and_one_without_signal_gets_no_calls(caplog):
    deep, shallow = (
        cytoshift.simulate_guides(cells=1500, n_guides=20, umis=umis, stray=stray).adata
        for umis, stray in ((400, 0.3), (8, 0.02))
    )
    empty = anndata.AnnData(np.random.default_rng(0).poisson(0.3, deep.shape), deep.obs, deep.var)
    merged = anndata.concat({"deep": deep, "shallow": shallow, "empty": empty}, label="lane", index_unique="/")
    calls = call_guides(merged, library_column="lane")
    for name, alone in (("deep", deep), ("shallow", shallow)):
        own = calls[calls["cell"].str.endswith(name)]
        assert rows(own.assign(cell=own["cell"].str.removesuffix(f"/{name}"))) == rows(call_guides(alone))
    assert not calls["cell"].str.endswith("empty").any()
    assert "'empty' hold no usable signal" in caplog.text


@pytest.mark.parametrize("mean", [0.02, 0.5, 20])
def test_noise_alone_is_refused_and_a_fixed_threshold_still_works(mean):
    rng = np.random.default_rng(0)
    counts = rng.poisson(mean * np.outer(rng.lognormal(0, 0.5, 1000), rng.lognormal(0, 0.5, 30)))
    with pytest.raises(UserError, match=r"no usable signal.*min_umis"):
        call_guides(named_adata(counts))
    with pytest.raises(UserError, match="no usable signal"):
        call_clones(named_adata(counts))
    assert len(call_guides(named_adata(counts), min_umis=2)) == (counts >= 2).sum()


def test_a_guide_that_contaminates_every_cell_is_not_given_to_all():
    adata, truth = cytoshift.simulate_guides(n_guides=30, umis=80)
    counts = adata.X.toarray()
    counts[:, 0] += np.random.default_rng(0).poisson(15, adata.n_obs)
    calls = call_guides(anndata.AnnData(counts, adata.obs, adata.var))
    assert len(rows(calls) - rows(truth)) < 0.01 * len(calls)
    assert (calls["clone"] == "guide01").sum() > 0.6 * (truth["clone"] == "guide01").sum()


def test_a_clone_that_has_taken_over_is_still_found():
    big = pd.DataFrame(
        [(f"big{cell}", own) for cell in range(2000) for own in sequences(3, seed=9)], columns=["cell", "barcode"]
    )
    umis = pd.concat([clean_umis(), big.assign(umis=np.random.default_rng(0).integers(10, 40, len(big)))])
    assert call_clones(umis)["clone"].value_counts().tolist() == [2000] + [8] * 30


@pytest.mark.parametrize("n_guides", [1, 2, 10])
def test_counts_without_noise_are_all_called(n_guides):
    counts = np.zeros((60, n_guides), int)
    counts[np.arange(60), np.arange(60) % n_guides] = np.random.default_rng(0).integers(10, 60, 60)
    assert call_guides(named_adata(counts))["umis"].tolist() == counts.sum(axis=1).tolist()


def test_simulated_lineages_are_recovered():
    umis, truth = cytoshift.simulate_barcodes(cells=6000, library_size=50_000)
    called = truth["cell"].map(call_clones(umis).set_index("cell")["clone"])
    single, true = called[~truth["doublet"]], truth["clone"][~truth["doublet"]]
    assert pairs(single, true) / pairs(single) > 0.98
    assert pairs(single, true) / pairs(true[truth["seen"]]) > 0.96
    assert called[truth["doublet"]].isna().mean() > 0.7


def test_doublets_do_not_chain_clones_of_many_barcodes():
    umis, truth = cytoshift.simulate_barcodes(cells=1000, n_clones=50, barcodes_per_clone=20, doublets=0.1)
    single = truth[~truth["doublet"]].merge(call_clones(umis), on="cell", suffixes=("", "_called"))
    assert len(single) > 850
    assert (single.groupby("clone_called")["clone"].nunique() == 1).all()


def test_misreads_dropout_doublets_and_a_common_barcode():
    clean, barcodes = clean_umis(), sequences(61)
    misread = ("A" if barcodes[0][0] != "A" else "C") + barcodes[0][1:]
    umis = with_rows(
        clean,
        ("only misread", misread, 20),
        ("0.0", misread, 2),
        ("dropout", barcodes[2], 20),
        *[("doublet", barcodes[own], 20) for own in (4, 5, 6, 7)],
        *[(f"{clone}.{cell}", barcodes[60], 20) for clone in range(10, 20) for cell in range(8)],
        *[(f"only common {cell}", barcodes[60], 20) for cell in range(3)],
    )
    calls = call_clones(umis)
    expected = clean.assign(clone=clean["cell"].str.split(".").str[0])[["cell", "clone"]]
    assert groups(calls) == groups(with_rows(expected, ("only misread", "0"), ("dropout", "1")))
    assert calls.set_index("cell")["umis"]["0.0"] == umis["umis"][umis["cell"] == "0.0"].sum()


def test_cells_with_one_shared_barcode_do_not_join_a_clone_that_holds_two():
    shared, own = sequences(2, seed=7)
    both = [(f"both{cell}", barcode, 20) for cell in range(100) for barcode in (shared, own)]
    umis = with_rows(clean_umis(), *both, *[(f"lone{cell}", shared, 20) for cell in range(30)])
    clone = call_clones(umis).set_index("cell")["clone"]
    assert set(clone.index[clone == clone["both0"]]) == {f"both{cell}" for cell in range(100)}


def test_a_fixed_threshold_and_a_library_without_signal_leave_cells_out():
    umis = clean_umis().assign(library="good")
    faint = umis.assign(umis=1, library="faint")
    assert set(call_clones(pd.concat([umis, faint]))["library"]) == {"good"}
    assert len(call_clones(pd.concat([umis, faint]), min_umis=1)) == 480


def test_a_whitelist_drops_other_barcodes_and_a_wrong_one_is_refused(tmp_path):
    umis, listed = clean_umis(), sequences(60)[2:]
    (tmp_path / "list.txt").write_text("\n".join(listed))
    for whitelist in (listed, tmp_path / "list.txt"):
        assert set(call_clones(umis, whitelist)["cell"]) == set(umis["cell"][~umis["cell"].str.startswith("0.")])
    with pytest.raises(UserError, match="whitelist: it lacks"):
        call_clones(umis, sequences(60, seed=5))


def test_barcodes_in_small_letters_are_the_same_sequences():
    umis = clean_umis()
    mixed = umis.assign(barcode=umis["barcode"].where(np.arange(len(umis)) % 3 > 0, umis["barcode"].str.lower()))
    assert call_clones(mixed, [own.lower() for own in sequences(60)]).equals(call_clones(umis))


def test_every_layout_of_barcode_counts_gives_the_same_clones():
    umis = clean_umis()
    umis["cell"] = np.array(tenx_cells(240))[pd.factorize(umis["cell"])[0]]
    wide = umis.pivot(index="cell", columns="barcode", values="umis").fillna(0).astype(int)
    molecules = umis.loc[umis.index.repeat(umis["umis"])].drop(columns="umis").set_axis(["Cell.BC", "Cell.Tag"], axis=1)
    molecules["UMI"] = sequences(len(molecules), 12)
    layouts = [
        wide,
        wide.T,
        wide.reset_index(),
        anndata.AnnData(sparse.csr_matrix(wide), pd.DataFrame(index=wide.index), pd.DataFrame(index=wide.columns)),
        umis.set_axis(["cellBC", "BC", "count"], axis=1).sample(frac=1, random_state=0),
        pd.concat([molecules, molecules]),
    ]
    expected = call_clones(umis)
    for layout in layouts:
        calls = call_clones(layout)
        assert groups(calls) == groups(expected)
        assert calls["umis"].sum() == umis["umis"].sum()


def test_a_clone_spans_samples_whose_cells_share_names():
    umis = clean_umis()
    later = umis.assign(barcode=np.roll(umis["barcode"], 16))
    calls = call_clones(pd.concat([umis.assign(sample="a"), later.assign(sample="b")]))
    assert calls.groupby(["clone", "library"]).size().tolist() == [8] * 60


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda umis: umis.assign(umis=umis["umis"] / 7), "no number of UMIs"),
        (lambda umis: umis.assign(umis=1), "no usable signal"),
        (lambda umis: umis.assign(barcode=sequences(len(umis))), "no two cells share"),
        (lambda umis: umis.drop(columns="umis"), "no column 'umis'"),
        (lambda umis: umis[:0], "no rows"),
    ],
)
def test_useless_barcode_counts_are_refused(spoil, message):
    with pytest.raises(UserError, match=message):
        call_clones(spoil(clean_umis()))


def test_celltag_clones_agree_with_the_authors(shared):
    folder = shared / "barcodes"
    authors = pd.read_csv(folder / "celltag_timecourse/celltag_data.txt.gz", sep=" ")["CellTagD0"].dropna()
    authors = authors[authors.index.str.endswith("-6")].rename(lambda cell: cell[:-1] + "1")
    calls = call_clones(folder / "celltag_d15/umis.tsv.gz", folder / "celltag_d15/whitelist.csv.gz")
    assert pairs(calls.set_index("cell")["clone"].reindex(authors.index), authors) / pairs(authors) > 0.95
    assert len(calls) > len(authors)


def test_counts_that_trex_has_filtered_are_kept(shared):
    calls = call_clones(shared / "barcodes/trex_test/umi_count_matrix.csv")
    assert calls["clone"].value_counts().tolist() == [686, 8, 2]


def write_screen(folder, seed=1):
    """Ten genes, then gA to gD. gC has only stray UMIs and gD none. gA halves the first gene."""
    rng = np.random.default_rng(seed)
    guides = np.c_[rng.poisson(0.1, (200, 3)), np.zeros(200, int)]
    guides[:60, 0], guides[50:110, 1] = rng.poisson(40, (2, 60))
    genes = rng.poisson(20, (200, 10))
    genes[:60, 0] //= 2
    names = [f"gene{own}" for own in range(10)] + ["gA", "gB", "gC", "gD"]
    types = ["Gene Expression"] * 10 + ["CRISPR Guide Capture"] * 4
    write_tenx(folder, np.c_[genes, guides], tenx_cells(200), [f"ID{own}" for own in range(14)], names, types)
    return folder


def test_the_quality_tables_and_sentences_tell_the_truth(tmp_path):
    calls, _ = called_from(matrix=write_screen(tmp_path / "matrix"))
    result, cells = describe_calls(calls)
    assert result.cells_with == [90, 100, 10]
    assert result.groups[["guide", "cells", "cells_alone", "status"]].to_numpy().tolist() == [
        ["gA", 60, 50, "ok"],
        ["gB", 60, 50, "ok"],
        ["gC", 0, 0, "failed"],
        ["gD", 0, 0, "missing"],
    ]
    assert result.umis[["accepted", "stray"]].sum().tolist() == [120, calls.counts.umis.nnz - 120]
    assert cells["umis"].sum() + cells["stray_umis"].sum() == calls.counts.umis.sum()
    assert result.left_out["number"][result.left_out["what"] == "cells"].sum() == 90
    said = " ".join(calling_answer(result).findings)
    assert "50% carry one guide, 5% several, and in 45% none" in said
    assert "No UMI at all was seen of 1 guide: gD" in said
    assert calling_section(result).title == "Finding each cell's guides"


def test_files_for_each_library_meet_their_own_matrix(tmp_path):
    matrices = {name: write_screen(tmp_path / name, seed) for seed, name in enumerate("ab")}
    umis = clean_umis(n_clones=26)
    umis["cell"] = np.array(tenx_cells(208))[pd.factorize(umis["cell"])[0]]
    files = {"b": tmp_path / "b.csv", "a": tmp_path / "a.csv"}
    umis.assign(cell=umis["cell"].str.removesuffix("-1")).to_csv(files["a"], index=False)
    umis[:16].to_csv(files["b"], index=False)
    calls, raw = called_from(matrix=matrices, barcodes=files)
    assert raw.foreign_cells == 8
    assert calls.assignments["library"].value_counts().to_dict() == {"a": 200, "b": 8}
    assert calls.assignments["clone"].value_counts().tolist() == [16] + [8] * 24
    result, _ = describe_calls(calls, raw.foreign_cells)
    assert "208 of 400 cells (52%) are in 25 clones" in calling_answer(result).findings[0]
    with pytest.raises(UserError, match="several files"):
        called_from(matrix=matrices["a"], barcodes=list(files.values()))


def test_clones_in_obs_come_before_guide_rows(tmp_path):
    adata = named_adata(np.ones((4, 3)), clone=list("aabb"))
    adata.var["feature_types"] = ["Gene Expression", "Gene Expression", "CRISPR Guide Capture"]
    adata.write_h5ad(tmp_path / "m.h5ad")
    job = CallingJob(matrix=tmp_path / "m.h5ad")
    assert source_of(open_matrix(job), job) is None
    assert source_of(open_matrix(job), job.model_copy(update={"clone_column": "guide"})) == "matrix"


def test_check_knows_the_calls_before_a_run(tmp_path):
    clones = {"matrix": write_screen(tmp_path / "matrix"), "pairs": "all"}
    assert "2 guides" in check_config(Config.parse({"clones": clones}, "config"))[0]
    with pytest.raises(UserError, match="called 'NT'"):
        check_config(Config.parse({"clones": clones | {"controls": "NT"}}, "config"))
    with pytest.raises(UserError, match="Give only one"):
        Config.parse({"clones": clones | {"assignments": "a.csv", "barcodes": "b.csv"}}, "config")


def test_a_calling_key_reruns_only_what_follows(tmp_path):
    def recipes(**keys):
        config = Config.parse({"clones": {"matrix": matrix, "pairs": "all", **keys}}, "config")
        return {step.rule: step.recipe for step in plan_run(config, {}).steps}

    matrix = write_screen(tmp_path / "matrix")
    before, threshold, later_key = recipes(), recipes(min_umis=5), recipes(controls="gB", covariates="batch")
    assert {rule for rule in before if before[rule] == threshold[rule]} == {"store_counts", "estimate_dispersions"}
    assert later_key["call_assignments"] == before["call_assignments"]


def test_a_cell_ranger_folder_is_a_whole_screen(tmp_path):
    (tmp_path / "targets.csv").write_text("guide,target\ngA,tA\ngB,tB\ngC,tB\n")
    clones = {"matrix": str(write_screen(tmp_path / "matrix")), "pairs": "all", "alterations": "targets.csv"}
    command("run", write_config(tmp_path, {"clones": clones}), cwd=tmp_path)
    folder = tmp_path / "results" / "clones"
    calls, hits = read_tsv(folder / "assignments.tsv"), read_tsv(folder / "significant.tsv")
    assert calls["clone"].value_counts().to_dict() == {"gA": 60, "gB": 60}
    assert hits.sort_values("pvalue")[["clone", "gene"]].iloc[0].tolist() == ["gA", "ID0"]
    assert cytoshift.load_results(tmp_path / "results").calling.cells_with == [90, 100, 10]
    assert (tmp_path / "results" / "figures" / "calling.signal.svg").exists()
    again = {"matrix": clones["matrix"], "pairs": "all", "assignments": folder / "assignments.tsv"}
    assert "2 guides" in check_config(Config.parse({"clones": again}, "config"))[0]
