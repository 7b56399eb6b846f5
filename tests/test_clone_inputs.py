from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import write_tenx

from cytoshift import UserError, call_clones, pairs_by_position
from cytoshift.clones.design.inputs import read_clone_files
from cytoshift.config.clones import Clones
from cytoshift.config.run import Config
from cytoshift.io.clones.barcodes import match_cells
from cytoshift.io.clones.libraries import ListedCells
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.io.tables.read_table import read_table
from cytoshift.pipeline.check import check_config

BARCODES = ["AAA-1", "CCC-1", "GGG-1", "TTT-1"]
GENES, SYMBOLS = ["ENSG1", "ENSG2", "ENSG3", "ENSG4"], ["NA", "MARCH1", "TWIN", "TWIN"]
LONG = "cell,clone\nAAA-1,007\nCCC-1,007\nCCC-1,k\nTTT-1,k\n"
MEMBERS = {("007", 0), ("007", 1), ("k", 1), ("k", 3)}


def load(libraries=(BARCODES,), **keys):
    """Text with a line end among the keys is written to a file."""
    for key, value in keys.items():
        if "\n" in value:
            Path(f"{key}.txt").write_text(value)
            keys[key] = f"{key}.txt"
    folders = [
        write_tenx(Path(f"lib{n}"), np.ones((len(own), 4), int), own, GENES, SYMBOLS) for n, own in enumerate(libraries)
    ]
    clones = Clones.parse({"matrix": folders, "pairs": None if "sites" in keys else "all"} | keys, "config")
    return read_clone_files(open_matrix(clones), clones)


def members(inputs):
    return set(zip(inputs.clones.names[inputs.clones.clone], inputs.clones.cell, strict=True))


@pytest.mark.parametrize(
    "table",
    [
        LONG,
        LONG.replace("-1", ""),
        LONG.replace("-1", ".1"),
        LONG + "ACG-1,k\nGGG-1,\nAAA-1,007\n",
        "BCs\tcellBCs\tclone\tncells\nx\tAAA-1,CCC-1\t007\t2\ny\tCCC-1,TTT-1\tk\t2\n",
        "cell_barcode,num_features,feature_call,num_umis\nAAA-1,1,007,5\nCCC-1,2,007|k,3|4\nGGG-1,0,None,0\nTTT-1,1,k,9\n",
    ],
)
def test_every_layout_gives_the_same_clones(here, table):
    assert members(load(assignments=table)) == MEMBERS


def test_a_suffix_is_dropped_and_the_run_says_so(here):
    inputs = load([[barcode[:3] for barcode in BARCODES]], assignments=LONG)
    assert members(inputs) == MEMBERS
    assert "4 barcodes differ from" in inputs.notes[0] and "only by a suffix" in inputs.notes[0]


@pytest.mark.parametrize(
    "table", ["cell,clone,library\nAAA-1,k,lib0\nAAA,k,lib1\n", "cell,clone\nlib0_AAA-1,k\nAAA-1_lib1,k\n"]
)
def test_colliding_barcodes_are_told_apart_by_library(here, table):
    inputs = load([BARCODES, BARCODES], assignments=table, covariates="library")
    assert members(inputs) == {("k", 0), ("k", 4)}
    assert inputs.covariates.group.tolist() == [0] * 4 + [1] * 4


@pytest.mark.parametrize(
    ("libraries", "table", "message"),
    [
        ([BARCODES, BARCODES], LONG, "fits cells of several libraries"),
        ([["AAA-1", "AAA-2", "CCC-1"]], "cell,clone\nAAA,k\nCCC,k\n", "fits cells of several libraries"),
        ([["AAA", "CCC"]], "cell,clone\nAAA-1,k\nCCC-2,k\n", "fits cells of several libraries"),
        ([["AAA-1", "CCC-1"], ["GGG-1"]], "cell,clone\nAAA-1,k\nCCC-1,k\nGGG-2,k\n", "cellranger aggr"),
        ([BARCODES], LONG.replace("-1", "-2"), "most barcodes are not in.*'AAA-2'.*'AAA-1'"),
    ],
)
def test_cells_of_different_libraries_are_never_joined(here, libraries, table, message):
    with pytest.raises(UserError, match=message):
        load(libraries, assignments=table)


