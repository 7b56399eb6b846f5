"""Samples are never named after files or row numbers by mistake."""

import pandas as pd
import pytest

from cytoshift import UserError
from cytoshift.config.run import Config
from cytoshift.pipeline.check import check_config

COUNTS = pd.DataFrame({"mouse": list("abcd"), "T": [50, 61, 47, 80], "B": [20, 31, 12, 9], "NK": [5, 9, 14, 3]})
SHEET = pd.DataFrame({"mouse": list("cdab"), "diet": ["fat", "fat", "lean", "lean"]})


def check(section, **keys):
    return " ".join(check_config(Config.parse({section: keys | {"formula": "~ diet"}}, "config")))


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"sample_column": "mose"}, "Did you mean 'mouse'"), ({}, "joined by their row numbers.*sample_column: mouse")],
)
def test_row_numbers_do_not_join_tables_that_list_their_samples_in_other_orders(here, keys, message):
    COUNTS.to_csv("counts.csv")
    SHEET.to_csv("samples.csv")
    files = {"counts": "counts.csv", "samples": "samples.csv"}
    with pytest.raises(UserError, match=message):
        check("composition", **files, **keys)
    assert "lean (2): 'a', 'b'" in check("composition", **files, sample_column="mouse")


@pytest.mark.parametrize("section", ["composition", "expansion"])
def test_a_mistyped_sample_column_does_not_make_each_file_a_sample(here, section):
    for diet, mice in SHEET.groupby("diet"):
        cells = mice.merge(pd.DataFrame({"cell_type": list("TTBB"), "clone": list("xyzz")}), how="cross")
        cells.to_csv(f"{diet}.csv", index=False)
    with pytest.raises(UserError, match="Did you mean 'mouse'"):
        check(section, cells=["fat.csv", "lean.csv"], sample_column="mose")
    assert "4 samples" in check(section, cells=["fat.csv", "lean.csv"], sample_column="mouse")
