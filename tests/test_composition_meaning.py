"""Tables that read without a fault, yet mean something other than a count for each sample and cell type."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import named_adata

from cytoshift import UserError, compare_composition
from cytoshift.composition.design.study import build_study
from cytoshift.config.composition import Analysis
from cytoshift.config.composition_inputs import TableOptions
from cytoshift.config.file import read_config
from cytoshift.config.run import Config
from cytoshift.io.composition.samples import read_samples, samples_from_frames
from cytoshift.io.tables.covariates import category_orders
from cytoshift.pipeline.check import check_config

NAMES = pd.Index([f"s{n}" for n in range(8)], name="sample")
COUNTS = pd.DataFrame(np.random.default_rng(0).integers(200, 3000, (8, 4)), NAMES, ["B", "CD4", "CD8", "NK"])
SHEET = pd.DataFrame({"group": ["a", "b"] * 4}, NAMES)
T_CELLS, EVERY = COUNTS["CD4"] + COUNTS["CD8"], COUNTS.sum(axis=1)
GATES = pd.DataFrame(
    {"Cells": EVERY + 900, "Cells/Live": EVERY, "Cells/Live/T": T_CELLS + 5}
    | {f"Cells/Live/T/{name}": COUNTS[name] for name in ("CD4", "CD8")}
    | {f"Cells/Live/{name}": COUNTS[name] for name in ("B", "NK")}
)
MISSING = ["NA", "nan", "<NA>", "N/A", "?", "-", "#VALUE!"]


def long(wide):
    return wide.reset_index().melt("sample", var_name="cell_type", value_name="count").set_index("sample")


FEW = COUNTS // 100
CELLS = long(FEW).join(SHEET).pipe(lambda own: own.iloc[np.repeat(np.arange(32), own["count"])]).drop(columns="count")
CELLS["lineage"] = np.where(CELLS["cell_type"].str.startswith("CD"), "T", "other")


def parsed(formula="~ group", **keys):
    for key, value in keys.items():
        if isinstance(value, pd.DataFrame):
            keys[key] = f"{key}.csv"
            value.to_csv(keys[key])
    return Analysis.parse({"formula": formula} | keys, "config")


def read(**keys):
    analysis = parsed(**keys)
    return read_samples(analysis, analysis.columns)


def study(**keys):
    analysis = parsed(**keys)
    return build_study(read_samples(analysis, analysis.columns), analysis, {})[0]


def advice(error, key):
    """The setting that a message suggests, read as a user would paste it."""
    return yaml.safe_load(re.search(rf"{key}: (\{{.*?\}}|\[.*?\])", str(error.value))[0])


def assert_counts(data, expected=COUNTS):
    assert data.counts.to_dict() == expected.to_dict()


def with_rows(wide, **rows):
    return pd.concat([wide, pd.DataFrame(rows).T]).rename_axis("sample")


WITH_WHOLES = {
    "total under any name": COUNTS.assign(**{"Gesamt": EVERY}),
    "two totals": COUNTS.assign(**{"Total events": EVERY, "rowSums": EVERY}),
    "subtotal and total": COUNTS.assign(T=T_CELLS, everything=EVERY)[["T", "CD4", "B", "everything", "CD8", "NK"]],
    "margins": with_rows(COUNTS.assign(Sum=EVERY), Summe=COUNTS.assign(Sum=EVERY).sum()),
    "long": long(COUNTS.assign(Total=EVERY)),
    "long, with margins": long(with_rows(COUNTS.assign(Sum=EVERY), Sum=COUNTS.assign(Sum=EVERY).sum())),
    "mean and SD": with_rows(COUNTS, Mean=COUNTS.mean().round(), SD=COUNTS.std().round(1)),
    "mean under any name": with_rows(COUNTS, Mittelwert=COUNTS.mean()),
    "transposed": with_rows(COUNTS, Mean=COUNTS.mean()).assign(n=lambda own: own.sum(axis=1)).T,
    "FlowJo": GATES.add_suffix(" | Count").assign(**{"Cells/Live/T | Freq. of Parent (%)": 43.5}),
    "FlowJo, with summaries": with_rows(GATES, Mean=GATES.mean(), SD=GATES.std()).add_suffix(" | Count"),
    "bare paths": GATES.rename_axis("Sample:"),
    "flowWorkspace": long(GATES.add_prefix("/").assign(root=EVERY * 2)).rename(columns={"cell_type": "pop"}),
    "flowWorkspace, short names": long(GATES).pipe(
        lambda own: pd.DataFrame(
            {
                "Population": own["cell_type"].str.split("/").str[-1],
                "Parent": ("root/" + own["cell_type"]).str.split("/").str[-2],
                "Count": own["count"],
                "ParentCount": 1,
            }
        ).rename_axis("name")
    ),
}


@pytest.mark.parametrize("form", WITH_WHOLES)
def test_parts_are_counted_without_their_wholes(here, form):
    data = read(counts=WITH_WHOLES[form], samples=SHEET)
    assert_counts(data)
    assert any(re.search("(L|l)eft out", note) for note in data.notes)


@pytest.mark.parametrize("form", ["FlowJo", "flowWorkspace", "flowWorkspace, short names", "subtotal and total"])
def test_the_hierarchy_is_kept(here, form):
    assert read(counts=WITH_WHOLES[form], samples=SHEET).ancestors == {"CD4": ("T",), "CD8": ("T",), "B": (), "NK": ()}


def test_lineages_come_from_columns_of_cells(here):
    analysis = parsed(cells=CELLS, tree=["lineage", "cell_type"])
    assert read_samples(analysis, ["group"]).ancestors["CD8"] == ("T",)


def test_a_total_may_include_an_ignored_column(here):
    counts = COUNTS.assign(Doublet=np.arange(8) + 30, rin=7.5, cells=EVERY + np.arange(8) + 30)
    assert_counts(read(counts=counts, samples=SHEET, ignore_columns=["Doublet", "rin"]))
    coarse = read(counts=COUNTS.assign(T=T_CELLS), samples=SHEET, ignore_columns=["CD4", "CD8"])
    assert list(coarse.counts) == ["B", "NK", "T"]


def test_overlapping_gates_are_refused(here):
    with pytest.raises(UserError, match="overlap"):
        read(counts=GATES.assign(**{"Cells/Live/T/Ki67+": T_CELLS // 2}), samples=SHEET)


def test_what_only_looks_like_a_whole_is_kept(here):
    counts = COUNTS.rename(index={"s6": "Max", "s7": "SD"}, columns={"CD4": "T", "CD8": "T/NK", "B": "root"})
    counts = counts.assign(T=counts["T"] + 3000, x=[1, 0] * 4, y=[0, 1] * 4, z=1)
    assert_counts(read(counts=counts, formula="~ 1"), counts)


@pytest.mark.parametrize("word", MISSING)
def test_a_missing_label_is_no_group(here, word):
    unlabelled = pd.concat([CELLS, CELLS.head(3).assign(cell_type=word), CELLS.head(2).rename(index=lambda _: word)])
    assert_counts(data := read(cells=unlabelled), FEW)
    assert "5 cells without a sample or a cell type" in data.notes[0]
    assert_counts(read(counts=COUNTS.assign(**{word: 7}), samples=SHEET))
    assert word in read(cells=unlabelled, real_labels=word).counts

    sheet = SHEET.assign(donor=[word, word, *"ppqqrr"])
    for keys in ({"formula": "~ group + (1 | donor)"}, {"formula": "~ donor", "categorical": "donor"}):
        with pytest.raises(UserError, match="lines 2, 3, column 'donor': the value is missing") as error:
            study(counts=COUNTS, samples=sheet, **keys)
    assert len(study(counts=COUNTS, samples=sheet, **keys, **advice(error, "exclude")).counts) == 6
    kept = study(counts=COUNTS, samples=sheet, **keys, **advice(error, "real_labels"))
    assert word in kept.design.covariates["donor"].levels


@pytest.mark.parametrize(
    "levels", [("-", "+"), ("None", "drug"), ("CD4- T", "CD4 T"), ("1_11", "11_1"), ("1.5", "d15")]
)
def test_labels_that_are_real_and_distinct(here, levels):
    sheet = SHEET.assign(group=levels * 4)
    assert set(study(counts=COUNTS, samples=sheet).design.covariates["group"].levels) == set(levels)


@pytest.mark.parametrize("twins", [("S0", "s0"), ("day 7", "day7"), ("Pro-B", "pro_B"), ("ctrl", "ctrl.")])
def test_near_twins_are_refused_in_every_role(here, twins):
    for keys in (
        {"counts": COUNTS, "samples": SHEET.assign(group=twins * 4)},
        {"counts": COUNTS.join(SHEET).rename(index=dict(zip(NAMES, twins, strict=False)))},
        {"cells": CELLS.rename(index=dict(zip(NAMES, twins, strict=False)))},
        {"cells": CELLS.replace(dict(zip(COUNTS, twins, strict=False)))},
    ):
        with pytest.raises(UserError, match=r"differ only in case.*real_labels"):
            study(**keys)
        assert study(**keys, real_labels=list(twins)).counts.shape == (8, 4)


@pytest.mark.parametrize(
    ("column", "levels"), [("donor", 4), ("PatientID", 4), ("mouse_no", 4), ("batch", 4), ("age", 0), ("dose", 0)]
)
def test_numbered_donors_are_categories(here, column, levels):
    sheet = SHEET.assign(**{column: np.repeat([104, 117, 231, 302], 2)})
    assert (
        len(study(counts=COUNTS, samples=sheet, formula=f"~ group + {column}").design.covariates[column].levels)
        == levels
    )


def test_numbers_that_could_be_identifiers_need_a_key(here):
    keys = {"counts": COUNTS, "samples": SHEET.assign(who=np.repeat([104, 117, 231, 302], 2)), "formula": "~ who"}
    with pytest.raises(UserError, match="could be identifiers or amounts") as error:
        study(**keys)
    assert len(study(**keys, **advice(error, "categorical")).design.covariates["who"].levels) == 4
    assert study(**keys, **advice(error, "numeric")).design.covariates["who"].levels == ()


def test_cells_and_types_are_selected(here):
    assert_counts(read(cells=CELLS, subset={"lineage": "T"}), FEW[["CD4", "CD8"]])
    with pytest.raises(UserError, match="would do nothing") as error:
        read(cells=CELLS, ignore_columns="NK")
    for form in ({"cells": CELLS}, {"counts": FEW}, {"counts": long(FEW.assign(Total=FEW.sum(axis=1)))}):
        assert_counts(read(**form, samples=SHEET, **advice(error, "exclude")), FEW.drop(columns="NK"))
        assert_counts(read(**form, samples=SHEET, subset={"group": "a"}, exclude={"sample": "s0"}), FEW[2::2])


def test_several_columns_name_a_sample(here):
    cells = pd.concat([CELLS.assign(region="core"), CELLS.assign(region="edge")]).drop(columns="group")
    keys = {"cells": cells, "samples": SHEET, "formula": "~ group + region + (1 | sample)"}
    with pytest.raises(UserError, match="varies within sample") as error:
        study(**keys)
    whole = study(**keys, **advice(error, "sample_column"))
    assert whole.counts.loc["s3_edge"].to_dict() == FEW.loc["s3"].to_dict()
    assert whole.design.table(whole.counts.index).loc["s3_edge"].tolist() == ["b", "edge", "s3"]


def test_the_sheet_may_list_more_samples_but_not_fewer(here):
    data = read(counts=COUNTS[:6], samples=SHEET)
    assert_counts(data, COUNTS[:6])
    assert "'s6', 's7'" in data.notes[0]
    for form in ({"counts": FEW}, {"cells": CELLS}):
        with pytest.raises(UserError, match="is not in") as error:
            read(**form, samples=SHEET[:6])
        assert_counts(read(**form, samples=SHEET[:6], **advice(error, "exclude")), FEW[:6])


def test_the_same_cells_in_two_files_are_refused(here):
    rng = np.random.default_rng(0)
    cells = CELLS.assign(barcode=["".join(rng.choice(list("ACGT"), 16)) for _ in CELLS.index])
    files = {"cells": ["a.csv", "b.csv"], "formula": "~ 1"}
    for first, second in (
        (cells, cells[::9]),
        (CELLS, CELLS.loc[["s0"]]),
        (cells.rename_axis("x"), cells.rename_axis("x")),
    ):
        first.to_csv("a.csv")
        second.to_csv("b.csv")
        with pytest.raises(UserError, match="would count twice"):
            read(**files)
    cells[:200].to_csv("a.csv")
    cells[200:].to_csv("b.csv")
    assert_counts(read(**files), FEW)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cells": CELLS, "count_column": "n"}, "count_column: it does nothing"),
        ({"counts": COUNTS, "count_column": "n"}, "count_column: it does nothing"),
        ({"counts": COUNTS, "cell_type_column": "type"}, "no column 'type'"),
        ({"counts": COUNTS, "ignore_columns": "Doublet"}, "no column 'Doublet'"),
        ({"counts": long(COUNTS), "ignore_columns": "NK"}, "would do nothing"),
        ({"counts": COUNTS, "numeric": "age"}, "not in the formula"),
        ({"counts": COUNTS, "exclude": {"tissue": "x"}}, "no column 'tissue'.*change exclude"),
        ({"cells": CELLS, "exclude": {"cell_type": "Doublet"}}, "'Doublet' is not a level"),
        ({"cells": CELLS, "cell_type_column": "sample"}, "both mean the column 'sample'"),
    ],
)
def test_keys_that_do_nothing_are_errors(here, keys, message):
    with pytest.raises(UserError, match=message):
        read(samples=SHEET, **keys)


def test_labels_in_yaml_are_read_as_typed(here):
    COUNTS.assign(day=["008", "010"] * 4, v=["1.1"] * 4 + ["1.10"] * 4, date="2024-01-31", ko="null").to_csv("c.csv")
    subset = "{day: [010], v: 1.10, date: 2024-01-31, ko: null}"
    Path("c.yaml").write_text(f"counts: c.csv\nformula: ~ 1\nchains: 03\nsubset: {subset}")
    assert_counts(read(**read_config(Path("c.yaml"))), COUNTS.loc[["s5", "s7"]])


def test_python_takes_cells_in_every_form():
    obs = CELLS.reset_index().astype({"group": pd.CategoricalDtype(["unused", "b", "a"])})
    obs["donor"] = obs["sample"].str[1].astype(int) // 2
    adata = named_adata(np.zeros((len(obs), 1)), **{name: obs[name].array for name in obs})
    for form in (adata, obs, obs.set_index("sample"), long(FEW).join(SHEET).reset_index()):
        assert_counts(samples_from_frames(form, None, ["group"]), FEW)
    data = samples_from_frames(adata, None, ["group"], TableOptions(subset={"lineage": "T"}))
    assert_counts(data, FEW[["CD4", "CD8"]])
    assert "add (1 | donor)" in data.warnings[0]
    assert category_orders([adata, None], ["group"]) == {"group": ["unused", "b", "a"]}


def test_a_fit_of_an_anndata_keeps_its_baseline_under_a_subset():
    counts = FEW.assign(NK=FEW["NK"] * np.tile([8, 1], 4))
    obs = long(counts).join(SHEET).reset_index()
    obs = obs.loc[obs.index.repeat(obs.pop("count"))].astype({"group": pd.CategoricalDtype(["b", "a"])})
    obs["donor"] = obs["sample"].str[1].astype(int) // 2
    adata = named_adata(np.zeros((len(obs), 1)), **{name: obs[name].array for name in obs})
    with pytest.warns(UserWarning, match="share their 'donor'"):
        fit = compare_composition(adata, formula="~ group", subset={"donor": [0, 1, 2]}, chains=2)
    effect = fit.effects.set_index("cell_type").loc["NK"]
    assert (effect["baseline"], effect["log2_fold_change"] > 0) == ("b", True)


@pytest.mark.parametrize("seed", range(5))
def test_samples_read_and_samples_reported_add_up_to_both_files(here, seed):
    rng = np.random.default_rng(seed)
    counts = COUNTS.sample(rng.integers(5, 8), random_state=rng)
    counts.iloc[0] = 0
    counts = with_rows(counts, Mean=counts.mean(), Total=counts.sum())
    data = read(counts=counts, samples=SHEET)
    named = set(re.findall(r"'(\w+)'", " ".join(note.partition("is a total")[0] for note in data.notes)))
    assert sorted([*data.counts.index, *named]) == sorted({*counts.index, *SHEET.index})


@pytest.mark.parametrize("seed", range(5))
def test_cells_read_and_cells_reported_add_up_to_the_file(here, seed):
    rng = np.random.default_rng(seed)
    cells = CELLS.reset_index()
    for column in ("sample", "cell_type"):
        cells[column] = cells[column].where(rng.random(len(cells)) > 0.1, rng.choice([*MISSING, ""], len(cells)))
    tallied = cells.replace("", "NA").value_counts().reset_index()
    for form in ({"cells": cells}, {"counts": tallied}):
        data = read(**form, exclude={"lineage": "other"})
        kept, of_all = map(int, re.search(r"keep (\d+) of (\d+) cells", " ".join(data.notes)).groups())
        dropped = int(re.search(r"(\d+) cells without", " ".join(data.notes))[1])
        assert (of_all, kept) == (len(cells), data.counts.to_numpy().sum() + dropped)


def test_check_lists_what_was_read(here):
    COUNTS.join(SHEET).assign(age=np.arange(8) + 30.5).to_csv("counts.csv")
    config = Config.parse({"composition": {"counts": "counts.csv", "formula": "~ group + age"}}, "config")
    said = "\n".join(check_config(config))
    for line in (
        "'B', 'CD4', 'CD8', 'NK'",
        "Samples in b (4): 's1', 's3'",
        "age is read as a number, from 30.5 to 37.5",
    ):
        assert line in said