def test_genes_by_id_or_symbol(here):
    pairs = "Clone,Gene\nk,ENSG3\nk,NA\n007,march1\nk,ENSG4.12\nk,absent\n"
    assert load(assignments=LONG, pairs=pairs).pairs.gene.tolist() == [2, 0, 1, 3, -1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pairs": "clone,gene\nk,TWIN\n"}, "line 2.*names several genes.*'ENSG3', 'ENSG4'"),
        ({"pairs": "clone,gene\nk,NA\nk,1-Mar\n"}, "line 3.*turned into dates"),
        ({"pairs": "clone,gene\nk,x\nk,y\nk,z\nk,NA\n"}, "most genes are not in.*'x'.*'ENSG1'"),
        ({"pairs": "clone,gene\n7,NA\n"}, "most clones are not in.*'7'.*'007'"),
        ({"controls": "nt*"}, "no clone .* is called 'nt\\*'"),
        ({"covariates": "batch", "cells": "cell,batch\nAAA-1,x\nCCC-1,\nGGG-1,y\n"}, "line 3, column 'batch'.*missing"),
        ({"covariates": "batch", "cells": "cell,batch\nAAA-1,x\nAAA-1,y\nGGG-1,y\n"}, "lines 2, 3.*more than one row"),
        ({"covariates": "batch"}, "nothing holds 'batch'"),
    ],
)
def test_mistakes_are_named(here, keys, message):
    with pytest.raises(UserError, match=message):
        load(assignments=LONG, **keys)


def test_covariates_are_joined_by_barcode(here):
    cells = "cell;Batch;mito;nUMI\nTTT;2;0,4;40\nAAA;1;0,1;10\nCCC;2;0,2;20\n"
    covariates = load(assignments=LONG, cells=cells, covariates=["batch", "mito"], depth_column="nUMI").covariates
    assert covariates.described.tolist() == [True, True, False, True]
    assert covariates.group[covariates.described].tolist() == [0, 1, 1]
    assert covariates.numeric.tolist() == [[0.1, 0.2, 0, 0.4]]
    assert covariates.depth.tolist() == [10, 20, 0, 40]


def gtf(kind, *genes):
    line = '{0}\tx\t{kind}\t{1}\t{2}\t.\t{3}\t.\tgene_id "{4}.7"; gene_name "name of {4}";\n'
    return "#!genome-build x\n" + "".join(line.format(*gene, kind=kind) for gene in genes)


@pytest.mark.parametrize("kind", ["gene", "exon"])
def test_pairs_by_position_mind_coordinates_strands_and_prefixes(here, kind):
    # The site is base 1,001 counted from one, so a window of 100 reaches from 901 to 1,101.
    sites = "track name=x\nchr1\t1000\t1001\tk\nchr1\t1090\t1091\t007\nchr1\t5000\t5001\t007\n"
    annotation = gtf(
        kind,
        ("1", 901, 2000, "+", "ENSG1"),
        ("1", 900, 1001, "+", "ENSG2"),
        ("1", 10, 1101, "-", "ENSG3"),
        ("1", 1001, 1102, "-", "ENSG4"),
        ("2", 1001, 1200, "+", "ENSG5"),
    )
    pairs = load(assignments=LONG, sites=sites, annotation=annotation, window="100").pairs.frame
    expected = [["007", "ENSG3", 10], ["007", "ENSG4", 11], ["k", "ENSG1", 100], ["k", "ENSG3", 100]]
    assert pairs[["clone", "gene", "distance"]].to_numpy().tolist() == expected
    assert pairs_by_position("sites.txt", "annotation.txt", 100)["distance"].tolist() == [10, 11, 100, 100]


def test_sites_on_other_chromosomes_are_refused(here):
    with pytest.raises(UserError, match=r"chromosomes that .* lacks"):
        load(assignments=LONG, sites="NC_01\t1\t2\tk\n", annotation=gtf("gene", ("1", 1, 9, "+", "ENSG1")))


def test_a_gene_without_a_gene_line_counts_beside_those_with_one(here):
    added = gtf("exon", ("1", 950, 990, "-", "ENSG2"), ("1", 1000, 1011, "-", "ENSG2"))
    annotation = gtf("gene", ("1", 1021, 2000, "+", "ENSG1")) + gtf("exon", ("1", 1050, 1090, "+", "ENSG1")) + added
    pairs = load(assignments=LONG, sites="1\t1000\t1001\tk\n", annotation=annotation).pairs.frame
    assert pairs[["gene", "distance"]].to_numpy().tolist() == [["ENSG2", 10], ["ENSG1", 20]]


