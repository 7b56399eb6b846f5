"""The `fates` and `expansion` sections, from the config to the summary."""

import numpy as np
import pandas as pd
import pytest
from helpers import cytoshift, read_tsv, small_project, write_config

import cytoshift as api
from cytoshift.config.run import Config
from cytoshift.fates.files import read_expansion_files, read_fate_files
from cytoshift.report.findings.expansion import expansion_answer
from cytoshift.report.findings.fates import fates_answer


def test_a_run_gives_the_tables_of_the_python_functions(tmp_path):
    lineage = api.simulate_fates(n_clones=80, clones_per_alteration=8)
    course = api.simulate_clone_sizes(n_clones=60, replicates=1).cells.astype({"condition": str})
    for name, table in {"lineage": lineage.cells, "alterations": lineage.alterations, "course": course}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    sections = {
        "fates": {"cells": "lineage.csv", "alterations": "alterations.csv"},
        "expansion": {"cells": "course.csv", "formula": "~ condition"},
    }
    cytoshift("run", write_config(tmp_path, sections), cwd=tmp_path)

    fates = api.analyse_fates(lineage.cells, alterations=lineage.alterations)
    with pytest.warns(UserWarning, match="only counting noise"):
        sizes = api.compare_clone_sizes(course, formula="~ condition")
    outdir = tmp_path / "results"
    expected = {"fates/effects": fates.effects, "fates/alterations": fates.alterations, "expansion/effects": sizes}
    for name, table in expected.items():
        written = read_tsv(outdir / f"{name}.tsv")
        assert list(written) == list(table)
        assert list(written["pvalue"]) == pytest.approx(list(table["pvalue"]), rel=1e-4, nan_ok=True)
    summary = (outdir / "summary.txt").read_text()
    assert "WARNING: There are no replicates" in summary and "With clones as the replicates" in summary
    assert (outdir / "figures/fates.map.svg").exists() and (outdir / "figures/expansion.shares.svg").exists()
    assert api.load_results(outdir).fates.facts == fates.facts


def test_beside_clones_both_take_its_assignments_and_controls(here):
    config = small_project(here)
    assigned = read_tsv(here / "clones.tsv")
    barcodes = read_tsv(here / "matrix/barcodes.tsv.gz", header=None)[0]
    cells = pd.DataFrame({"cell": barcodes, "state": ["T", "B"] * 200, "sample": list("aabb") * 100})
    cells.assign(day="d" + cells["sample"]).iloc[::-1].to_csv("cells.csv", index=False)
    control = assigned["clone"][0]
    sections = {
        "clones": config["clones"] | {"controls": [control], "cells": "cells.csv", "by": "state"},
        "fates": {"covariates": ["sample"]},
        "expansion": {"cells": "cells.csv", "formula": "~ day"},
    }
    run = Config.parse(sections, "config")
    typed = read_fate_files(*run.fates.beside(run.clones)).cells
    sizes = read_expansion_files(*run.expansion.beside(run.clones))
    assert dict(zip(typed.names, typed.clones.sizes, strict=True)) == assigned["clone"].value_counts().to_dict()
    assert list(typed.names[typed.control]) == [control]
    by_sample = pd.crosstab(*(assigned.merge(cells)[name] for name in ("clone", "sample")))
    assert (sizes.counts.toarray() == by_sample.loc[sizes.names].to_numpy()).all()


def test_cell_rangers_contig_files_alone_are_enough_for_expansion(here):
    for sample, sizes in {"pre": [5, 20, 21, 22], "post": [90, 20, 21, 22]}.items():
        receptor = np.repeat(np.arange(4), sizes)
        number = np.argsort(np.argsort(-np.array(sizes)))[receptor] + 1
        own = pd.DataFrame({"barcode": range(len(receptor)), "raw_clonotype_id": number}).astype(str)
        own = own.assign(
            barcode="ACGTACGTACGT" + own["barcode"], raw_clonotype_id="clonotype" + own["raw_clonotype_id"]
        )
        chains = [own.assign(chain=chain, cdr3_nt=[f"{chain}{n}" for n in receptor]) for chain in ("TRA", "TRB")]
        (here / sample).mkdir()
        pd.concat(chains).to_csv(here / sample / "filtered_contig_annotations.csv", index=False)
    (here / "samples.csv").write_text("sample,visit\npre,first\npost,second\n")
    files = [f"{sample}/filtered_contig_annotations.csv" for sample in ("pre", "post")]
    run = Config.parse({"expansion": {"cells": files, "samples": "samples.csv", "formula": "~ visit"}}, "config")
    sizes = read_expansion_files(run.expansion, None)
    assert list(sizes.samples) == ["post", "pre"]
    assert sorted(sizes.counts.toarray().tolist()) == [[20, 20], [21, 21], [22, 22], [90, 5]]


def test_the_summary_says_who_favours_what_and_counts_the_cells_left_out():
    rows = [("c1", "Mast")] * 9 + [("c1", "Neu"), ("c1", None)] + [(None, "Mast")] * 10 + [(None, "Neu")] * 90
    answer = fates_answer(api.analyse_fates(pd.DataFrame(rows, columns=["clone", "cell_type"])))
    assert answer.findings[0].endswith("Favoured: Mast by 1. Avoided: Neu by 1.")
    assert (answer.rows[0].subject, answer.rows[0].note) == (
        "Odds of being Mast",
        "9 of its 10 cells, where 1.0 were expected",
    )
    assert "no cell type: 1 cell." in answer.study[1] and "among the other cells: 100 cells." in answer.study[2]


def test_results_with_nothing_tested_can_be_told_and_drawn():
    cells = pd.DataFrame({"clone": list("abcd"), "cell_type": list("TTBB"), "sample": list("xyxy")})
    cells["day"] = cells["sample"]
    fates, expansion = api.analyse_fates(cells), api.analyse_clone_sizes(cells, formula="~ day")
    assert fates_answer(fates).findings[0].startswith("No clone could be tested")
    assert expansion_answer(expansion).findings[0].startswith("No clone could be tested")
    assert not api.figures(fates) and "shares" in api.figures(expansion)
