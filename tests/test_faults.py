"""Killed runs, damaged files and full disks end in the same tables."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from helpers import CYTOSHIFT, cytoshift, result_tables, small_project, write_config

from cytoshift import UserError, load_results

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    write_config(folder, small_project(folder))
    start = time.monotonic()
    cytoshift("run", "config.yaml", cwd=folder)
    return folder, result_tables(folder / "results"), time.monotonic() - start


@pytest.fixture
def project(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "project", ignore=shutil.ignore_patterns("results", ".snakemake"))


@pytest.mark.parametrize("seed", range(3))
def test_a_run_that_is_killed_four_times_resumes_to_the_same_tables(finished, project, seed):
    _, tables, seconds = finished
    for share in np.random.default_rng(seed).uniform(0.1, 0.45, 4):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        running = subprocess.Popen([*CYTOSHIFT, "run", "config.yaml"], cwd=project, start_new_session=True, **quiet)
        time.sleep(share * seconds)
        os.killpg(running.pid, signal.SIGKILL)
        assert running.wait() in (0, -signal.SIGKILL)
        left = result_tables(project / "results")
        assert left == {path: tables[path] for path in left}
    cytoshift("run", "config.yaml", cwd=project)
    assert result_tables(project / "results") == tables


def test_a_truncated_chain_is_sampled_again(finished, project):
    cytoshift("run", "config.yaml", cwd=project)
    chains = sorted(project.glob("results/work/cytoshift/sample_chain/*/attempt.1/chain-*.npz"))
    untouched = chains[1].stat().st_mtime_ns
    chains[0].write_bytes(chains[0].read_bytes()[:5000])
    shutil.rmtree(project / "results/work/cytoshift/summarise_composition")
    shutil.rmtree(project / "results/work/cytoshift/publish")
    cytoshift("run", "config.yaml", cwd=project)
    assert result_tables(project / "results") == finished[1]
    assert chains[1].stat().st_mtime_ns == untouched


def test_a_write_that_fails_halfway_is_named_and_leaves_no_partial_result(finished, project):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    command = [*CYTOSHIFT, "run", "config.yaml", "--keep-going"]
    done = subprocess.run(command, cwd=project, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert done.returncode == 1
    assert "File too large" in done.stderr
    assert "Log: results/logs/store_counts.log" in done.stderr
    assert not list(project.glob("results/work/**/counts.bin"))
    assert (project / "results/UNFINISHED.txt").exists()
    cytoshift("run", "config.yaml", cwd=project)
    assert result_tables(project / "results") == finished[1]


def test_jobs_that_end_while_others_start_are_not_taken_for_failed(tmp_path):
    (tmp_path / "origin").write_text("x")
    program = """
import sys
from concurrent.futures import ThreadPoolExecutor
from cytoshift.cli import local

sys.setswitchinterval(1e-6)
local.FORKS.set_forkserver_preload(["cytoshift.cli.step"])
jobs = [["--origin", "origin", "--output", f"copy{n}", "--log", "log"] for n in range(200)]
list(ThreadPoolExecutor(8).map(lambda job: local._run_forked("restore-result", job, "times"), jobs))
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("copy*"))) == 200


def chains_of(process):
    return [child for child in psutil.Process(process.pid).children(recursive=True) if child.name() == "composition"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_run_alone_ends_its_chains(tmp_path, number):
    composition = small_project(tmp_path)["composition"] | {"draws": 100_000}
    command = [*CYTOSHIFT, "run", write_config(tmp_path, {"composition": composition})]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as running:
        while not (chains := chains_of(running)):
            assert running.poll() is None
            time.sleep(0.05)
        running.send_signal(number)
        said = running.communicate(timeout=8)[1]
    assert not [chain for chain in chains if chain.is_running() and chain.status() != psutil.STATUS_ZOMBIE]
    assert "Traceback" not in said
    if number != signal.SIGKILL:
        assert running.returncode == 128 + number
        assert said.endswith("Stopped. Run the same command again to resume.\n")
    with pytest.raises(UserError, match="unfinished"):
        load_results(tmp_path / "results")
