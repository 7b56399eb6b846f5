"""Each limit, made small. benchmarks/limits.py tries the real ones."""

import gzip
import runpy
import subprocess
import sys

import pytest
from helpers import ROOT

from cytoshift import UserError
from cytoshift.limits import LIMITS

INPUTS = runpy.run_path(str(ROOT / "benchmarks" / "limits.py"))["INPUTS"]
SMALL = {"cells of workbook": 1500, "counts times random levels squared": 64}


@pytest.mark.parametrize("name", LIMITS)
def test_an_input_at_its_limit_is_read_and_one_past_it_is_refused(tmp_path_factory, monkeypatch, name):
    limit = SMALL.get(name, 1 if name.startswith("megabytes") else 16)
    monkeypatch.setitem(LIMITS, name, limit)
    monkeypatch.chdir(tmp_path_factory.mktemp("at"))
    assert INPUTS[name](limit)() is not None
    monkeypatch.chdir(tmp_path_factory.mktemp("past"))
    with pytest.raises(UserError, match=f"{name} is past the limit"):
        INPUTS[name](limit + 1)()


def test_tables_are_read_and_bombs_refused_under_a_cap_on_memory(here):
    (here / "small.csv").write_text("a,b\n1,2\n")
    (here / "bomb.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 250_000) * 4000)
    script = """
import pathlib, resource
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
from cytoshift.io.tables.read_table import read_table
print(read_table(pathlib.Path("small.csv"), []).frame.shape)
read_table(pathlib.Path("bomb.csv.gz"), [])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "(1, 2)\n"
    assert "lines of table is past the limit" in done.stderr
