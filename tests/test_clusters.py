"""The profiles against stand-in schedulers, and what a cluster's machines may lack."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
from helpers import ONE_CLUSTER_JOB, ROOT, cytoshift, read_tenx, small_project, write_config

from cytoshift import UserError
from cytoshift.composition.fit import cmdstan
from cytoshift.config.run import Config
from cytoshift.pipeline.check import check_config

PROFILES = {"sge": "sge", "lsf": "lsf", "pbs": "pbs", "slurm": "cluster-generic"}
STATES = {
    "sge": {"running": "qw hqw r t s Rr dr", "failed": "Eqw", "success": ""},
    "lsf": {"running": "PEND RUN PSUSP USUSP SSUSP WAIT UNKWN", "failed": "EXIT ZOMBI", "success": "DONE"},
    "pbs": {"running": "Q H R E S T W", "failed": "F:1 F:271", "success": "F:0"},
    "slurm": {"running": "PENDING STAGE_OUT SIGNALING STOPPED", "failed": "TIMEOUT CANCELLED", "success": "COMPLETED"},
}


class StandIn:
    def __init__(self, folder, scheduler):
        self.folder, self.profile = folder / "scheduler", ROOT / "config" / "profiles" / PROFILES[scheduler]
        self.folder.mkdir()
        program = f"{sys.executable} -S {ROOT / 'tests' / 'stand_in_scheduler.py'} {self.folder} {scheduler}"
        for command in ("qsub", "qstat", "qdel", "qselect", "bsub", "bjobs", "bkill", "sbatch", "squeue", "scancel"):
            (self.folder / command).write_text(f'#!/bin/sh\nexec {program} {command} "$@"\n')
            (self.folder / command).chmod(0o755)
        self.environment = os.environ | {"PATH": f"{self.folder}{os.pathsep}{os.environ['PATH']}"}
        self.set("forgotten")

    def set(self, state):
        (self.folder / "state").write_text(state)

    def start(self, script, argument):
        return subprocess.Popen([self.profile / script, argument], env=self.environment, stdout=subprocess.PIPE)

    def calls(self):
        return [" ".join(json.loads(line)) for line in (self.folder / "calls").read_text().splitlines()]


@pytest.mark.parametrize("scheduler", PROFILES)
def test_every_state_is_read_rightly_and_silence_is_waited_out(tmp_path, scheduler):
    stand_in = StandIn(tmp_path, scheduler)
    expected = {state: answer for answer, states in STATES[scheduler].items() for state in states.split()}
    for state, answer in (expected | {"silent": "running", "forgotten": "success"}).items():
        stand_in.set(state)
        assert stand_in.start("status.sh", "42").communicate()[0].decode() == f"{answer}\n", state


@pytest.mark.parametrize(
    ("scheduler", "job", "requests"),
    [
        ("sge", "42", ["h_vmem=3500M", "h_rt=5400"]),
        ("lsf", "42", ["-M 1500MB", "rusage[mem=1500MB]", "-W 90"]),
        ("pbs", "42.server", ["mem=1500mb", "walltime=1:30:00"]),
        ("slurm", "42", ["--mem=1500", "--time=90"]),
    ],
)
def test_requests_are_in_each_schedulers_units(tmp_path, scheduler, job, requests):
    stand_in = StandIn(tmp_path, scheduler)
    (tmp_path / "job.sh").write_text('# properties = {"resources": {"mem_mb": 1500, "mem_mib": 1431, "runtime": 90}}\n')
    assert stand_in.start("submit.sh", tmp_path / "job.sh").communicate()[0].decode() == f"{job}\n"
    assert all(request in stand_in.calls()[0] for request in requests)
    stand_in.start("cancel-run.sh", "cytoshift-12345").communicate()
    assert "cytoshift-12345" in stand_in.calls()[1]


@pytest.mark.slow
def test_a_submission_waits_for_a_silent_controller(tmp_path):
    stand_in = StandIn(tmp_path, "slurm")
    stand_in.set("silent")
    (tmp_path / "job.sh").touch()
    submitting = stand_in.start("submit.sh", tmp_path / "job.sh")
    time.sleep(2)
    stand_in.set("PENDING")
    assert submitting.communicate()[0] == b"42\n"


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["sge", "lsf", "pbs"])
def test_a_run_ends_and_its_jobs_use_the_prepared_cache(tmp_path, scheduler):
    stand_in, options = StandIn(tmp_path, scheduler), ["--profile", scheduler, "--seconds-between-status-checks", 1]
    config = ONE_CLUSTER_JOB
    if scheduler == "sge":  # whose jobs need Stan and the compiled kernels
        project = small_project(tmp_path)
        config, options = project, [*options, "--until", "sample_chain", "store_counts"]
    cytoshift("run", write_config(tmp_path, config), *options, cwd=tmp_path, env=stand_in.environment)
    assert any("sub " in call and "cytoshift-" in call for call in stand_in.calls())
    assert not list(stand_in.folder.glob("home/**/cytoshift"))


@pytest.mark.slow
def test_compiling_goes_to_the_cluster_unless_it_is_done(tmp_path):
    config = write_config(tmp_path, {"composition": small_project(tmp_path)["composition"]})
    environment = StandIn(tmp_path, "slurm").environment | {"CMDSTAN": str(cmdstan.provide_cmdstan())}
    environment["CYTOSHIFT_CACHE"] = str(tmp_path / "empty")
    (tmp_path / "scheduler" / "sbatch").write_text('#!/bin/sh\necho "refused: $*"\nexit 1\n')
    options = ["--profile", "cluster-generic", "--until", "compile_model"]
    said = cytoshift("run", config, *options, cwd=tmp_path, env=environment, status=1).stderr
    assert "refused: " in said
    assert "--mem=4000" in said
    assert cmdstan.is_compiled(None)


def test_a_compiler_that_is_killed_is_said_to_lack_memory(tmp_path, monkeypatch):
    home = cmdstan.provide_cmdstan()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "stanc").symlink_to(home / "bin" / "stanc")
    (tmp_path / "makefile").write_text("%:\n\t@echo 'c++: fatal error: Killed signal terminated cc1plus' >&2; false\n")
    monkeypatch.setenv("CYTOSHIFT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{home.parent}")
    with pytest.raises(UserError, match="ran out of memory"):
        cmdstan.provide_model(tmp_path)


@pytest.mark.parametrize(
    "condarc",
    [
        "channel_alias: {url}/mirror",
        "channels: [bioconda, {url}/mirror/conda-forge/]",
        "custom_channels: {{conda-forge: '{url}/mirror'}}",
    ],
)
def test_a_mirror_in_condarc_is_used(tmp_path, monkeypatch, condarc):
    asked = []

    class EmptyMirror(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), EmptyMirror) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        (tmp_path / ".condarc").write_text(condarc.format(url=f"http://127.0.0.1:{server.server_port}"))
        for name, value in {"HOME": tmp_path, "CYTOSHIFT_CACHE": tmp_path / "cache", "NO_PROXY": "127.0.0.1"}.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.delenv("CMDSTAN", raising=False)
        try:
            with pytest.raises(UserError, match=r"Could not fetch CmdStan from http://127"):
                cmdstan.provide_cmdstan()
        finally:
            server.shutdown()
    assert asked
    assert all(path.startswith("/mirror/conda-forge/") for path in asked)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="it needs LD_PRELOAD and a C compiler")
def test_a_file_system_without_flock(tmp_path):
    source = "#include <errno.h>\nint flock(int file, int operation) { errno = ENOLCK; return -1; }\n"
    library = tmp_path / "no_flock.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True)
    config = small_project(tmp_path)
    read_tenx(tmp_path / "matrix").write_h5ad(tmp_path / "matrix.h5ad")
    config["clones"]["matrix"] = "matrix.h5ad"
    (tmp_path / "results/work/cytoshift").mkdir(parents=True)
    environment = os.environ | {"LD_PRELOAD": str(library)}
    died = "import os, sys; from pathlib import Path; from cytoshift.locks import acquire_lock; "
    died += "lock = acquire_lock(Path('results/work/cytoshift/lock'), False); os._exit(0)"
    subprocess.run([sys.executable, "-c", died], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "results/work/cytoshift/lock.owner").exists()
    assert "Report: " in cytoshift("run", write_config(tmp_path, config), cwd=tmp_path, env=environment).stdout


def test_apptainer_is_refused(tmp_path):
    config = write_config(tmp_path, ONE_CLUSTER_JOB)
    assert "no container" in cytoshift("run", config, "--sdm", "apptainer", cwd=tmp_path, status=1).stderr


def test_check_expects_more_of_a_larger_study(tmp_path):
    def expected(samples):
        counts = pd.DataFrame(np.random.default_rng(0).poisson(50, (samples, 40))).add_prefix("type")
        counts.to_csv(tmp_path / "counts.csv", index_label="sample")
        config = {"composition": {"counts": str(tmp_path / "counts.csv"), "formula": "~ 1"}}
        return check_config(Config.parse(config, "config"))[-1]

    assert re.match(
        r"Expect about \d+ s on \d+ core\(s\), 0\.\d GB of memory in the largest job, and \d+ MB", expected(6)
    )
    assert re.match(r"Expect about [\d.]+ (min|h) ", expected(5000))
