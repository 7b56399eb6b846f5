"""A changed key reruns exactly what depends on it, and ends where a fresh run would."""

import ast
import copy
import hashlib
import json
import os
import shutil

import pytest
from helpers import cytoshift, read_tenx, read_tsv, result_tables, small_project, write_config

from cytoshift import UserError, load_results
from cytoshift.composition.fit.cmdstan import provide_model
from cytoshift.config.base import sections_within
from cytoshift.config.clones import Clones
from cytoshift.config.composition import Analysis
from cytoshift.config.power import ClonePowerSection, CompositionPower
from cytoshift.config.run import Config, Report
from cytoshift.locations import PACKAGE
from cytoshift.pipeline import code
from cytoshift.pipeline.steps import plan_run

REPORT = {"report", "publish", "finish"}
CHECK = REPORT | {"check_inputs"}
SUMMARY = {"summarise_composition"}
CHAINS = SUMMARY | {"sample_chain", "diagnose_chains"}
CLONE_POWER = {"simulate_clone_power"}
GATHER = CLONE_POWER | {"gather_shards"}
SHARDS = GATHER | {"test_shard"}
TESTS = SHARDS | {"check_nulls"}
CELLS = TESTS | {"estimate_dispersions", "list_pairs"}
COMPOSITION_POWER = {"simulate_composition_power"}


def under(section, **keys):
    return {f"{section}.{key}": value for key, value in keys.items()}


# Each row: new values that can stand together, and the rules that any one of them must rerun.
CHANGES = {
    "report": (under("report", title="New", facility="Core"), REPORT),
    "fdr": ({"fdr": 0.1}, REPORT | SUMMARY | GATHER | COMPOSITION_POWER),
    "seed": ({"seed": 2}, REPORT | CHAINS | GATHER | COMPOSITION_POWER | {"check_nulls"}),
    "cmdstan": ({"cmdstan": "cmdstan"}, CHECK | CHAINS | {"fetch_cmdstan", "compile_model"}),
    "study": (
        under(
            "composition",
            counts="long.tsv",
            samples="samples.csv",
            sample_column="SAMPLE",
            cell_type_column="type",
            count_column="n",
            ignore_columns=["x"],
            formula="~ condition + sex * age + (1 | lane)",
            model="multinomial",
            categorical=["lane"],
            subset={"sex": ["f", "m"]},
        ),
        CHECK | CHAINS | {"aggregate_counts"},
    ),
    "cell labels": (under("composition", cells="labels.tsv"), CHECK | CHAINS | {"aggregate_counts"}),
    "draws": (under("composition", draws=1200), CHECK | CHAINS),
    "chains": (under("composition", chains=3), CHECK | SUMMARY | {"diagnose_chains"}),
    "contrasts": (
        under(
            "composition",
            baseline={"condition": "treated"},
            levels={"sex": ["m"]},
            contrasts="pairwise",
            adjust_for=["sex"],
            per={"age": 10},
            max_attempts=2,
        ),
        CHECK | SUMMARY,
    ),
    "matrix": (under("clones", matrix="matrix.h5ad", layer="X"), CHECK | CELLS | {"store_counts"}),
    "genome": (under("clones", genome="x"), CHECK | CELLS | {"store_counts"}),
    "cells": (
        under(
            "clones",
            cells="cells.tsv",
            cell_column="CELL",
            covariates=["batch", "depth"],
            categorical=["batch"],
            depth_column="depth",
            by_library=False,
        ),
        CHECK | CELLS,
    ),
    "pairs": (
        under(
            "clones",
            assignments="clones.csv",
            pairs="all",
            clone_column="CLONE",
            controls=["clone0*"],
            positive_controls="pairs.tsv",
            alterations="alterations.tsv",
        ),
        CHECK | TESTS | {"list_pairs"},
    ),
    "positions": (under("clones", sites="sites.bed", annotation="genes.gtf", window=5), CHECK | TESTS | {"list_pairs"}),
    "gene column": (under("clones", gene_column="GENE"), CHECK | TESTS | {"list_pairs", "estimate_dispersions"}),
    "theta": (under("clones", theta=9), CHECK | TESTS | {"estimate_dispersions"}),
    "test": (under("clones", test="decal"), CHECK | TESTS | {"list_pairs"}),
    "filters": (under("clones", alternative="less", min_mu=2, min_n=8, min_x=2), CHECK | TESTS),
    "adjust": (under("clones", adjust="holm"), CHECK | GATHER),
    "shards": (under("clones", shards=3), CHECK | SHARDS),
    "clone power": (
        under(
            "power.clones",
            cells=99,
            genes=99,
            depth=99,
            depth_sd=1,
            share_sd=1,
            theta=1,
            theta_sd=1,
            n_clones=11,
            clone_size=[3, 9],
            lfc=[1],
            genes_per_lfc=3,
            null_genes=9,
            min_mu=2,
            clone_sd=0.1,
            relative_depths=[1, 3],
        ),
        CHECK | CLONE_POWER,
    ),
    "power matrix": (under("power.clones", matrix="matrix.h5ad"), CHECK | CLONE_POWER),
    "composition power": (
        under(
            "power.composition",
            proportions={"a": 1, "b": 3},
            sd=0.1,
            donor_sd=0.2,
            paired=True,
            samples=[4, 5],
            cells=[99],
            lfc=[3],
            cell_types=["b"],
            replicates=11,
        ),
        CHECK | COMPOSITION_POWER,
    ),
}
REPLACES = {"composition.cells": "counts", "clones.sites": "pairs", "clones.annotation": "pairs"}
BASE = {
    "composition": {
        "counts": "counts.tsv",
        "samples": "samples.tsv",
        "formula": "~ condition + sex + age",
        "chains": 2,
    },
    "clones": {"matrix": "matrix", "assignments": "clones.tsv", "pairs": "pairs.tsv", "shards": 2},
    "power": {
        "clones": {"n_clones": 4, "relative_depths": [1], "genes_per_lfc": 1, "null_genes": 4},
        "composition": {"proportions": {"a": 1, "b": 2}, "samples": [3], "cells": [500], "lfc": [1], "replicates": 10},
    },
}


