"""Every command and snippet of the manual."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from helpers import ROOT, manual_blocks

import cytoshift
from cytoshift.config.run import Config
from cytoshift.limits import LIMITS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
OTHER_PAGES = [ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", ROOT / "config" / "README.md"]
# These install or test the project, which .ci/run and test_install.py do.
ELSEWHERE = ("python3 scripts/bootstrap.py", "pip install")


def test_every_config_is_valid():
    configs = [block for page in PAGES for block in manual_blocks(page, "yaml")]
    assert len(configs) >= 5
    for config in configs:
        Config.parse(yaml.safe_load(config), "manual")


def test_the_template_is_valid_with_its_optional_lines():
    text = (ROOT / "config" / "config.yaml").read_text()
    config = yaml.safe_load(re.sub(r"(?m)^( *)# (?= *[a-z_]+:)", r"\1", text))
    del config["composition"]["counts"], config["clones"]["assignments"]  # for which cells and barcodes stand in
    parsed = Config.parse(config, "template")
    assert parsed.fates and parsed.expansion and parsed.power and parsed.clones.by


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES + OTHER_PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert not broken


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_manual_names_every_function():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in cytoshift.__all__ if not re.search(rf"\b{name}\b", text)] == []


def test_the_stated_limits_are_the_real_ones():
    text = (ROOT / "docs" / "inputs.md").read_text()
    assert all(f"| {what} | {most:,} |" in text for what, most in LIMITS.items())


@pytest.mark.slow
def test_every_command_and_snippet_runs(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    (tmp_path / "Snakefile").write_text(f'include: "{ROOT / "Snakefile"}"\n')
    ran = 0
    for page in PAGES:
        for line in "".join(manual_blocks(page, "sh")).splitlines():
            command = line.partition(" #")[0]
            if command.startswith("python benchmarks/"):  # these take hours, so only see that the studies exist
                script, _, *studies = command.split()[1:]
                known = subprocess.check_output([sys.executable, ROOT / script, "--help"], text=True)
                assert set(studies) <= set(re.findall(r"\w+", known.partition("any of:")[2]))
                continue
            if command.startswith(ELSEWHERE) or ("conda" in command and not shutil.which("conda")):
                continue
            if page.parent.name == "examples" and command.startswith("cytoshift run"):
                continue  # test_examples.py does
            if page.name == "clusters.md" and "config.yaml" in command:
                command += " --dry-run"  # test_slurm.py submits real jobs
            done = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, command + done.stdout + done.stderr
            if command.startswith("cytoshift init"):  # the user now fills it in
                shutil.copy(tmp_path / "example" / "config.yaml", tmp_path)
            ran += 1
        code = "".join(manual_blocks(page, "python"))
        subprocess.run([sys.executable, "-W", "error::RuntimeWarning", "-c", code], cwd=tmp_path, check=True)
    assert ran >= 12
    assert (tmp_path / "volcano.pdf").exists()
