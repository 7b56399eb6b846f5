import gzip

import anndata
import h5py
import numpy as np
import pytest
import scipy.io
from helpers import named_adata, write_tenx
from scipy import sparse

from cytoshift import UserError
from cytoshift.clones.design.totals import gene_counts
from cytoshift.config.clone_inputs import MatrixInputs
from cytoshift.io.matrices import entries, market
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.io.matrices.store import open_store, write_store

COUNTS = np.random.default_rng(0).poisson(1.2, (9, 6))
CELLS, GENES = [f"c{n}" for n in range(9)], [f"g{n}" for n in range(6)]


@pytest.fixture(autouse=True)
def tiny_slabs(monkeypatch):
    monkeypatch.setattr(entries, "SLAB_ENTRIES", 7)
    monkeypatch.setattr(market, "_CHUNK_BYTES", 40)


def dense(path, **keys):
    matrix = open_matrix(MatrixInputs(matrix=path, **keys))
    cell, gene, count = map(np.concatenate, zip(*matrix.slabs(), strict=True))
    return sparse.coo_array((count, (cell, gene)), matrix.shape).toarray()


@pytest.mark.parametrize("zipped", [True, False])
def test_folders(tmp_path, zipped):
    folder = write_tenx(tmp_path / "outs" / "filtered_feature_bc_matrix", COUNTS, CELLS, GENES, zipped=zipped)
    for path in (folder, folder.parent, tmp_path, next(folder.glob("matrix*"))):
        np.testing.assert_array_equal(dense(path), COUNTS)
    for path in list(folder.iterdir()):
        path.rename(path.with_name("GSM1_" + path.name.replace("features", "genes")))
    np.testing.assert_array_equal(dense(folder), COUNTS)


def test_cellranger_multi_gives_its_filtered_matrix(tmp_path):
    count = tmp_path / "per_sample_outs" / "day1" / "count"
    write_tenx(count / "sample_filtered_feature_bc_matrix", COUNTS, CELLS, GENES)
    write_tenx(count / "sample_raw_feature_bc_matrix", COUNTS + 1, CELLS, GENES)
    for path in (count, count.parent, tmp_path):
        np.testing.assert_array_equal(dense(path), COUNTS)


def test_layers_that_are_stored_by_number(tmp_path):
    adata = named_adata(COUNTS * 0.37)
    adata.layers["item_0"], adata.layers["item_1"] = 2 * COUNTS, sparse.csr_matrix(COUNTS)
    adata.write_h5ad(tmp_path / "m.h5ad")
    with h5py.File(tmp_path / "m.h5ad", "r+") as file:
        file["layers"].attrs["encoding-version"] = "0.2.0"
        file["layers/keys"] = np.array(["a/b", "counts"], h5py.string_dtype())
    np.testing.assert_array_equal(dense(tmp_path / "m.h5ad"), COUNTS)
    np.testing.assert_array_equal(dense(tmp_path / "m.h5ad", layer="a/b"), 2 * COUNTS)


def test_only_gene_expression_enters_the_store(tmp_path):
    types = ["Antibody Capture", *["Gene Expression"] * 4, "CRISPR Guide Capture"]
    matrix = open_matrix(MatrixInputs(matrix=write_tenx(tmp_path / "m", COUNTS, CELLS, GENES, types=types)))
    files = tmp_path / "counts.bin", tmp_path / "counts.npz"
    write_store(matrix.slabs(), *matrix.shape, *files)
    store = open_store(*files)
    np.testing.assert_array_equal(store.depth, COUNTS[:, 1:5].sum(1))
    for gene in range(4):
        np.testing.assert_array_equal(gene_counts(store, gene, np.arange(9, dtype=np.int32)), COUNTS[:, gene + 1])


def test_another_file_given_as_the_store_is_refused_and_kept(tmp_path):
    matrix = open_matrix(MatrixInputs(matrix=write_tenx(tmp_path / "m", COUNTS, CELLS, GENES)))
    write_store(matrix.slabs(), *matrix.shape, tmp_path / "counts.bin", tmp_path / "counts.npz")
    (tmp_path / "mine.h5ad").write_text("mine")
    with pytest.raises(OSError, match="does not hold the counts"):
        open_store(tmp_path / "mine.h5ad", tmp_path / "counts.npz")
    assert (tmp_path / "mine.h5ad").read_text() == "mine"


@pytest.mark.parametrize("line", ["{},{},{}", "{};{};{}", "{} {} {}", '"{}" "{}" "{}"'])
def test_features_saved_with_another_separator(tmp_path, line):
    folder = write_tenx(tmp_path / "m", COUNTS, CELLS, GENES, zipped=False)
    rows = map(line.format, GENES, GENES, ["Antibody Capture", *["Gene Expression"] * 5])
    (folder / "features.tsv").write_text("\n".join(rows))
    np.testing.assert_array_equal(dense(folder), COUNTS[:, 1:])