def changed(values):
    config = copy.deepcopy(BASE)
    for path, value in values.items():
        *parents, key = path.split(".")
        section = config
        for parent in parents:
            section = section.setdefault(parent, {})
        section[key] = value
        section.pop(REPLACES.get(path), None)
    return config


def recipes(config):
    return {(step.rule, step.analysis): step.recipe for step in plan_run(Config.parse(config, "x"), {}).steps}


def rules_to_rerun(before, after):
    earlier = recipes(before)
    return {rule for (rule, analysis), recipe in recipes(after).items() if recipe != earlier.get((rule, analysis))}


def test_every_key_is_in_the_table_or_is_a_setting_of_a_step():
    sections = {"": Config, "report.": Report, "composition.": Analysis, "clones.": Clones}
    sections |= {"power.clones.": ClonePowerSection, "power.composition.": CompositionPower}
    listed = {key for values, _ in CHANGES.values() for key in values}
    with_calling = changed({"clones.assignments": None})
    steps = [step for config in (BASE, with_calling) for step in plan_run(Config.parse(config, "x"), {}).steps]
    settings = json.dumps([step.settings for step in steps if step.rule not in CHECK])
    for prefix, section in sections.items():
        for key, field in section.model_fields.items():
            if prefix + key not in listed and key != "outdir" and not sections_within(field.annotation):
                assert f'"{key}":' in settings, prefix + key


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_gives_exactly_its_rules_a_new_recipe(name):
    """A step sees nothing but what its recipe covers, so the real runs below speak for every row."""
    values, rules = CHANGES[name]
    assert rules_to_rerun(BASE, changed(values)) == rules
    for key, value in values.items():
        try:
            alone = rules_to_rerun(BASE, changed({key: value}))
        except UserError:
            continue  # this key needs another of its row
        assert alone <= rules, key
        assert alone - CHECK or name == "report", key


