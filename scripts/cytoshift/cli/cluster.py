"""What `cytoshift run` adds to Snakemake's executors, so that a run survives a cluster's bad days."""

import getpass
import hashlib
import os
import subprocess
from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import snakemake_executor_plugin_slurm
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

_ANSWER_SECONDS = 60
_FAILED_STATES = ("FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "BOOT_FAIL", "DEADLINE", "PREEMPTED")


class Queue:
    """The jobs of one results folder share a name, by which they can be cancelled even after their run has died."""

    def __init__(self, outdir: Path, arguments: Namespace) -> None:
        # Older versions of PBS take 15 characters.
        self.name = f"cytoshift-{hashlib.sha256(bytes(outdir.resolve())).hexdigest()[:5]}"
        scripts = (Path(profile, "cancel-run.sh").absolute() for profile in arguments.profile or ())
        self._cancel_script = next(filter(Path.is_file, scripts), None)
        os.environ["CYTOSHIFT_JOB_NAME"] = self.name
        if arguments.executor == "slurm":
            arguments.slurm_jobname_prefix = self.name
            ExecutorPluginRegistry().get_plugin("slurm").executor = SlurmExecutor

    def cancel_all(self) -> None:
        """Most schedulers complain when there is nothing to cancel, so their answer says nothing."""
        if self._cancel_script:
            with suppress(subprocess.TimeoutExpired):
                subprocess.run([self._cancel_script, self.name], capture_output=True, timeout=_ANSWER_SECONDS)


class SlurmExecutor(snakemake_executor_plugin_slurm.Executor):
    """The plugin waits for ever for a job that Slurm has forgotten, and loses its jobs when a query fails."""

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        states = self._states() if active_jobs else None
        for job in active_jobs:
            # Snakemake looks for the outputs of a job that is said to have succeeded.
            state = "UNKNOWN" if states is None else states.get(job.external_jobid, "COMPLETED")
            if state == "COMPLETED":
                self.report_job_success(job)
            elif state in _FAILED_STATES:
                self.report_job_error(job, msg=f"Slurm says that job {job.external_jobid} is {state}. ")
            else:
                yield job

    def _states(self) -> dict[str, str] | None:
        """By job ID, or None while the controller does not answer."""
        command = ["squeue", "--noheader", "--array", "--states=all", "--format=%i|%T", f"--user={getpass.getuser()}"]
        if self._submitted_job_clusters:
            command.append("--clusters=all")
        try:
            listed = subprocess.run(command, capture_output=True, text=True, timeout=_ANSWER_SECONDS, check=True)
        except subprocess.SubprocessError:
            return None
        return dict(line.split("|", 1) for line in listed.stdout.splitlines() if "|" in line)
