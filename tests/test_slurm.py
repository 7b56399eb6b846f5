"""The cluster profiles on a real one-node Slurm."""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import SHARED
from helpers import CYTOSHIFT, ONE_CLUSTER_JOB, cytoshift, result_tables, small_project, write_config

pytestmark = pytest.mark.slow
PROFILES = ["slurm", "cluster-generic"]
RUN = f"{shlex.join(CYTOSHIFT)} run config.yaml --seconds-between-status-checks 1 --profile"
# Stands before the real one on PATH. It forgets finished jobs at once, as with a short MinJobAge, and every third
# time the controller does not answer.
UNRELIABLE_SQUEUE = """#!/bin/sh
echo >> asked
[ $(($(wc -l < asked) % 3)) = 0 ] && echo "slurm_load_jobs error: Socket timed out on send/recv" >&2 && exit 1
{squeue} "$@" | grep -v COMPLETED
exit 0
"""
# Cancels the first job that is seen running, and lists every job at the end.
CANCEL_ONE = """
(until job=$(squeue -h -t RUNNING -o %i | head -n 1) && [ -n "$job" ]; do sleep 0.05; done; scancel "$job") &
PATH=$PWD/unreliable:$PATH {run}
status=$?
kill $! 2>/dev/null
squeue -h -t all -o %T > states
exit $status
"""
# The partition is down, so jobs wait. The first run is killed, and the second gets Ctrl-C.
KILL_THEN_INTERRUPT = """
set -m
scontrol update PartitionName=main State=DOWN
waiting() {{ squeue -h -t PENDING -o %i; }}
{run} & until first=$(waiting) && [ -n "$first" ]; do sleep 0.1; done
kill -KILL $!
{run} 2> said & until waiting | grep -qvx "$first"; do sleep 0.1; done
waiting > after_kill
kill -INT $!
timeout 15 tail --pid=$! -f /dev/null || {{ kill -KILL $!; exit 1; }}
waiting > after_interrupt
"""


def on_slurm(folder, script):
    starter = SHARED / "tools" / "one-node-slurm"
    if not (starter.exists() and shutil.which("slurmctld") and os.geteuid() == 0):
        pytest.skip("this needs root, Slurm's daemons and ../shared/tools/one-node-slurm")
    with tempfile.TemporaryDirectory() as scratch:  # a socket's path must be short
        Path(scratch).chmod(0o755)  # or munged refuses it
        command = ["bash", starter, scratch, "bash", "-c", script]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("profile", "analysis"), [("slurm", "composition"), ("cluster-generic", "clones")])
def test_an_unreliable_cluster_gives_the_local_tables_and_runs_each_job_once(tmp_path, profile, analysis):
    config = {analysis: small_project(tmp_path)[analysis]}
    cytoshift("run", write_config(tmp_path, config | {"outdir": "local"}), cwd=tmp_path)
    write_config(tmp_path, config)
    squeue = tmp_path / "unreliable" / "squeue"
    squeue.parent.mkdir()
    squeue.write_text(UNRELIABLE_SQUEUE.format(squeue=shutil.which("squeue")))
    squeue.chmod(0o755)
    on_slurm(tmp_path, CANCEL_ONE.format(run=f"{RUN} {profile}"))
    assert result_tables(tmp_path / "results") == result_tables(tmp_path / "local")

    local = {"run", "write_settings", "check_inputs", "fetch_cmdstan", "compile_model", "report", "publish", "finish"}
    queued = [log for log in tmp_path.glob("results/logs/*.log") if log.name.split(".")[0] not in local]
    states = (tmp_path / "states").read_text().split()
    assert (states.count("CANCELLED"), states.count("COMPLETED")) == (1, len(queued))


@pytest.mark.parametrize("profile", PROFILES)
def test_a_new_run_and_ctrl_c_both_cancel_the_queued_jobs(tmp_path, profile):
    write_config(tmp_path, ONE_CLUSTER_JOB)
    on_slurm(tmp_path, KILL_THEN_INTERRUPT.format(run=f"{RUN} {profile}"))
    assert (tmp_path / "after_kill").read_text().split() == ["2"]
    assert (tmp_path / "after_interrupt").read_text() == ""
    assert (tmp_path / "said").read_text().splitlines()[-2:] == [
        "Stopping the run, and cancelling its jobs.",
        "Stopped. Run the same command again to resume.",
    ]
