"""Tables of clones that read without a fault, yet mean something other than one clone for each label."""

import re
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import write_tenx
from scipy import sparse

from cytoshift import UserError, pairs_by_position
from cytoshift.clones.design.inputs import read_clone_files
from cytoshift.config.clones import Clones
from cytoshift.io.clones.libraries import ListedCells, find_libraries
from cytoshift.io.matrices.matrix import open_matrix

RNG = np.random.default_rng(0)
BASES = ["".join(RNG.choice(list("ACGT"), 16)) for _ in range(120)]
FIRST, SECOND = [own + "-1" for own in BASES[:60]], [own + "-1" for own in BASES[60:]]
CALLS = pd.DataFrame({"cell": FIRST[:5], "clone": ["gA", "gA", "gB", "gB", "gB"]})
MEMBERS = {"gA": {0, 1}, "gB": {2, 3, 4}}
ONES = pd.crosstab(CALLS["cell"], CALLS["clone"]).reindex(FIRST, fill_value=0).rename_axis(index=None, columns=None)


def load(libraries=(FIRST,), obs=None, obsm=None, **keys):
    """Frames and text with a line end among the keys are written to files."""

    def written(name, value):
        if isinstance(value, dict):
            return {key: written(key, own) for key, own in value.items()}
        if isinstance(value, pd.DataFrame):
            value = value.to_csv(index=value.index.dtype.kind != "i")
        if isinstance(value, str) and "\n" in value:
            Path(f"{name}.csv").write_text(value)
            return f"{name}.csv"
        return value

    matrix = {}
    for name, barcodes in zip("ab", libraries, strict=False):
        counts = np.ones((len(barcodes), 2), int)
        matrix[name] = name if obs is None else f"{name}.h5ad"
        if obs is not None:
            frame = pd.DataFrame(obs, pd.Index(barcodes, object))
            anndata.AnnData(counts, frame, obsm=obsm).write_h5ad(matrix[name])
        elif not Path(name).exists():
            write_tenx(Path(name), counts, barcodes, ["G1", "G2"])
    clones = Clones.parse({"matrix": matrix, "pairs": "all"} | written("", keys), "config")
    return read_clone_files(open_matrix(clones), clones)


def members(inputs):
    clones = inputs.clones
    return {name: set(clones.cell[clones.clone == place]) for place, name in enumerate(clones.names)}


