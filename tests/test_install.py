"""The wheel outside the checkout, and the workflow as a Snakemake module."""

import os
import subprocess
import sys

import pytest
from helpers import ROOT, cytoshift, manual_blocks, read_tsv, small_project, write_config

pytestmark = pytest.mark.slow


def test_the_wheel_runs_the_example(tmp_path):
    quiet = {"check": True, "capture_output": True}
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], **quiet)
    wheel, site = next(tmp_path.glob("*.whl")), tmp_path / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheel], **quiet)
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    installed = set(site.rglob("*"))
    cytoshift("example", "study", cwd=tmp_path, env=environment)
    said = cytoshift("run", "study/config.yaml", "--profile", "local", "-p", cwd=tmp_path, env=environment).stderr
    assert str(site / "cytoshift" / "__main__.py") in said
    assert (tmp_path / "study/results/report.html").stat().st_size > 100_000
    assert os.access(site / "cytoshift/share/config/profiles/cluster-generic/status.sh", os.X_OK)
    assert set(site.rglob("*")) == installed  # so a read-only installation works


UPSTREAM_RULE = """
rule make_pairs:
    output: os.path.abspath("few.tsv")
    shell: "head -n 6 pairs.tsv > {output}"
"""


def test_as_a_module_it_can_take_inputs_from_other_rules(tmp_path):
    config = small_project(tmp_path)
    config["clones"]["pairs"] = "few.tsv"
    (tmp_path / "Snakefile").write_text(manual_blocks(ROOT / "docs" / "clusters.md", "snakemake")[0] + UPSTREAM_RULE)
    command = [sys.executable, "-m", "snakemake", "cytoshift_all", "--cores", "2"]
    done = subprocess.run(
        [*command, "--configfile", write_config(tmp_path, {"cytoshift": config})],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert len(read_tsv(tmp_path / "results/clones/results.tsv")) == 5
    assert (tmp_path / "results/report.html").exists()
