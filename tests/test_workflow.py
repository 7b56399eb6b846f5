"""The workflow from the command line."""

import hashlib
import json
import re
import shlex
import subprocess
import sys

import pandas as pd
import pytest
from helpers import ROOT, cytoshift, read_tenx, read_tsv, result_tables, small_project, write_config

import cytoshift as api
from cytoshift.results.clones import CLONE_TABLES
from cytoshift.results.composition import COMPOSITION_TABLES
from cytoshift.results.power import CLONE_POWER_TABLES, COMPOSITION_POWER_TABLES

pytestmark = pytest.mark.xdist_group("workflow")
AWKWARD = ["<b>T</b></script>", "$x$ β_{", "=NK; touch pwned", "M" + "o" * 90 + "no", "_DC"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a project's folder")
    config = small_project(folder)
    counts = read_tsv(folder / "counts.tsv", index_col=0)
    counts.set_axis(AWKWARD, axis=1).to_csv(folder / "counts.tsv", sep="\t")
    config |= {"outdir": "my results", "report": {"title": "<i>Title</i> {x}", "facility": "Core & co"}}
    config["composition"]["formula"] = "~ condition + age"
    config["power"] = {
        "clones": {"n_clones": 10, "relative_depths": 1},
        "composition": {"samples": [4], "replicates": 10},
    }
    said = cytoshift("run", write_config(folder, config), cwd=folder).stdout
    return folder, folder / "my results", said


def test_the_summary_gives_the_answer_and_the_reports_path(project):
    folder, _, said = project
    assert f"significantly higher: {AWKWARD[2]}" in said
    assert said.endswith("Report: my results/report.html\n")
    assert not (folder / "pwned").exists()


def test_the_fixed_columns(project):
    out = project[1]
    expected = {
        "composition/effects": "term level baseline cell_type log2_fold_change lower upper pvalue p_adjusted "
        "significant",
        "composition/proportions": "condition cell_type proportion lower upper",
        "composition/diagnostics": "parameter rhat ess_bulk ess_tail geweke_z",
        "clones/results": "clone gene expected_lfc n0 n1 x0 x1 mu theta xb z lfc pvalue p_adjusted "
        "lfc_lower lfc_upper significant status",
        "power/clones": "lfc clone_size power tests",
    }
    for name, columns in expected.items():
        assert list(read_tsv(out / f"{name}.tsv"))[: len(columns.split())] == columns.split()
    assert list(read_tsv(out / "composition/counts.tsv")) == ["sample", *AWKWARD[:2], f"'{AWKWARD[2]}", *AWKWARD[3:]]


def test_every_file_and_column_is_declared(project):
    folder, out, _ = project
    summary = cytoshift("run", "config.yaml", "--summary", cwd=folder).stdout
    for path in out.rglob("*"):
        if path.is_file() and path.relative_to(out).parts[0] not in ("work", "logs"):
            assert f"{path}\t" in summary
    users_own = {"condition", "expected_lfc"}
    declared = {"composition": COMPOSITION_TABLES, "clones": CLONE_TABLES}
    for name, tables in (declared | {"power": CLONE_POWER_TABLES + COMPOSITION_POWER_TABLES}).items():
        by_file = {table.file: table for table in tables}
        for path in (out / name).glob("*.tsv"):
            if (columns := by_file[path.name].columns) and path.name != "counts.tsv":
                assert set(read_tsv(path)) - users_own <= set(columns), path


def test_a_step_runs_alone_and_overwrites_nothing_of_the_users(project):
    folder, out, _ = project
    command = shlex.split((out / "logs" / "aggregate_counts.log").read_text().splitlines()[0])[1:]
    for option, name in (("--log", "alone.log"), ("--study", "study"), ("--data", "data"), ("--tables", "alone")):
        command[command.index(option) + 1] = name
    cytoshift(*command, cwd=folder)
    assert (folder / "alone" / "counts.tsv").read_bytes() == (out / "composition" / "counts.tsv").read_bytes()
    assert "exists already" in cytoshift(*command, cwd=folder, status=1).stderr


def test_the_progress_log_says_what_ran(project):
    log = (project[1] / "logs" / "run.log").read_text()
    assert re.search(r"started sample_chain\.1\.2 \(\d+ of \d+ jobs", log)
    assert log.endswith("The run succeeded.\n")


def test_the_api_gives_the_workflows_results(project):
    folder, out, _ = project
    table = api.compare_clones(
        read_tenx(folder / "matrix"), read_tsv(folder / "clones.tsv"), read_tsv(folder / "pairs.tsv")
    )
    pd.testing.assert_frame_equal(table.iloc[:, 2:], pd.read_parquet(out / "clones/results.parquet").iloc[:, 2:])
    counts, samples = (read_tsv(folder / f"{name}.tsv", index_col=0) for name in ("counts", "samples"))
    fit, stored = api.compare_composition(counts, samples, formula="~ condition + age", chains=2), api.load_results(out)
    pd.testing.assert_frame_equal(fit.effects, stored.composition[""].effects, check_dtype=False)
    assert {f"{name}.svg" for name in api.figures(stored)} == {path.name for path in (out / "figures").iterdir()}


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_opens_the_posterior(project):
    import arviz

    posterior = arviz.from_netcdf(project[1] / "composition/posterior.nc")
    assert set(posterior.posterior["cell_type"].to_numpy()) == set(AWKWARD)
    assert float(arviz.rhat(posterior)["log2_fold_change"].max()) < 1.02


def test_provenance_is_enough_to_repeat_the_run(project, tmp_path):
    folder, out, _ = project
    record = json.loads((out / "provenance.json").read_text())
    assert (record["format_version"], record["seed"], record["versions"]["cmdstan"][:2]) == (2, 1, "2.")
    assert (
        record["inputs"][str(folder / "pairs.tsv")]["sha256"]
        == hashlib.sha256((folder / "pairs.tsv").read_bytes()).hexdigest()
    )
    config = record["config"] | {"outdir": "again"}
    config["clones"]["shards"] = 3
    command = [sys.executable, "-m", "snakemake", "--cores", "2", "--snakefile", ROOT / "Snakefile"]
    subprocess.run(
        [*command, "--configfile", write_config(tmp_path, config)], cwd=tmp_path, check=True, capture_output=True
    )
    assert result_tables(tmp_path / "again") == result_tables(out)


def test_figures_keep_labels_as_text(project):
    svg = (project[1] / "figures" / "composition.effects.svg").read_text()
    assert "&lt;b&gt;T&lt;/b&gt;&lt;/script&gt;" in svg
    assert "$x$ β_{" in svg
