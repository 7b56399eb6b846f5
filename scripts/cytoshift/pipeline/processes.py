"""Makes sure that no job outlives its run."""

import os
import threading
import time
from contextlib import suppress

import psutil

# The process of Snakemake that starts a job: the run itself or, on a cluster, its stand-in on that node.
RUN_VARIABLE = "CYTOSHIFT_RUN_PROCESS"
_POLL_SECONDS = 0.2


def kill_descendants() -> None:
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()
    for process in psutil.Process().children():
        with suppress(psutil.Error):
            process.wait(timeout=1)  # which also counts its CPU time as ours


def end_with_the_run() -> None:
    """A run that gets SIGKILL cannot stop its jobs, so each job watches for that."""
    if RUN_VARIABLE in os.environ:
        threading.Thread(target=_watch, args=[int(os.environ[RUN_VARIABLE])], daemon=True).start()


def _watch(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        run = psutil.Process(pid)
        while run.is_running() and run.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_POLL_SECONDS)
    kill_descendants()
    os._exit(1)