LAYOUTS = {
    "cells x guides": {"assignments": ONES},
    "guides x cells, as truth values": {"assignments": ONES.T.astype(bool)},
    "no header": {"assignments": CALLS.to_csv(header=False, index=False)},
    "dictionary": {"assignments": f'gA,"{", ".join(FIRST[:2])}"\ngB,"{", ".join(FIRST[2:5])}"\n'},
    "clones called barcodes": {"assignments": CALLS.set_axis(["rn", "Barcode"], axis=1), "clone_column": "Barcode"},
    "Cell Ranger's, whatever clone_column": {
        "assignments": CALLS.set_axis(["cell_barcode", "feature_call"], axis=1),
        "clone_column": "guide",
    },
    "obsm": {"obs": {}, "obsm": {"X_clone": ONES}, "clone_column": "X_clone"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_clones(here, layout):
    assert members(load(**LAYOUTS[layout])) == MEMBERS


def test_a_sparse_matrix_in_obsm_has_numbered_clones(here):
    inputs = load(obs={}, obsm={"X_clone": sparse.csr_matrix(ONES)}, clone_column="X_clone")
    assert members(inputs) == {"0": MEMBERS["gA"], "1": MEMBERS["gB"]}


@pytest.mark.parametrize("word", ["NA", "nan", "<NA>", "N/A", "?", "-", "#VALUE!", "None", "unassigned"])
def test_a_missing_label_is_no_clone(here, word):
    calls = pd.concat([CALLS, pd.DataFrame({"cell": FIRST[5:8], "clone": word})])
    assert members(load(assignments=calls)) == MEMBERS
    assert members(load(assignments=calls, real_labels=word)) == MEMBERS | {word: {5, 6, 7}}


@pytest.mark.parametrize("separator", ["|", ";", ", ", "+"])
def test_joined_guides_are_split(here, separator):
    labels = ["gA", f"gA{separator}gB", "gB", *["None"] * 57]
    expected = {"gA": {0, 1}, "gB": {1, 2}}
    assert members(load(obs={"guide": labels}, clone_column="guide")) == expected
    assert members(load(assignments=pd.DataFrame({"cell": FIRST, "clone": labels}))) == expected


def test_labels_that_may_be_joined_need_a_key(here):
    calls = CALLS.assign(clone=["a;b", "a;c", "b;c", "a;d", "b;d"])
    assert len(members(load(assignments=calls.replace(";", "|", regex=True)))) == 4
    with pytest.raises(UserError, match=r'clone_separator: ";".*clone_separator: none'):
        load(assignments=calls)
    assert len(members(load(assignments=calls, clone_separator=";"))) == 4
    assert len(members(load(assignments=calls, clone_separator="none"))) == 5
    for whole in (["a1|a2", "b1|b2"], ["TRA:CAV;TRB:CAS", "TRB:CAS"]):
        assert list(members(load(assignments=CALLS[:2].assign(clone=whole)))) == whole


def contigs(first, second):
    """One clonotype in each of two libraries, with these chains."""
    rows = [("a", FIRST[0], chain) for chain in first] + [("b", SECOND[0], chain) for chain in second]
    return pd.DataFrame(rows, columns=["library", "barcode", "cdr3"]).assign(raw_clonotype_id="clonotype1")


def test_clonotypes_are_told_apart_by_their_chains(here):
    apart, together = {"a_clonotype1": {0}, "b_clonotype1": {60}}, {"clonotype1": {0, 60}}
    two = (FIRST, SECOND)
    assert members(load(two, assignments=contigs(["CAV", "CAS"], ["CAW", "CAT"]))) == apart
    assert members(load(two, assignments=contigs(["CAV", "CAS"], ["CAS", "CAV"]))) == together

    renumbered = contigs(["CAV", "CAS"], ["CAW", "CAT"])
    same_again = contigs([], ["CAS", "CAV"]).assign(barcode=SECOND[1], raw_clonotype_id="clonotype2")
    found = members(load(two, assignments=pd.concat([renumbered, same_again])))
    assert found == {"a_clonotype1": {0, 61}, "b_clonotype1": {60}}

    bare = renumbered.drop(columns=["cdr3", "library"])
    with pytest.raises(UserError, match=r"clone_ids: per_library, or clone_ids: shared"):
        load(two, assignments=bare)
    assert members(load(two, assignments=bare, clone_ids="per_library")) == apart
    assert members(load(two, assignments=bare, clone_ids="shared")) == together


def test_clonotypes_of_several_donors_in_obs_need_a_key(here):
    keys = {"obs": {"clonotype_id": "clonotype1", "patient": ["p", "q"] * 30}}
    with pytest.raises(UserError, match="clone_ids: per_library"):
        load(**keys)
    assert list(members(load(**keys, clone_ids="per_library"))) == ["p_clonotype1", "q_clonotype1"]


def test_one_file_of_calls_for_each_library(here):
    inputs = load((FIRST, FIRST), assignments={"a": CALLS, "b": ONES})
    assert members(inputs) == {"gA": {0, 1, 60, 61}, "gB": {2, 3, 4, 62, 63, 64}}


@pytest.mark.parametrize("suffixes", [("_1", "_2"), ("-0", "-1")])
def test_merge_suffixes_name_the_matrices_in_order(here, suffixes):
    cells = [FIRST[0] + suffixes[0], SECOND[1] + suffixes[1]]
    assert members(load((FIRST, SECOND), assignments=CALLS[:2].assign(cell=cells))) == {"gA": {0, 61}}
    with pytest.raises(UserError, match="order in which they were merged"):
        load((FIRST, SECOND), assignments=CALLS[:2].assign(cell=[FIRST[0] + own for own in suffixes]))


BARCODES = {
    "10x": lambda n, library: f"{BASES[n]}-{library + 1}",
    "prefix": lambda n, library: f"day{library}_{BASES[n]}-1",
    "Seurat": lambda n, library: f"{BASES[n]}-1_{library + 1}",
    "Flex": lambda n, library: f"{BASES[n]}{['ACTTTAGG', 'AACGGGAA'][library]}-1",
    "Parse": lambda n, library: f"{n % 12 + 1:02}_{n // 12:02}_{n % 7:02}__s{library + 1}",
    "BD": lambda n, library: f"cart{library + 1}_{1037 + 91 * n}",
    "BD, merged": lambda n, library: f"{1037 + 91 * n}_{library + 1}",
}


@pytest.mark.parametrize("platform", BARCODES)
def test_libraries_are_known_by_their_barcodes(platform):
    for truth in (np.arange(120) // 60, np.zeros(120, int)):
        barcodes = pd.Index([BARCODES[platform](n, library) for n, library in enumerate(truth)])
        found = find_libraries(ListedCells(barcodes, np.zeros(120, int), ["1"], "m")).of_cell
        assert pd.factorize(found)[0].tolist() == truth.tolist()


@pytest.mark.parametrize("column", ["library", "Batch", "orig.ident", "lane"])
def test_libraries_are_known_by_a_column(here, column):
    keys = {"assignments": CALLS, "library_column": "lane" if column == "lane" else None}
    labels = {column: ["x", "y"] * 30}
    for inputs in (load(obs=labels, **keys), load(cells=pd.DataFrame({"cell": FIRST} | labels)[::-1], **keys)):
        assert inputs.covariates.library.tolist() == [0, 1] * 30
        assert f"2 libraries, by the column {column!r}: x (30 cells), y (30 cells)" in inputs.covariates.readings[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"assignments": CALLS.assign(clone=["Clone01", "clone01", *"xyz"])},
            "'Clone01', 'clone01' differ only in case",
        ),
        ({"assignments": ONES.assign(gC=7)}, "only 0 and 1.*guide_counts"),
        ({"assignments": {"lane1": CALLS}}, "'lane1' is none of the libraries"),
        ({"clone_column": "clone", "cell_column": "clone"}, "both mean the column 'clone'"),
        ({"cells": pd.DataFrame({"cell": FIRST, "clone": "x"}), "covariates": "clone"}, "names the clones"),
        ({"window": 100}, "window: it does nothing"),
        ({"layer": "counts"}, "layer: it does nothing"),
        ({"genome": "mm10"}, "names no genomes, so remove genome"),
        ({"clone_ids": "per_library"}, "clone_ids: it does nothing"),
        ({"clone_separator": "|"}, "clone_separator: no label"),
        ({"library_column": "x", "by_library": False}, "library_column: it does nothing"),
    ],
)
def test_mistakes_are_named(here, keys, message):
    with pytest.raises(UserError, match=message):
        load(**{"assignments": CALLS} | keys)


