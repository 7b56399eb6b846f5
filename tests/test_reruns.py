"""A changed key reruns exactly what depends on it, and ends where a fresh run would."""

import copy
import os
import shutil

import pytest
from helpers import cytoshift, read_tenx, read_tsv, result_tables, small_project, write_config

from cytoshift.composition.fit.cmdstan import provide_model
from cytoshift.config.clones import Clones
from cytoshift.config.composition import Analysis
from cytoshift.config.power import ClonePowerSection, CompositionPower
from cytoshift.config.run import Config, Report
from cytoshift.pipeline.steps import step_settings

REPORT = {"report", "finish"}
CHECK = REPORT | {"check_inputs"}
SUMMARY = {"summarise_composition"}
CHAINS = SUMMARY | {"sample_chain", "diagnose_chains"}
GATHER = {"gather_shards", "export_results"}
SHARDS = GATHER | {"test_shard"}
TESTS = SHARDS | {"check_nulls"}
CLONE_POWER = {"simulate_clone_power", "summarise_clone_power"}
CELLS = TESTS | CLONE_POWER | {"estimate_dispersions", "list_pairs", "model_clone_power"}
COMPOSITION_POWER = {"simulate_composition_power", "summarise_composition_power"}


def under(section, **keys):
    return {f"{section}.{key}": value for key, value in keys.items()}


# Each row: new values that can stand together, and the rules that any one of them must rerun.
CHANGES = {
    "report": (under("report", title="New", facility="Core"), REPORT),
    "fdr": ({"fdr": 0.1}, REPORT | SUMMARY | GATHER | {"summarise_clone_power", "summarise_composition_power"}),
    "seed": ({"seed": 2}, REPORT | CHAINS | GATHER | CLONE_POWER | COMPOSITION_POWER | {"check_nulls"}),
    "cmdstan": ({"cmdstan": "cmdstan"}, CHECK | CHAINS | {"compile_model"}),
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
    "chains": (under("composition", chains=3), CHECK | CHAINS),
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
    "matrix": (under("clones", matrix="matrix.h5ad", layer="X", genome="x"), CHECK | CELLS | {"store_counts"}),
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
            window=5,
        ),
        CHECK | TESTS | {"list_pairs"},
    ),
    "positions": (under("clones", sites="sites.bed", annotation="genes.gtf"), CHECK | TESTS | {"list_pairs"}),
    "gene column": (under("clones", gene_column="GENE"), CHECK | TESTS | {"list_pairs", "estimate_dispersions"}),
    "theta": (under("clones", theta=9), CHECK | TESTS | {"estimate_dispersions"}),
    "test": (under("clones", test="decal"), CHECK | TESTS | CLONE_POWER | {"list_pairs"}),
    "filters": (under("clones", alternative="less", min_mu=2, min_n=8, min_x=2), CHECK | TESTS | CLONE_POWER),
    "adjust": (under("clones", adjust="holm"), CHECK | GATHER | CLONE_POWER),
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
    "power matrix": (under("power.clones", matrix="matrix.h5ad"), CHECK | CLONE_POWER | {"model_clone_power"}),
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


def test_the_table_has_every_key():
    sections = {"": Config, "report.": Report, "composition.": Analysis, "clones.": Clones}
    sections |= {"power.clones.": ClonePowerSection, "power.composition.": CompositionPower}
    keys = {prefix + key for prefix, section in sections.items() for key in section.model_fields}
    # A new outdir is a fresh run, and the pilot has a test of its own below.
    others = {"report", "composition", "clones", "power", "outdir", "power.composition.pilot"}
    assert {key for values, _ in CHANGES.values() for key in values} == keys - others


@pytest.mark.parametrize("name", CHANGES)
def test_each_key_alone_reaches_the_same_steps_as_its_row(name):
    """Jobs see nothing but their settings, so the real runs below, a row at a time, speak for each key."""

    def reached(values):
        before, after = (step_settings(Config.parse(own, "x")) for own in (BASE, changed(values)))
        return {step for step in after if after[step] != before[step]}

    values = CHANGES[name][0]
    for key, value in values.items():
        alone = values if name == "positions" else {key: value}
        assert reached(alone) <= reached(values), key
        assert reached(alone) - {("check", ""), ("report", "")} or name == "report", key


