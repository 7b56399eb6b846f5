"""Runs local jobs as forks of one process that has done their imports, which are most of a short job's time."""

import multiprocessing
import multiprocessing.connection
import multiprocessing.forkserver
import os
import shlex
import signal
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

from cytoshift.cli.step import exit_with_step
from cytoshift.pipeline.plan import Plan
from cytoshift.pipeline.processes import RUN_VARIABLE

# Snakemake gives these to a job of one core. The libraries read them as they are imported.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_FORKS = multiprocessing.get_context("forkserver")
# Starting a process collects the exit status of all that have ended. A status can be read only once, so a thread that
# asks for it at the same moment would take a finished job for a failed one.
_READING_STATUS = threading.Lock()


def fork_local_jobs(plan: Plan) -> None:
    """The imports start at once, beside Snakemake's own start."""
    os.environ |= dict.fromkeys(_THREAD_VARIABLES, "1") | {RUN_VARIABLE: str(os.getpid())}
    steps = (f"cytoshift.cli.steps.{step.rule}" for step in plan.steps)
    _FORKS.set_forkserver_preload(["cytoshift.cli.step", *dict.fromkeys(steps)])
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # the forks inherit this; the run stops them
    try:
        multiprocessing.forkserver.ensure_running()
    except OSError:
        return  # its socket needs a short TMPDIR. Each job then starts Python for itself
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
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
    process = _FORKS.Process(target=exit_with_step, args=(name, arguments))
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