def test_gff3_has_genes_of_every_kind(here):
    lines = [
        ("gene", "ID=gene:E1;Name=A;biotype=protein_coding;gene_id=E1"),
        ("mRNA", "ID=transcript:T1;Parent=gene:E1;Name=A-201"),
        ("exon", "Parent=transcript:T1;Name=X1"),
        ("ncRNA_gene", "ID=gene:E2;Name=B%2C1;gene_id=E2"),
        ("pseudogene", "ID=gene-E3;Name=C"),
    ]
    text = "".join(f"1\tx\t{kind}\t10\t90\t.\t+\t.\t{more}\n" for kind, more in lines)
    Path("genes.gff3").write_text(f"##gff-version 3\n{text}##FASTA\n>1\nACGT\n")
    Path("sites.bed").write_text("1\t5\t6\tk\n")
    pairs = pairs_by_position("sites.bed", "genes.gff3")
    assert pairs[["gene", "symbol"]].to_numpy().tolist() == [["E1", "A"], ["E2", "B,1"], ["E3", "C"]]


@pytest.mark.parametrize("seed", range(4))
def test_sites_read_and_sites_reported_add_up_to_the_file(here, seed):
    chromosomes = np.random.default_rng(seed).choice(["chr1", "1", "1", "1", "scaffold"], 60)
    sites = "".join(f"{name}\t{n}\t{n + 1}\tk{n}\n" for n, name in enumerate(chromosomes))
    calls = pd.DataFrame({"cell": FIRST, "clone": [f"k{n}" for n in range(60)]})
    inputs = load(assignments=calls, pairs=None, sites=sites, annotation='1\tx\tgene\t5\t9\t.\t+\t.\tgene_id "G1";\n')
    assert len(inputs.pairs.frame) + reported(inputs.notes, "sites were left out") == 60


def test_advice_on_covariates_works(here):
    cells = pd.DataFrame({"cell": FIRST, "dose": [*np.arange(59) / 4, "high"], "site": ["?", *"xy" * 29, "x"]})
    with pytest.raises(UserError, match="list the column under categorical"):
        load(assignments=CALLS, cells=cells, covariates="dose")
    assert load(assignments=CALLS, cells=cells, covariates="dose", categorical="dose").covariates.group.max() == 59
    with pytest.raises(UserError, match="leave those cells out of a table under cells"):
        load(assignments=CALLS, cells=cells, covariates="site")
    assert load(assignments=CALLS, cells=cells[1:], covariates="site").covariates.described.sum() == 59


def reported(notes, pattern):
    return sum(int(count) for count in re.findall(rf"(\d+) {pattern}", " ".join(notes)))


@pytest.mark.parametrize("seed", range(8))
def test_rows_read_and_rows_reported_add_up_to_the_file(here, seed):
    rng = np.random.default_rng(seed)
    barcodes = rng.permutation([*FIRST[: rng.integers(45, 60)], *SECOND[: rng.integers(10)]])
    clone = np.where(np.isin(barcodes, FIRST), rng.choice(["gA", "gB", "NA", ""], len(barcodes)), "gA")
    calls = pd.DataFrame({"cell": barcodes, "clone": clone})
    calls.loc[rng.choice(len(calls), 3), "cell"] = ""
    pairs = pd.DataFrame({"clone": rng.choice(["gA", "gB", "gZ"], 30), "gene": rng.choice(["G1", "G2", "G9"], 30)})
    carriers = pd.DataFrame(
        {"clone": rng.choice(["gA", "gB", "gZ"], 20), "alteration": rng.choice(["x", "y", "NA"], 20)}
    )
    cells = pd.DataFrame({"cell": barcodes, "x": 1})
    inputs = load(assignments=calls.assign(umis=3), cells=cells, pairs=pairs, alterations=carriers)
    assert len(inputs.alterations) + reported(inputs.notes, "rows were left out") == len(carriers)

    left_out = reported(inputs.clones.notes, "(?:rows name no|barcodes are not in)")
    assert len(inputs.clones.cell) + left_out == len(calls)
    assert inputs.covariates.described.sum() + reported(inputs.notes, "of its cells are not") == len(barcodes)
    assert inputs.pairs.frame.equals(pairs.astype(inputs.pairs.frame.dtypes))
