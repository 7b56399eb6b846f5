"""The worked examples: what each page claims, against its run and against the truth that was simulated."""

import re

import numpy as np
import pytest
import yaml
from helpers import ROOT, cytoshift, manual_blocks, read_tsv

pytestmark = pytest.mark.slow


def page(study):
    return ROOT / "docs" / "examples" / f"{study}.md"


def run_example(study, folder):
    """Runs the config that the page shows, which must be the one that the command writes."""
    cytoshift("example", folder, "--study", study)
    shown = yaml.safe_load(manual_blocks(page(study), "yaml")[0])
    written = yaml.safe_load((folder / "config.yaml").read_text().replace(f"{folder}/", ""))
    assert shown == {name: section for name, section in written.items() if name not in ("outdir", "report")}
    cytoshift("run", folder / "config.yaml")
    assert "WARNING" not in (folder / "results" / "summary.txt").read_text()
    return folder / "results"


def assert_quoted(study, effect, columns=("log2_fold_change", "lower", "upper")):
    """The sentence for a paper has its fold change and interval in bold. Sampling moves them a little."""
    sentence = "".join(re.findall(r"^>.*", page(study).read_text(), re.MULTILINE))
    quoted = [float(number) for number in re.findall(r"\*\*([\d.]+)", sentence)]
    assert quoted == pytest.approx([2 ** effect[name] for name in columns], rel=0.1)
    assert effect["p_adjusted"] < 0.001


def test_mice(tmp_path):
    effects = read_tsv(run_example("mice", tmp_path) / "composition" / "effects.tsv", index_col="cell_type")
    assert_quoted("mice", effects.loc["Tuft"])
    assert effects.loc["Tuft", "lower"] < 3 < effects.loc["Tuft", "upper"]
    assert list(effects["verdict"].drop("Tuft")) == ["inconclusive"] * 6
    assert effects.loc["Goblet", "upper"] > 1


def test_cohort(tmp_path):
    results = run_example("cohort", tmp_path) / "composition"
    effects = read_tsv(results / "effects.tsv")
    assert len(effects) == 11 * 6
    found = effects[effects["significant"]].set_index(["level", "cell_type"])
    assert set(found.index) == {("vaccine:day7", "Plasmablast"), ("per 10", "Naive CD8")}
    assert_quoted("cohort", found.loc["vaccine:day7", "Plasmablast"])
    for row, truth in ((("vaccine:day7", "Plasmablast"), 2), (("per 10", "Naive CD8"), -1 / 3)):
        assert found.loc[row, "lower"] < truth < found.loc[row, "upper"]
    assert (effects["verdict"] == "candidate").any()
    assert set(read_tsv(results / "tree.tsv").query("significant")["node"]) >= {"Plasmablast", "B cells"}


def test_screen(tmp_path):
    results = run_example("screen", tmp_path) / "clones"
    guides_per_cell = read_tsv(results / "assignments.tsv")["cell"].value_counts()
    assert (guides_per_cell == 1).sum() / 4000 == pytest.approx(0.85, abs=0.02)

    hits = read_tsv(results / "alterations.tsv").query("significant").set_index(["alteration", "gene"])
    assert len(hits) == pytest.approx(100, abs=15)
    assert_quoted("screen", hits.loc["Gene112", "Gene160"], ("lfc", "lfc_lower", "lfc_upper"))
    assert hits.loc[("Gene112", "Gene160"), "guides_agreeing"] == 4
    own_gene = hits.query("alteration == gene")["lfc"]
    assert len(own_gene) == 12
    assert 2 ** -own_gene.median() == pytest.approx(2.3, abs=0.2)

    true = hits.index.isin(read_tsv(tmp_path / "truth" / "effects.tsv", index_col=["target", "gene"]).index)
    assert 0 < np.mean(~true) < 0.1
    assert hits["pvalue"][~true].min() > hits["pvalue"].median()


def test_lineage(tmp_path):
    results = run_example("lineage", tmp_path)
    cells = read_tsv(results / "clones" / "assignments.tsv").merge(read_tsv(tmp_path / "truth" / "cells.tsv"))
    assert len(cells) / 6000 == pytest.approx(0.9, abs=0.02)
    truly = cells.groupby("clone")[["resistant", "makes_mast_cells"]].mean() > 0.5

    grown = read_tsv(results / "expansion" / "effects.tsv", index_col="clone").query("significant")
    assert set(grown.index) == set(truly.query("resistant").index)
    assert len(grown) == 4
    assert_quoted("lineage", grown.loc[cells["clone"].value_counts()[grown.index].idxmax()])

    favouring = read_tsv(results / "fates" / "effects.tsv").query("significant and log2_odds_ratio > 0")
    assert list(favouring["cell_type"]) == ["Mast"] * 6
    assert set(favouring["clone"]) == set(truly.query("makes_mast_cells").index)

    hits = read_tsv(results / "clones" / "significant.tsv")
    assert hits["clone"].isin(favouring["clone"]).mean() > 0.9
    assert "explained by cell type" in (results / "summary.txt").read_text()
    assert len(read_tsv(results / "clones" / "by_type_significant.tsv")) <= len(hits) / 10