def test_the_pilot_reaches_only_the_power_analysis():
    composition = BASE["composition"] | {"analyses": {"a": {}, "b": {"formula": "~ sex"}}}
    configs = ({"composition": composition, "power": {"composition": {"pilot": pilot}}} for pilot in "ab")
    assert rules_to_rerun(*configs) == CHECK | COMPOSITION_POWER


@pytest.mark.parametrize(
    ("file", "rules"),
    [
        ("report/templates/report.css", REPORT),
        ("report/page.py", REPORT),
        ("composition/inference/summarise.py", REPORT | SUMMARY),
        ("../../stan/composition.stan", REPORT | CHAINS | {"compile_model"}),
    ],
)
def test_a_step_reruns_for_the_code_that_it_uses(monkeypatch, file, rules):
    config = {key: BASE[key] for key in ("composition", "clones")}
    before, content, edited = recipes(config), code._content, (PACKAGE / file).resolve()
    monkeypatch.setattr(code, "_content", lambda path: content(path) + b" " * (path == edited))
    assert {rule for (rule, name), recipe in recipes(config).items() if recipe != before[rule, name]} == rules


def test_the_fingerprint_sees_every_import():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0, path
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("cytoshift") for alias in node.names), path


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A folder with every input that the table names, and a finished run of the base config."""
    folder = tmp_path_factory.mktemp("reruns")
    small_project(folder)
    counts, samples, adata = (
        read_tsv(folder / "counts.tsv"),
        read_tsv(folder / "samples.tsv"),
        read_tenx(folder / "matrix"),
    )
    long = counts.melt("sample", var_name="type", value_name="n")
    long.to_csv(folder / "long.tsv", sep="\t", index=False)
    labels = long.loc[long.index.repeat(long["n"] // 10), ["sample", "type"]]
    labels.rename(columns={"type": "cell_type"}).to_csv(folder / "labels.tsv", sep="\t", index=False)
    samples.assign(lane=[1, 2, 3] * 4).to_csv(folder / "samples.csv", index=False)
    read_tsv(folder / "clones.tsv").iloc[5:].to_csv(folder / "clones.csv", index=False)
    adata[:, ::-1].copy().write_h5ad(folder / "matrix.h5ad")
    adata.obs.assign(batch=[1, 2] * 200, depth=adata.X.sum(1).A1 + 9).to_csv(folder / "cells.tsv", sep="\t")
    (folder / "alterations.tsv").write_text("clone,alteration\nclone10,x\nclone11,x\nclone12,x\n")
    (folder / "sites.bed").write_text("chr1\t5\t6\tclone01\n")
    (folder / "genes.gtf").write_text(
        "".join(f'1\t.\tgene\t{n}000\t{n}900\t.\t+\t.\tgene_id "gene{n:03}";\n' for n in range(1, 99))
    )
    (folder / "cmdstan").symlink_to(provide_model().cmdstan)
    run(folder, BASE, folder / "base")
    return folder


def run(folder, config, outdir):
    """The jobs that ran, by their logs."""

    def logs():
        return {path.stem: path.stat().st_mtime_ns for path in outdir.glob("logs/*.log") if path.stem != "run"}

    before = logs()
    cytoshift("run", write_config(outdir.parent, config | {"outdir": str(outdir)}), cwd=folder)
    return {name for name, time in logs().items() if time != before.get(name) and "write_settings" not in name}


@pytest.fixture
def outdir(inputs, tmp_path):
    return shutil.copytree(inputs / "base", tmp_path / "out")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fdr", "chains", "matrix", "pairs", "composition power"])
def test_a_change_reruns_exactly_its_rules_and_equals_a_fresh_run(inputs, outdir, name):
    values, rules = CHANGES[name]
    jobs = run(inputs, changed(values), outdir)
    if name == "chains":
        assert {job for job in jobs if job.startswith("sample_chain.1")} == {"sample_chain.1.3"}
        rules = rules | {"sample_chain"}
    assert {job.split(".")[0] for job in jobs} == rules
    # The fresh run leaves out what was shown not to have rerun, and so still equals the base's.
    sections = {"composition": "summarise_composition", "clones": "gather_shards"}
    fresh = {
        key: own
        for key, own in changed(values).items()
        if sections.get(key, "report") in rules or (key == "clones" and rules & CLONE_POWER)
    }
    fresh["power"] = {
        kind: own for kind, own in fresh["power"].items() if f"simulate_{kind.removesuffix('s')}_power" in rules
    } or None
    expected = result_tables(inputs / "base")
    if rules != REPORT:
        run(inputs, fresh, outdir.with_name("fresh"))
        expected |= result_tables(outdir.with_name("fresh"))
    if name in ("pairs", "positions"):  # these have no expected_lfc
        expected = {path: table for path, table in expected.items() if "evaluation" not in path}
    assert result_tables(outdir) == expected


@pytest.mark.slow
def test_deleted_results_come_back_and_nothing_else_is_touched(inputs, outdir):
    assert run(inputs, BASE, outdir) == REPORT  # which records the copy's new place
    assert run(inputs, BASE, outdir) == set()

    def results():
        files = (path for path in outdir.rglob("*") if path.relative_to(outdir).parts[0] not in ("work", "logs"))
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files if path.is_file()}

    for half in (0, 1):
        before = results()
        deleted = sorted(before)[half::2]
        for path in deleted:
            path.unlink()
        assert run(inputs, BASE, outdir) == set()
        after = results()
        assert {path for path in before if after[path] != before[path]} == set(deleted)
        assert all(after[path][0] == before[path][0] for path in deleted)


@pytest.mark.slow
def test_a_renamed_or_removed_analysis_is_set_aside(inputs, outdir):
    before = result_tables(outdir)
    (outdir / "figures" / "mine.svg").write_text("mine")
    run(inputs, {"composition": BASE["composition"] | {"analyses": {"renamed": {}}}}, outdir)
    assert {path.rpartition("/")[0] for path in result_tables(outdir)} == {"composition/renamed"}
    assert "clone01" not in (outdir / "report.html").read_text()
    assert not list(outdir.glob("figures/clones*"))
    assert (outdir / "figures" / "mine.svg").read_text() == "mine"
    (earlier,) = (outdir / "earlier").iterdir()
    assert result_tables(earlier) == before
    assert "clone01" in (earlier / "report.html").read_text()


@pytest.mark.slow
def test_an_input_replaced_by_one_of_the_same_size_and_time_is_noticed(tmp_path):
    config, pairs = {"clones": small_project(tmp_path)["clones"]}, tmp_path / "pairs.tsv"
    run(tmp_path, config, tmp_path / "out")
    status = pairs.stat()
    pairs.write_text(pairs.read_text().replace("clone01", "clone02"))
    os.utime(pairs, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "store_counts" not in run(tmp_path, config, tmp_path / "out")
    assert "clone01" not in set(read_tsv(tmp_path / "out/clones/results.tsv")["clone"])
    recorded = load_results(tmp_path / "out").provenance["inputs"][str(pairs)]
    assert recorded["sha256"] == hashlib.sha256(pairs.read_bytes()).hexdigest()


@pytest.mark.slow
def test_runs_from_two_working_directories_leave_nothing_stale(tmp_path):
    clones = small_project(tmp_path)["clones"]
    clones |= {key: str(tmp_path / clones[key]) for key in ("matrix", "assignments", "pairs")}
    (tmp_path / "elsewhere").mkdir()
    for folder, theta in ((tmp_path, 3), (tmp_path / "elsewhere", 4), (tmp_path, 3)):
        run(folder, {"clones": clones | {"theta": theta}}, tmp_path / "out")
        assert set(read_tsv(tmp_path / "out/clones/results.tsv")["theta"]) == {theta}