def test_the_pilot_reaches_only_the_power_analysis():
    def settings(pilot):
        composition = BASE["composition"] | {"analyses": {"a": {}, "b": {}}}
        return step_settings(
            Config.parse({"composition": composition, "power": {"composition": {"pilot": pilot}}}, "x")
        )

    assert {step for (step, name), own in settings("a").items() if own != settings("b")[step, name]} == {
        "check",
        "report",
        "composition_power",
    }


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
        return {path.stem: path.stat().st_mtime_ns for path in outdir.glob("logs/*.log")}

    before = logs()
    cytoshift("run", write_config(outdir.parent, config | {"outdir": str(outdir)}), cwd=folder)
    return {name for name, time in logs().items() if time != before.get(name)}


@pytest.fixture
def outdir(inputs, tmp_path):
    return shutil.copytree(inputs / "base", tmp_path / "out")


@pytest.mark.slow
@pytest.mark.parametrize("name", CHANGES)
def test_a_change_reruns_exactly_its_rules_and_equals_a_fresh_run(inputs, outdir, name):
    values, rules = CHANGES[name]
    jobs = run(inputs, changed(values), outdir)
    assert {job.split(".")[0] for job in jobs} == rules
    if name == "chains":
        assert {job for job in jobs if job.startswith("sample_chain.1")} == {"sample_chain.1.3"}
    # The fresh run leaves out what was shown not to have rerun, and so still equals the base's.
    sections = {"composition": "summarise_composition", "clones": "gather_shards"}
    fresh = {
        key: own
        for key, own in changed(values).items()
        if sections.get(key, "report") in rules or (key == "clones" and rules & CLONE_POWER)
    }
    fresh["power"] = {
        kind: own for kind, own in fresh["power"].items() if f"summarise_{kind.removesuffix('s')}_power" in rules
    } or None
    expected = result_tables(inputs / "base")
    if rules != REPORT:
        run(inputs, fresh, outdir.with_name("fresh"))
        expected |= result_tables(outdir.with_name("fresh"))
    if name in ("pairs", "positions"):  # these have no expected_lfc
        expected = {path: table for path, table in expected.items() if "evaluation" not in path}
    assert result_tables(outdir) == expected


@pytest.mark.slow
def test_nothing_reruns_without_a_change_and_a_removed_analysis_leaves_the_report(inputs, outdir):
    assert run(inputs, BASE, outdir) == REPORT  # which records the copy's new place
    (outdir / "clones" / "results.tsv").unlink()
    assert "export_results" in run(inputs, BASE, outdir)
    assert run(inputs, {"composition": BASE["composition"]}, outdir) == CHECK
    assert "clone01" not in (outdir / "report.html").read_text()
    assert not list(outdir.glob("figures/clones*"))


@pytest.mark.slow
def test_an_input_replaced_by_an_older_file_is_noticed(tmp_path):
    config = {"clones": small_project(tmp_path)["clones"]}
    run(tmp_path, config, tmp_path / "out")
    read_tsv(tmp_path / "pairs.tsv").head(7).to_csv(tmp_path / "pairs.tsv", sep="\t", index=False)
    os.utime(tmp_path / "pairs.tsv", (1e9, 1e9))
    assert "store_counts" not in run(tmp_path, config, tmp_path / "out")
    assert len(read_tsv(tmp_path / "out/clones/results.tsv")) == 7


@pytest.mark.slow
def test_runs_from_two_working_directories_leave_nothing_stale(tmp_path):
    clones = small_project(tmp_path)["clones"]
    clones |= {key: str(tmp_path / clones[key]) for key in ("matrix", "assignments", "pairs")}
    (tmp_path / "elsewhere").mkdir()
    for folder, theta in ((tmp_path, 3), (tmp_path / "elsewhere", 4), (tmp_path, 3)):
        run(folder, {"clones": clones | {"theta": theta}}, tmp_path / "out")
        assert set(read_tsv(tmp_path / "out/clones/results.tsv")["theta"]) == {theta}
    cytoshift("run", write_config(tmp_path, {"outdir": str(tmp_path / "out"), "clones": clones}), "-n", cwd=tmp_path)
    assert run(tmp_path, {"clones": clones | {"theta": 3}}, tmp_path / "out") == set()  # a dry run changes nothing
