"""The matrices of platforms other than Cell Ranger, each against the counts that were written."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from helpers import named_adata, write_tenx
from scipy import sparse

from cytoshift import UserError
from cytoshift.config.clone_inputs import MatrixInputs
from cytoshift.io.matrices import market
from cytoshift.io.matrices.features import GUIDE_CAPTURE
from cytoshift.io.matrices.matrix import open_guide_counts, open_matrix
from cytoshift.io.tables.read_table import read_cell_table

COUNTS = np.random.default_rng(0).poisson(1.5, (6, 6))  # square, so that only the platform tells cells from genes
CELLS, GENES, SYMBOLS = ([f"{kind}{n}" for n in range(6)] for kind in "cgS")


def opened(path, **keys):
    return open_matrix(MatrixInputs(matrix=path, **keys))


def dense(matrix):
    """Repeated entries overwrite each other here, as they would mislead the tests."""
    counts = np.zeros(matrix.shape, int)
    for cell, gene, count in matrix.slabs():
        counts[cell, gene] = count
    return counts.tolist()


def write_lines(path, lines):
    path.write_text("\n".join(lines) + "\n")


def write_market(path, counts):
    path.parent.mkdir(parents=True, exist_ok=True)
    scipy.io.mmwrite(path, sparse.coo_array(counts), symmetry="general")


def starsolo(folder):
    write_tenx(folder / "Solo.out/Gene/raw", COUNTS + 1, CELLS, GENES, SYMBOLS, zipped=False)
    write_tenx(folder / "Solo.out/Gene/filtered", COUNTS, CELLS, GENES, SYMBOLS, zipped=False)
    return folder


def parse(folder):
    own = folder / "all-sample/DGE_filtered"
    write_market(own / "count_matrix.mtx", COUNTS)
    pd.DataFrame({"gene_id": GENES, "gene_name": SYMBOLS, "genome": "hg38"}).to_csv(own / "all_genes.csv", index=False)
    pd.DataFrame({"bc_wells": CELLS, "sample": "x"}).to_csv(own / "cell_metadata.csv", index=False)
    return folder


def kallisto(folder):
    write_market(folder / "counts_filtered/cells_x_genes.mtx", COUNTS)
    for name, lines in {"barcodes": CELLS, "genes": GENES, "genes.names": SYMBOLS}.items():
        write_lines(folder / f"counts_filtered/cells_x_genes.{name}.txt", lines)
    return folder


def write_h5(path, **features):
    compressed = sparse.csr_matrix(COUNTS)
    with h5py.File(path, "w") as file:
        for key in ("data", "indices", "indptr"):
            file[f"matrix/{key}"] = getattr(compressed, key)
        file["matrix/shape"], file["matrix/barcodes"] = COUNTS.shape, np.array(CELLS, "S")
        file["droplet_latents/barcodes"] = np.array(CELLS, "S")
        for key, values in ({"id": GENES, "name": SYMBOLS} | features).items():
            file[f"matrix/features/{key}"] = np.array(values, "S")
    return path


def cellbender(folder):
    return write_h5(folder / "out_filtered.h5", id=["NA"] * 6, feature_type=["NA"] * 6, genome=["NA"] * 6)


def annotated(**var):
    adata = named_adata(COUNTS, cell_type=list("TTTBBB"))
    adata.var = adata.var.assign(gene_name=SYMBOLS, **var)
    return adata


def half_precision(folder):
    adata = annotated(feature_types="GEX")
    adata.X = COUNTS.astype(np.float16)
    adata.write_h5ad(folder / "m.h5ad")
    return folder / "m.h5ad"


def zarr(folder):
    annotated().write_zarr(folder / "m.zarr")
    return folder / "m.zarr"


def h5mu(folder):
    with h5py.File(folder / "m.h5mu", "w") as file:
        anndata.io.write_elem(file, "obs", annotated().obs[[]].assign(donor=list("ppqqrr"))[::-1])
        modalities = file.create_group("mod")
        anndata.io.write_elem(modalities, "prot", named_adata(COUNTS[:4, :2] + 5))
        anndata.io.write_elem(modalities, "rna", annotated())
    return folder / "m.h5mu"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("write", [starsolo, parse, kallisto, cellbender, half_precision, zarr, h5mu])
def test_every_platform_gives_the_counts(tmp_path, write):
    matrix = opened(write(tmp_path))
    assert (dense(matrix), list(matrix.barcodes), list(matrix.genes["symbol"])) == (COUNTS.tolist(), CELLS, SYMBOLS)
    assert matrix.genes["id"].is_unique


def test_a_mudata_has_modalities_and_shared_columns(tmp_path):
    path = h5mu(tmp_path)
    assert dense(opened(path, feature_type="Antibody Capture")) == (COUNTS[:4, :2] + 5).tolist()
    obs = read_cell_table(path, []).frame
    assert ("".join(obs["donor"]), "".join(obs["cell_type"])) == ("ppqqrr", "TTTBBB")


def test_rows_are_chosen_by_type_and_genome(tmp_path):
    types = [*["Gene Expression"] * 3, "Antibody Capture", "Antibody Capture", GUIDE_CAPTURE]
    path = write_h5(tmp_path / "m.h5", feature_type=types, genome=["GRCh38", "mm10", "mm10", "", "", ""])
    assert dense(opened(path, genome="mm10")) == COUNTS[:, 1:3].tolist()
    assert dense(opened(path, feature_type="antibody")) == COUNTS[:, 3:5].tolist()
    assert dense(open_guide_counts(MatrixInputs(matrix=path))) == COUNTS[:, 5:].tolist()
    with pytest.raises(UserError, match="Set genome to one of 'GRCh38', 'mm10'"):
        opened(path, genome="hg19")
    ids = [f"{genome}_ENSG{n}" for n, genome in enumerate(["GRCh38", "mm10__"] * 3)]
    assert dense(opened(write_tenx(tmp_path / "m", COUNTS, CELLS, ids), genome="mm10")) == COUNTS[:, 1::2].tolist()


def test_public_parse_files_equal_scipys_reading(shared):
    folder = shared / "formats/parse"
    genes, guides = opened(folder), open_matrix(MatrixInputs(matrix=folder), GUIDE_CAPTURE)
    assert GUIDE_CAPTURE in genes.feature_types
    assert list(guides.genes["id"]) == ["guide_A", "guide_B", "guide_C"]
    for matrix, name in ((genes, "gene_mat.mtx"), (guides, "grna_mat.mtx")):
        assert dense(matrix) == scipy.io.mmread(folder / name, spmatrix=False).toarray().tolist()


def single_umis():
    cell, gene = np.nonzero(COUNTS)
    return np.repeat(cell, COUNTS[cell, gene]), np.repeat(gene, COUNTS[cell, gene])


def write_umis(folder, cell, gene):
    write_tenx(folder, COUNTS, CELLS, GENES, zipped=False)
    entries = [f"{row + 1} {column + 1} 1" for column, row in zip(cell, gene, strict=True)]
    write_lines(
        folder / "matrix.mtx", ["%%MatrixMarket matrix coordinate integer general", f"6 6 {len(cell)}", *entries]
    )
    return folder


@pytest.mark.parametrize("order", ["cell", "gene", "none"])
def test_repeated_entries_of_an_mtx_are_summed(tmp_path, monkeypatch, order):
    monkeypatch.setattr(market, "_CHUNK_BYTES", 100)
    cell, gene = single_umis()
    place = np.argsort({"cell": cell, "gene": gene, "none": np.random.default_rng(0).random(len(cell))}[order])
    assert dense(opened(write_umis(tmp_path / "m", cell[place], gene[place]))) == COUNTS.tolist()


def test_repeats_that_cannot_be_summed_in_passing_are_refused(tmp_path, monkeypatch):
    folder = write_umis(tmp_path / "m", *(np.tile(own, 2) for own in single_umis()))
    assert dense(opened(folder)) == (2 * COUNTS).tolist()
    monkeypatch.setattr(market, "_CHUNK_BYTES", 100)
    with pytest.raises(UserError, match="lists the same genes and cells again"):
        dense(opened(folder))


def test_repeated_entries_of_a_csr_matrix_are_summed(tmp_path):
    cell, gene = single_umis()
    adata = named_adata(COUNTS)
    adata.X = sparse.csr_matrix((np.ones(len(gene)), gene, np.searchsorted(cell, np.arange(7))), COUNTS.shape)
    adata.write_h5ad(tmp_path / "m.h5ad")
    assert dense(opened(tmp_path / "m.h5ad")) == COUNTS.tolist()


def test_a_library_in_two_files_is_refused(tmp_path):
    counts = np.random.default_rng(0).poisson(30, (60, 6))
    adata = named_adata(counts)
    adata.write_h5ad(tmp_path / "m.h5ad")
    with pytest.raises(UserError, match="would count twice"):
        opened([tmp_path / "m.h5ad", write_tenx(tmp_path / "a", counts, list(adata.obs_names), GENES)])
    assert opened([tmp_path / "m.h5ad", write_tenx(tmp_path / "b", counts[::-1], list(adata.obs_names), GENES)])
