import numpy as np
import pandas as pd
from helpers import read_tsv

from cytoshift.io.tables.tsv import write_tsv


def test_a_table_is_written_as_pandas_would(tmp_path):
    rng = np.random.default_rng(0)
    numbers = np.r_[rng.normal(size=4993) * 10.0 ** rng.integers(-9, 10, 4993), 0, np.nan, -np.inf, 1e-300, 1, 0.5, 100]
    table = pd.DataFrame(
        {
            "number": numbers,
            "whole": pd.array([1, None] * 2500, "Int64"),
            "flag": numbers > 0,
            "label": pd.Categorical(["β, x", None, "", "NA"] * 1250),
        }
    )
    for own in (table, table.head(0)):
        write_tsv(tmp_path / "table.tsv", own)
        assert (tmp_path / "table.tsv").read_text() == own.to_csv(sep="\t", index=False, float_format="%.7g")


def test_awkward_labels_come_back_as_text(tmp_path):
    labels = ['say "a"', "two\nlines", "tab\there", "-1.5", "=1+1", "@x"]
    write_tsv(tmp_path / "table.tsv", pd.DataFrame({'="x"': labels, "n": 0.5}))
    read = read_tsv(tmp_path / "table.tsv")
    assert read.to_dict("list") == {'\'="x"': [*labels[:4], "'=1+1", "'@x"], "n": [0.5] * 6}


def test_written_labels_are_never_formulas(tmp_path):
    labels = ["=1+1", "@x", "-2+3", "+cmd", "-1.5", "CD4+", "-/-"]
    write_tsv(tmp_path / "table.tsv", pd.DataFrame({"=head": labels, "n": -1}))
    lines = [line.split("\t") for line in (tmp_path / "table.tsv").read_text().splitlines()]
    assert [line[0] for line in lines] == ["'=head", "'=1+1", "'@x", "'-2+3", "'+cmd", "-1.5", "CD4+", "-/-"]
    assert lines[1][1] == "-1"
