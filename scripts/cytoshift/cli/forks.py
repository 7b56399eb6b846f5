"""A process that has done the steps' imports, which are most of a short job's time. Local jobs are its forks."""

import multiprocessing
import multiprocessing.forkserver
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cytoshift.cli.step import FAILURES_ARE_SHOWN
from cytoshift.config.file import read_config
from cytoshift.config.run import Config
from cytoshift.errors import UserError
from cytoshift.pipeline.plan import Plan
from cytoshift.pipeline.processes import RUN_VARIABLE, kill_descendants
from cytoshift.pipeline.steps import plan_run

FORKS = multiprocessing.get_context("forkserver")
# Snakemake gives these to a job of one core. The libraries read them as they are imported.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@contextmanager
def forks_started_early(config_file: Path) -> Iterator[None]:
    """So that the steps' imports run beside Snakemake's own, which come before it is known whether jobs are local."""
    with suppress(UserError):  # options may yet mend the config, and otherwise the run says what is wrong
        start_forks(plan_run(Config.parse(read_config(config_file), str(config_file)), {}))
    try:
        yield
    finally:
        kill_descendants()


def start_forks(plan: Plan) -> bool:
    """Unless that process is there already. False if it cannot start, as its socket needs a short TMPDIR."""
    steps = (f"cytoshift.cli.steps.{step.rule}" for step in plan.steps)
    FORKS.set_forkserver_preload(["cytoshift.cli.step", *dict.fromkeys(steps)])
    own_environment = dict(os.environ)
    os.environ |= dict.fromkeys([*_THREAD_VARIABLES, FAILURES_ARE_SHOWN], "1") | {RUN_VARIABLE: str(os.getpid())}
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # the forks inherit this; the run stops them
    try:
        multiprocessing.forkserver.ensure_running()
    except OSError:
        return False
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
        os.environ.clear()
        os.environ |= own_environment
    return True
