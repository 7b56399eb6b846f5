"""Snakemake's executor for local jobs, which runs each step as a fork (see `forks.py`)."""

import multiprocessing.connection
import os
import shlex
import sys
import threading
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any

import psutil
from snakemake.benchmark import BenchmarkRecord, benchmarked, write_benchmark_records
from snakemake.exceptions import SpawnedJobError
from snakemake.executors import local
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from cytoshift.cli.forks import FORKS, start_forks
from cytoshift.cli.step import exit_with_step
from cytoshift.pipeline.plan import Plan
from cytoshift.pipeline.processes import RUN_VARIABLE

# Starting a process collects the exit status of all that have ended. A status can be read only once, so a thread that
# asks for it at the same moment would take a finished job for a failed one.
_READING_STATUS = threading.Lock()


def fork_local_jobs(plan: Plan) -> None:
    """Where that cannot be, each job starts Python for itself."""
    os.environ[RUN_VARIABLE] = str(os.getpid())
    if start_forks(plan):
        ExecutorPluginRegistry().get_plugin("local").executor = ForkingExecutor


class ForkingExecutor(local.Executor):
    def run_single_job(self, job: Any) -> Future[None]:
        words = shlex.split(job.shellcmd or "")
        if words[:1] != [sys.executable] or "step" not in words:
            return super().run_single_job(job)
        self.workflow.async_run(job.prepare())
        name, *arguments = words[words.index("step") + 1 :]
        return self.pool.submit(_run_forked, name, arguments, job.benchmark)


def _run_forked(name: str, arguments: list[str], benchmark: str | None) -> None:
    process = FORKS.Process(target=exit_with_step, args=(name, arguments))
    with _READING_STATUS:
        process.start()
    record = BenchmarkRecord(running_time=0)
    with ExitStack() as watching:
        with suppress(psutil.NoSuchProcess):  # a short job can be over already
            watching.enter_context(benchmarked(process.pid, record))
        multiprocessing.connection.wait([process.sentinel])
    with _READING_STATUS:
        process.join()
    if process.exitcode:
        raise SpawnedJobError()
    if benchmark:
        write_benchmark_records([record], benchmark, extended_fmt=False)