def test_bed_fields_are_separated_by_any_run_of_spaces_and_tabs(here):
    Path("sites.bed").write_text("1\t5\t6\tclone a\t0\n1 5\t\t6  b 0\n1  5 6\tc\n")
    Path("genes.gtf").write_text(gtf("gene", ("1", 1, 9, "+", "ENSG1")))
    assert pairs_by_position("sites.bed", "genes.gtf")["clone"].tolist() == ["b", "c", "clone a"]


def test_a_faulty_clone_table_is_named_whatever_the_pairs_headers(here):
    with pytest.raises(UserError, match=r"assignments\.txt: there is no column 'clone'"):
        load(assignments=LONG.replace("clone", "target"), pairs="grna_group,response_id\nk,ENSG1\n")


def _tenx_barcodes(count, seed):
    return ["".join(row) for row in np.random.default_rng(seed).choice(list("ACGT"), (count, 16))]


@pytest.mark.parametrize("spelling", ["{}-6", "day15_{}-1"])
def test_a_librarys_own_file_matches_its_cells_under_another_mark(here, spelling):
    bases = _tenx_barcodes(6, 0)
    cells = [[f"{own}-2" for own in bases[:3]], [spelling.format(own) for own in bases]]
    table = "cell,clone,library\n" + "".join(f"{own}-3,k,lib1\n" for own in bases[:4])
    listed = ListedCells(pd.Index([*cells[0], *cells[1]]), np.repeat([0, 1], [3, 6]), ["lib0", "lib1"], "cells")
    Path("calls.csv").write_text(table)
    found, notes = match_cells(read_table(Path("calls.csv"), ["cell"]), "cell", listed)
    assert list(found) == [3, 4, 5, 6] and "only by a suffix or prefix" in notes[0]


def test_barcodes_that_another_library_shares_by_chance_are_not_matched(here):
    own, other = _tenx_barcodes(20, 0), _tenx_barcodes(20, 1)
    table = "cell,clone\n" + "".join(f"{bases}-2,k\n" for bases in [own[0], *other])
    with pytest.raises(UserError, match="most barcodes are not in"):
        load([[f"{bases}-1" for bases in own]], assignments=table)


def _check(**keys):
    load(**keys)  # which writes the files
    keys = {key: f"{key}.txt" if "\n" in value else value for key, value in keys.items()}
    return check_config(Config.parse({"clones": {"matrix": "lib0", "pairs": "all"} | keys}, "config"))


@pytest.mark.parametrize(
    "keys",
    [
        {"assignments": LONG, "cell_column": "cel"},
        {"assignments": LONG, "pairs": "clone,gene\nk,ENSG1\n", "gene_column": "gen"},
        {"assignments": "cell,feature_call\nAAA-1,k\nCCC-1,k\n", "clone_column": "feature_cal"},
    ],
)
def test_a_named_column_that_no_table_has_is_refused(here, keys):
    with pytest.raises(UserError, match=r"there is no column .* Did you mean"):
        _check(**keys)


def test_a_named_column_need_be_in_only_one_table(here):
    cells = "name,batch\n" + "".join(f"{barcode},a\n" for barcode in BARCODES)
    assert "2 clones" in _check(assignments=LONG, cells=cells, cell_column="name")[0]


def test_genes_of_a_theta_table_that_the_matrix_lacks_are_reported(here, caplog):
    _check(assignments=LONG, theta="gene,theta\nENSG1,2\nENSG2,3\nENSG9,4\n")
    assert "1 genes are not in the matrix, such as 'ENSG9'" in caplog.text


@pytest.mark.parametrize("key", ["cell_column", "barcode_column", "umi_column"])
def test_a_mistyped_column_of_raw_barcodes_is_refused(key):
    with pytest.raises(UserError, match=f"there is no column 'typo'.*change {key}"):
        call_clones(pd.DataFrame({"cell": ["a", "b"], "barcode": "ACGTACGT", "umis": 9}), **{key: "typo"})
