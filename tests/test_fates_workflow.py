"""The `fates` and `expansion` sections, from the config to the summary."""

import numpy as np
import pandas as pd
import pytest
from helpers import cytoshift, read_tsv, small_project, write_config

import cytoshift as api
from cytoshift.clones.calling.quality import describe_calls
from cytoshift.config.run import Config
from cytoshift.errors import UserError
from cytoshift.fates.calling import call_for_table
from cytoshift.fates.files import read_expansion_files, read_fate_files
from cytoshift.pipeline.check import check_config
from cytoshift.report.findings.calling import calling_answer
from cytoshift.report.findings.expansion import expansion_answer
from cytoshift.report.findings.fates import fates_answer
from cytoshift.simulate.examples import lineage as lineage_example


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


def _barcoded_wells(folder):
    """The lineage example without its matrix: its cells, each with its true clone, and their raw barcodes."""
    lineage_example.write(folder)
    return read_tsv(folder / "cells.tsv").merge(read_tsv(folder / "truth/cells.tsv")), read_tsv(folder / "barcodes.tsv")


def test_raw_barcodes_reach_fates_and_expansion_without_a_matrix(tmp_path):
    cells, _ = _barcoded_wells(tmp_path)
    raw = {"cells": "cells.tsv", "barcodes": "barcodes.tsv"}
    sections = {"fates": {}, "expansion": raw | {"formula": "~ treatment", "baseline": {"treatment": "vehicle"}}}
    config = write_config(tmp_path, sections)
    assert "Will call clones from" in cytoshift("check", config, cwd=tmp_path).stdout
    cytoshift("run", config, cwd=tmp_path)

    outdir = tmp_path / "results"
    called = read_tsv(outdir / "clones/assignments.tsv").merge(cells)
    real = pd.crosstab(called["clone"], called["lineage"]).idxmax(axis=1)
    grown = read_tsv(outdir / "expansion/effects.tsv")
    biased = read_tsv(outdir / "fates/effects.tsv").query("cell_type == 'Mast'")
    for effects, trait in ((grown, "resistant"), (biased, "makes_mast_cells")):
        beyond_doubt, found = (set(real[effects["clone"][effects["p_adjusted"] < p]]) for p in (0.001, 0.05))
        assert beyond_doubt <= set(cells["lineage"][cells[trait]]) <= found
    assert "Which cells are of one clone" in (outdir / "summary.txt").read_text()
    assert list(api.load_results(outdir).calling.libraries["library"]) == sorted(set(cells["sample"]))


def test_each_samples_barcodes_go_to_its_own_cells_where_names_repeat(here):
    cells, umis = _barcoded_wells(here)
    cells["name"] = "c" + cells.groupby("sample").cumcount().astype(str)
    cells[["name", "sample", "treatment"]].to_csv("cells.csv", index=False)
    for sample, own in umis.merge(cells).groupby("sample"):
        own[["name", "barcode", "umis"]].to_csv(f"{sample}.csv", index=False)
    files = {sample: f"{sample}.csv" for sample in sorted(set(cells["sample"]), reverse=True)}
    section = {"cells": "cells.csv", "cell_column": "name", "barcodes": files, "formula": "~ treatment"}
    calls, _ = call_for_table(Config.parse({"expansion": section}, "config").table_calling)
    called = calls.assignments.merge(cells, left_on=["cell", "library"], right_on=["name", "sample"])
    assert len(called) > 0.85 * len(cells)
    assert pd.crosstab(called["clone"], called["lineage"]).max(axis=1).sum() > 0.99 * len(called)

    with pytest.raises(UserError, match="fits cells of several libraries"):
        check_config(Config.parse({"expansion": section | {"barcodes": list(files.values())}}, "config"))


def test_raw_guide_counts_make_fates_a_screen(here):
    counts, truth = api.simulate_guides()
    counts.write_h5ad("guides.h5ad")
    pd.DataFrame({"cell": counts.obs_names, "cell_type": np.resize(["T", "B"], counts.n_obs)}).to_csv("cells.csv")
    lines = check_config(Config.parse({"fates": {"cells": "cells.csv", "guide_counts": "guides.h5ad"}}, "config"))
    assert f" {truth['clone'].nunique()} guides, 2 cell types" in "".join(lines)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"clones": {"barcodes": "b", "pairs": "all"}}, "give the raw counts under fates or expansion"),
        ({"clones": {"matrix": "m", "pairs": "all"}, "fates": {"cells": "c", "barcodes": "b"}}, "Move them there"),
        ({"fates": {"cells": "c", "barcodes": "b", "assignments": "a"}}, "Give only one of them"),
        ({"fates": {"cells": "c", "min_umis": 2}}, "min_umis does nothing"),
        ({"fates": {"barcodes": "b"}}, "fates.cells: this key is required"),
        (
            {"fates": {"cells": "c", "barcodes": "b"}, "expansion": {"barcodes": "other", "formula": "~ day"}},
            "differ in barcodes",
        ),
    ],
)
def test_raw_counts_in_the_wrong_place_are_refused(sections, message):
    with pytest.raises(UserError, match=message):
        Config.parse(sections, "config")


def test_hashed_samples_take_their_barcodes_from_their_librarys_file(here):
    cells, umis = _barcoded_wells(here)
    cells["library"] = np.where(cells["sample"] < "well3", "lane1", "lane2")
    cells.to_csv("cells.csv", index=False)
    umis.merge(cells).query("library == 'lane2'")[list(umis)].to_csv("lane2.csv", index=False)
    section = {"cells": "cells.csv", "barcodes": {"lane2": "lane2.csv"}, "formula": "~ treatment"}
    config = Config.parse({"expansion": section, "fates": {}}, "config")
    answer = calling_answer(describe_calls(call_for_table(config.table_calling)[0])[0])
    assert answer.alarms[0].startswith("1 of 2 libraries (lane1) had no barcode counts at all")
    said = " ".join(check_config(config))
    assert "in 4 samples" in said and "Fates: 4,000 cells" in said and "2,000 cells are of samples in which" in said


def test_comparisons_that_found_nothing_share_a_sentence():
    rows = [(f"c{clone}", day) for day in "ABCD" for clone in range(20) for _ in range(10)] + [("c0", "D")] * 200
    with pytest.warns(UserWarning, match="only counting noise"):
        result = api.analyse_clone_sizes(
            pd.DataFrame(rows, columns=["clone", "day"]), formula="~ day", sample_column="day"
        )
    assert expansion_answer(result).findings[:2] == [
        "Of 20 tested clones, 1 came out larger and 0 smaller in day D than in day A.",
        "No clone is clearly larger or smaller in day B than in day A, or in day C than in day A.",
    ]
