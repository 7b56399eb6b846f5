"""What the commands do when things go wrong."""

import os

import pytest
from helpers import cytoshift, read_tsv, small_project, write_config


@pytest.mark.parametrize("command", ["check", "run"])
def test_all_problems_are_listed_before_anything_is_compiled(tmp_path, command):
    config = small_project(tmp_path)
    config["composition"]["baseline"] = {"condition": "contrl"}
    (tmp_path / "pairs.tsv").write_text("clone\tgene\nclone01\t2-Sep\n")
    matrix = tmp_path / "matrix" / "matrix.mtx.gz"
    matrix.write_bytes(matrix.read_bytes()[:-200])
    done = cytoshift(
        command,
        write_config(tmp_path, config),
        cwd=tmp_path,
        status=1,
        env=os.environ | {"CYTOSHIFT_CACHE": str(tmp_path / "cache")},
    )
    for cause in ("3 problems", "Did you mean 'control'", "pairs.tsv, line 2", "truncated"):
        assert cause in done.stderr
    assert not (tmp_path / "cache").exists()
    assert (tmp_path / "results").exists() == (command == "run")


def test_a_missing_file_is_listed_with_the_other_problems(tmp_path):
    config = small_project(tmp_path)
    config["composition"]["formula"], config["clones"]["pairs"] = "~ conditon", "nowhere.tsv"
    said = cytoshift("run", write_config(tmp_path, config), cwd=tmp_path, status=1).stderr
    assert "Did you mean 'condition'" in said
    assert "nowhere.tsv: no such file" in said


def test_unconverged_chains_are_retried_reported_and_fail_the_run(tmp_path):
    """Both start with fewer draws than the 400 effective ones that are required."""
    composition = small_project(tmp_path)["composition"] | {"max_attempts": 2}
    config = {
        "composition": composition
        | {"analyses": {"short": {"draws": 20}, "retried": {"draws": 130, "chains": 3, "max_attempts": 5}}}
    }
    said = cytoshift("run", write_config(tmp_path, config), cwd=tmp_path, status=1).stderr
    assert "The chains of short did not converge in 2 attempt(s)" in said
    assert "retried" not in said
    out = tmp_path / "results"
    assert list(out.glob("work/cytoshift/sample_chain/retried-*/attempt.2"))
    assert not read_tsv(out / "composition/short/effects.tsv")["significant"].any()
    assert read_tsv(out / "composition/retried/effects.tsv")["significant"].any()
    assert (out / "report.html").read_text().partition('class="answer"')[2].partition("<ul")[0].count(
        "did not converge"
    ) == 1


def test_a_named_cmdstan_must_exist(tmp_path):
    config = small_project(tmp_path) | {"cmdstan": "nowhere"}
    assert "not a built CmdStan" in cytoshift("check", write_config(tmp_path, config), cwd=tmp_path, status=1).stderr


def test_cropseq_runs_from_its_own_files(shared, tmp_path):
    folder = shared / "clones" / "cropseq"
    clones = {
        "matrix": str(folder),
        "assignments": str(folder / "barcode_rec.txt"),
        "clone_column": "gene",
        "pairs": "all",
    }
    clones |= {"cells": str(folder / "seurat_meta.csv"), "depth_column": "nUMI"}
    cytoshift("run", write_config(tmp_path, {"clones": clones}), cwd=tmp_path)
    table = read_tsv(tmp_path / "results/clones/results.tsv")
    own_target = table[table["clone"] == table["gene"]].dropna(subset="pvalue")
    assert len(own_target) > 10
    assert own_target["z"].mean() < -0.5
    assert "only by a suffix" in (tmp_path / "results/report.html").read_text()


def test_the_report_says_what_was_done_about_a_panels_libraries_and_depths(shared, tmp_path):
    folder = shared / "clones" / "schraivogel_tapseq"
    clones = {"matrix": str(folder), "assignments": str(folder / "assignments_t5.csv"), "clone_column": "gRNA"}
    cytoshift("run", write_config(tmp_path, {"clones": clones | {"pairs": "all"}}), cwd=tmp_path)
    summary, methods = (tmp_path / "results/report.html").read_text().split('<section id="methods"')
    assert "The 2 libraries differ" in summary
    assert "HBE1" in summary.partition("Changes in ")[2].partition("moved the cells")[0]
    assert "within sequencing libraries. Where changed genes" in methods
