import pandas as pd
import pytest
from helpers import named_adata, read_tsv

from cytoshift import UserError
from cytoshift.composition.design.study import build_study
from cytoshift.config.composition import Analysis
from cytoshift.io.composition.samples import read_samples

COUNTS = pd.DataFrame({"B": [3, 0, 2, 5], "NK": [1, 4, 2, 2], "T": [6, 2, 3, 1]}, index=["007", "1e3", "s3", "s4"])
GROUP = pd.Series(["a", "b", "a", "b"], COUNTS.index, name="group")
WIDE = COUNTS.rename_axis("sample").reset_index()
SAMPLES = GROUP.rename_axis("sample").reset_index()
LONG = WIDE.melt("sample", var_name="cell_type", value_name="count").merge(SAMPLES)
CELLS = LONG.loc[LONG.index.repeat(LONG["count"])].drop(columns="count").reset_index(drop=True)


def load(formula="~ group", **keys):
    """Frames among the keys are written to files in the working directory."""
    for key, value in keys.items():
        if isinstance(value, pd.DataFrame):
            keys[key] = f"{key}.csv"
            value.to_csv(keys[key], index=False)
    analysis = Analysis.parse({"formula": formula} | keys, "config")
    return build_study(read_samples(analysis, analysis.columns), analysis, {})


def assert_is_the_study(loaded):
    study, _ = loaded
    assert study.counts.to_dict("index") == COUNTS.to_dict("index")
    assert study.design.table(study.counts.index)["group"].to_dict() == GROUP.to_dict()


FORMS = {
    "wide": {"counts": WIDE, "samples": SAMPLES.iloc[::-1]},
    "wide, with covariates": {"counts": WIDE.merge(SAMPLES).assign(note="x", rin=7.5), "ignore_columns": "rin"},
    "wide, unnamed first column": {"counts": WIDE.rename(columns={"sample": ""}), "samples": SAMPLES},
    "wide, with totals": {
        "counts": pd.concat([WIDE, pd.DataFrame([{"sample": "Total", **COUNTS.sum()}])]).assign(
            Total=lambda own: own[list(COUNTS)].sum(axis=1)
        ),
        "samples": SAMPLES,
    },
    "a type named like a covariate": {"counts": WIDE.assign(rin=7), "samples": SAMPLES.assign(t="yes", RIN=7)},
    "transposed": {"counts": COUNTS.T.rename_axis("cell_type").reset_index(), "samples": SAMPLES},
    "transposed, unnamed": {"counts": COUNTS.T.rename_axis("").reset_index(), "samples": SAMPLES},
    "long, without zeros": {"counts": LONG[LONG["count"] > 0]},
    "long, from R's table()": {"counts": LONG.rename(columns={"count": "Freq", "cell_type": "Cell Type"})},
    "cells": {"cells": CELLS.sample(frac=1, random_state=0)},
    "Seurat": {
        "cells": CELLS.rename(columns={"sample": "orig.ident"}).rename_axis("").reset_index(),
        "sample_column": "orig.ident",
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_study(here, form):
    assert_is_the_study(load(**FORMS[form]))


def test_one_file_for_each_sample(here):
    for sample, cells in CELLS.groupby("sample"):
        cells.drop(columns="sample").to_csv(f"{sample}.csv.gz", index=False)
    assert_is_the_study(load(cells=[f"{sample}.csv.gz" for sample in COUNTS.index]))


def test_obs_of_an_h5ad_with_unlabelled_cells(here):
    obs = pd.concat([CELLS, CELLS.head(2).assign(cell_type=None)]).astype("category")
    named_adata(pd.DataFrame(0, range(len(obs)), [0]).to_numpy(), **{name: obs[name].array for name in obs}).write_h5ad(
        "cells.h5ad"
    )
    loaded = load(cells="cells.h5ad")
    assert_is_the_study(loaded)
    assert "2 cells without a sample or a cell type were dropped" in loaded[1][0]


def changed(frame, column, value, row=1):
    frame = frame.astype({column: object})
    frame.loc[row, column] = value
    return frame


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"counts": WIDE.assign(B=WIDE["B"] / 7)}, "column 'B'.*proportions, percentages or normalised"),
        ({"counts": WIDE.assign(B=[50, 20, 30, 10], T=[49, 76, 68, 88])}, "adds up to 100"),
        ({"counts": changed(WIDE, "T", -1)}, "line 3, column 'T'.*cannot be negative"),
        ({"counts": changed(WIDE, "T", "")}, "line 3, column 'T'.*missing"),
        ({"counts": changed(WIDE, "sample", "s3")}, "lines 3, 4.*duplicate sample 's3'"),
        ({"counts": WIDE.assign(age=[30, 40, 50, 60])}, "'age' holds numbers but is hardly a cell type"),
        ({"counts": WIDE.assign(t=1)}, "'T', 't' differ only in case"),
        ({"counts": pd.concat([LONG, LONG.head(1)])}, "more than once for one sample"),
        ({"counts": CELLS}, "for a row per cell"),
        ({"samples": SAMPLES.head(3)}, "sample 's4' .* is not in .*samples.csv"),
        ({"samples": changed(SAMPLES, "group", "NA")}, "line 3, column 'group': the value is missing"),
        ({"samples": changed(SAMPLES, "group", "A")}, "'A', 'a' differ only in case|'a', 'A' differ only in case"),
        ({"samples": SAMPLES.rename(columns={"sample": "id"})}, "no column 'sample'.*change sample_column"),
        ({"counts": None, "samples": None, "cells": changed(CELLS, "group", "b")}, "varies within sample '007'"),
        (
            {"counts": None, "cells": pd.DataFrame({"sample": range(10_001), "cell_type": "T"})},
            "past the limit.*barcodes",
        ),
        ({"counts": "nowhere.tsv"}, "nowhere.tsv: no such file"),
    ],
)
def test_mistakes_are_named(here, keys, message):
    with pytest.raises(UserError, match=message):
        load(**{"counts": WIDE, "samples": SAMPLES} | keys)


def test_public_tables_aggregate_to_their_counts(shared):
    folder = shared / "composition"
    for name, keys in {
        "heart": {"cells": folder / "heart/cellinfo.csv.gz", "cell_type_column": "Celltype", "formula": "~ Sex"},
        "sccomp_example": {
            "counts": folder / "sccomp_example/long.tsv",
            "cell_type_column": "cell_group",
            "formula": "~ type",
        },
    }.items():
        assert load(**keys)[0].counts.to_dict() == read_tsv(folder / name / "counts.tsv", index_col=0).to_dict()
    for study in folder.iterdir():
        expected = read_tsv(study / "counts.tsv", index_col=0)
        loaded = load("~ 1", counts=study / "counts.tsv", samples=study / "samples.tsv")[0].counts
        assert loaded.to_dict() == expected.loc[:, expected.sum() > 0].to_dict()
    with pytest.raises(UserError, match="percentages"):
        load("~ Age", counts=folder / "huang_2x2/CTpropsTransposed.txt", samples=folder / "huang_2x2/samples.tsv")


def test_a_header_may_lack_its_underscore(here):
    assert_is_the_study(load(cells=CELLS.rename(columns={"cell_type": "CellType"})))


def test_repeated_donors_are_pointed_out_unless_the_formula_has_them(here):
    files = {"counts": WIDE, "samples": SAMPLES.assign(**{"Patient ID": ["p", "p", "q", "q"]})}
    assert "add (1 | Patient ID)" in " ".join(load(**files)[1])
    assert load("~ group + (1 | patient_id)", **files)[1] == []