def test_libraries_are_joined_by_gene(tmp_path):
    first = write_tenx(tmp_path / "a", COUNTS, CELLS, GENES)
    second = write_tenx(tmp_path / "b", COUNTS[:, ::-1], CELLS, GENES[::-1])
    np.testing.assert_array_equal(dense([first, second]), np.vstack([COUNTS, COUNTS]))
    with pytest.raises(UserError, match="genes differ"):
        dense([first, write_tenx(tmp_path / "c", COUNTS, CELLS, [*GENES[:5], "other"])])


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.array])
@pytest.mark.parametrize("place", ["X", "counts", "raw"])
def test_h5ad(tmp_path, layout, place):
    adata = named_adata(COUNTS)
    adata.X = layout(COUNTS.astype(np.float32))
    if place == "raw":
        adata.raw = adata.copy()
        adata = adata[:, :3].copy()
    elif place == "counts":
        adata.layers["counts"] = adata.X.copy()
    if place != "X":
        adata.X = adata.X * 0.37
    adata.write_h5ad(tmp_path / "m.h5ad")
    np.testing.assert_array_equal(dense(tmp_path / "m.h5ad"), COUNTS)
    if place != "X":
        with pytest.raises(UserError, match="look normalised"):
            dense(tmp_path / "m.h5ad", layer="X")


def test_values_that_are_no_counts(tmp_path):
    for name, values, message in (
        ("a", COUNTS * 0.37, "not a whole number"),
        ("b", -COUNTS, "negative"),
        ("c", 0 * COUNTS, "every count is zero"),
    ):
        with pytest.raises(UserError, match=message):
            dense(write_tenx(tmp_path / name, values, CELLS, GENES))


def test_any_truncation_is_refused(tmp_path):
    folder = write_tenx(tmp_path / "m", COUNTS, CELLS, GENES, zipped=False)
    whole = (folder / "matrix.mtx").read_bytes()
    for length in range(0, len(whole) - 1, 3):
        (folder / "matrix.mtx").write_bytes(whole[:length])
        with pytest.raises(UserError, match=r"matrix\.mtx"):
            dense(folder)
    (folder / "matrix.mtx.gz").write_bytes(gzip.compress(whole)[:-20])
    with pytest.raises(UserError, match="truncated"):
        dense(folder)


def test_a_damaged_h5ad_gives_a_message(tmp_path):
    named_adata(COUNTS).write_h5ad(tmp_path / "m.h5ad")
    whole = (tmp_path / "m.h5ad").read_bytes()
    (tmp_path / "cut.h5ad").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(UserError, match="truncated"):
        dense(tmp_path / "cut.h5ad")
    (tmp_path / "odd.h5ad").write_bytes(whole.replace(b"dataframe", b"dataflame"))
    with pytest.raises(UserError, match="damaged"):
        dense(tmp_path / "odd.h5ad")
    for key, value in (
        ("X/indices", 99),
        ("X/indptr", -5),
        ("X/indptr", 10_000),
        ("obs", None),
        ("X/data", None),
        ("var/_index", None),
    ):
        (tmp_path / "m.h5ad").write_bytes(whole)
        with h5py.File(tmp_path / "m.h5ad", "r+") as file:
            if value is None:
                del file[key]
            else:
                file[key][3] = value
        with pytest.raises(UserError, match="damaged"):
            dense(tmp_path / "m.h5ad")


def test_public_folders_equal_scipys_reading(shared, monkeypatch):
    monkeypatch.undo()
    matrices = [*(shared / "formats").rglob("matrix.mtx*"), shared / "clones/larry/matrix.mtx.gz"]
    assert len(matrices) == 8
    for path in matrices:
        features = next(own for own in path.parent.iterdir() if own.name.startswith(("features", "genes")))
        lines = (
            gzip.decompress(features.read_bytes()) if features.suffix == ".gz" else features.read_bytes()
        ).splitlines()
        genes = [line.count(b"\t") < 2 or b"Gene Expression" in line for line in lines]
        np.testing.assert_array_equal(dense(path.parent), scipy.io.mmread(path, spmatrix=False).toarray().T[:, genes])


def test_public_h5_files_equal_their_folders(shared, monkeypatch):
    monkeypatch.undo()
    old, new = shared / "formats/10x_scanpy/1.2.0", shared / "formats/10x_scanpy/3.0.0"
    np.testing.assert_array_equal(
        dense(new / "filtered_feature_bc_matrix.h5"), dense(new / "filtered_feature_bc_matrix")
    )
    np.testing.assert_array_equal(
        dense(old / "filtered_gene_bc_matrices_h5.h5"), dense(old / "filtered_gene_bc_matrices")
    )
    np.testing.assert_array_equal(
        dense(old / "multiple_genomes.h5", genome="hg19_chr21"), dense(old / "filtered_gene_bc_matrices")
    )
    with pytest.raises(UserError, match="several genomes"):
        dense(old / "multiple_genomes.h5")


@pytest.mark.parametrize("name", ["larry_normalised", "v0.5.0", "v0.11.4"])
def test_public_h5ad_files_without_counts_are_refused(shared, name):
    with pytest.raises(UserError, match="found no raw counts"):
        dense(shared / "formats" / "h5ad" / f"{name}.h5ad")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["v0.7.0", "v0.7.8"])
def test_old_public_h5ad_files_equal_anndatas_reading(shared, name):
    path = shared / "formats" / "h5ad" / f"{name}.h5ad"
    np.testing.assert_array_equal(dense(path), anndata.read_h5ad(path).X.toarray())
