"""The results folder: the user's files are safe, and it never holds a mix of runs."""

import shutil
import subprocess
import sys
import tarfile

import pytest
from filelock import FileLock
from helpers import ROOT, cytoshift, read_tsv, result_tables, small_project, write_config

from cytoshift import UserError, figures, load_results
from cytoshift.pipeline.outdir.publishing import publish
from cytoshift.pipeline.paths import RunPaths

COMPOSITION = {"composition": {"counts": "counts.tsv", "formula": "~ 1"}}


def write(folder, **files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def study(tmp_path):
    write_config(tmp_path, COMPOSITION | {"outdir": "."})
    return write(tmp_path, **{"counts.tsv": "sample\tT\tB\na\t50\t70\nb\t60\t90\n"})


def test_a_dry_run_writes_nothing_and_is_never_refused(study):
    write(study, **{"work/mine.json": "{", "report.html": "mine"})
    with FileLock(study / "work" / "cytoshift" / "lock"):
        before = contents(study)
        assert "sample_chain" in cytoshift("run", "config.yaml", "-n", cwd=study).stdout
        assert contents(study) == before


@pytest.mark.parametrize("name", ["report.html", "composition/effects.tsv", "composition", "logs/report.log"])
def test_a_file_in_the_way_is_refused_before_anything_is_written(study, name):
    before = contents(write(study, **{name: "mine"}))
    assert f"would overwrite '{name}" in cytoshift("run", "config.yaml", cwd=study, status=1).stderr
    assert contents(study) == before


def test_plain_snakemake_refuses_too(study):
    command = [sys.executable, "-m", "snakemake", "-c1", "-s", ROOT / "Snakefile", "--configfile", "config.yaml"]
    done = subprocess.run(command, cwd=write(study, **{"report.html": "mine"}), capture_output=True, text=True)
    assert (done.returncode, (study / "report.html").read_text()) == (1, "mine")
    assert "would overwrite 'report.html'" in done.stderr


def test_an_input_with_a_results_name_is_refused(study):
    (study / "counts.tsv").rename(study / "summary.txt")
    write_config(study, {"outdir": ".", "composition": {"counts": "summary.txt", "formula": "~ 1"}})
    assert "lies among the results" in cytoshift("check", "config.yaml", cwd=study, status=1).stderr


def test_a_second_run_on_one_folder_is_refused(study):
    with FileLock(study / "work" / "cytoshift" / "lock"):
        assert "another run is writing to it" in cytoshift("run", "config.yaml", cwd=study, status=1).stderr


def test_a_simulation_replaces_only_what_it_wrote_and_no_one_edited(study):
    assert "exists already" in cytoshift("init", study, status=1).stderr
    assert "would overwrite 'config.yaml'" in cytoshift("simulate", "composition", study, status=1).stderr
    for samples in (3, 4):
        cytoshift("simulate", "composition", study / "new", "--samples", samples)
    counts = study / "new" / "composition" / "counts.tsv"
    assert len(read_tsv(counts)) == 8
    counts.write_text(counts.read_text().replace("sample1", "mouse1"))
    before = contents(study)
    assert "composition/counts.tsv" in cytoshift("simulate", "composition", study / "new", status=1).stderr
    assert contents(study) == before


def published(folder, run, **files):
    staged = write(folder / run, **{name: f"{name} of {run}" for name in ("provenance.json", "report.html")} | files)
    publish(RunPaths(folder / "out"), [staged], ["."])
    return folder / "out"


def test_an_edited_result_and_a_users_figure_are_never_replaced(tmp_path):
    out = published(tmp_path, "first", **{"a.tsv": "1", "b.tsv": "1"})
    before = contents(write(out, **{"a.tsv": "1, with my notes", "figures/x.svg": "mine"}))
    for name in ("a.tsv", "figures/x.svg"):
        with pytest.raises(UserError, match=f"would overwrite '{name}'"):
            published(tmp_path, name[0], **{name: "2"})
        assert contents(out) == before
    published(tmp_path, "second", **{"b.tsv": "2"})
    assert [(out / name).read_text() for name in ("a.tsv", "b.tsv")] == ["1, with my notes", "2"]


@pytest.mark.parametrize("copies", range(3))
def test_publishing_that_is_cut_short_is_marked_and_can_be_resumed(tmp_path, monkeypatch, copies):
    out, copy, allowed = published(tmp_path, "first", **{"z.tsv": "up"}), shutil.copyfile, iter(range(copies))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(shutil, "copyfile", lambda *paths: (next(allowed), copy(*paths)))
        published(tmp_path, "second", **{"z.tsv": "down"})
    with pytest.raises(UserError, match="unfinished"):
        load_results(out)
    published(tmp_path, "third", **{"z.tsv": "up"})
    assert [(out / name).read_text() for name in ("z.tsv", "report.html")] == ["up", "report.html of third"]
    assert not (out / "UNFINISHED.txt").exists()


@pytest.mark.slow
def test_a_rerun_that_fails_halfway_leaves_the_finished_run_whole(tmp_path):
    config = small_project(tmp_path) | {"outdir": "."}
    write(tmp_path, **{"work/mine.json": "{"})
    cytoshift("run", write_config(tmp_path, config), cwd=tmp_path)
    before = result_tables(tmp_path), (tmp_path / "report.html").read_text(), load_results(tmp_path).provenance
    config["composition"]["baseline"] = {"condition": "treated"}
    matrix = tmp_path / "matrix" / "matrix.mtx.gz"
    matrix.write_bytes(matrix.read_bytes()[:-200])
    said = cytoshift("run", write_config(tmp_path, config), "--keep-going", cwd=tmp_path, status=1).stderr
    assert "truncated" in said
    assert "still holds the results of the last run that finished" in said
    assert len(list(tmp_path.glob("work/cytoshift/summarise_composition/*/result.zip"))) == 2
    after = result_tables(tmp_path), (tmp_path / "report.html").read_text(), load_results(tmp_path).provenance
    assert after == before
    assert (tmp_path / "work" / "mine.json").read_text() == "{"


@pytest.fixture
def released(tmp_path):
    """`small_project` with alterations and power, as release 0.1.0 left it, less the files under work/."""
    with tarfile.open(ROOT / "tests" / "fixtures" / "study-0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_a_folder_of_the_first_release_opens_whole_and_draws(released):
    out = released / "results"
    run = load_results(out)
    stored = read_tsv(out / "composition" / "effects.tsv")
    assert run.composition[""].effects["pvalue"].tolist() == pytest.approx(stored["pvalue"].tolist(), rel=1e-6)
    assert run.clones.top["significant"].sum() == len(read_tsv(out / "clones" / "significant.tsv"))
    assert len(run.clones.alterations) == len(read_tsv(out / "clones" / "alterations.tsv"))
    assert len(run.checks.verdicts) == 3
    assert len(run.power["clones"].tables["clones"]) == len(read_tsv(out / "power" / "clones.tsv"))
    drawn = figures(run)
    assert {path.stem for path in (out / "figures").iterdir()} <= set(drawn)
    for figure in drawn.values():
        figure.savefig(released / "figure.svg")


@pytest.mark.slow
def test_a_run_on_top_of_the_first_release_succeeds_and_keeps_its_results(released):
    out = released / "results"
    before = result_tables(out)
    cytoshift("run", "config.yaml", cwd=released)
    assert load_results(out).provenance["format_version"] == 2
    assert set(result_tables(out)) >= set(before)
    (earlier,) = (out / "earlier").iterdir()
    assert result_tables(earlier) == before
    assert load_results(earlier).provenance["format_version"] == 1
