"""Takes a results folder for one run."""

from pathlib import Path

from filelock import BaseFileLock, Timeout

from cytoshift.errors import UserError
from cytoshift.io.output import write_text
from cytoshift.locks import acquire_lock
from cytoshift.pipeline.inputs import input_files
from cytoshift.pipeline.outdir.ownership import (
    UNFINISHED_TEXT,
    refuse_foreign_files,
    refuse_inputs_among_results,
    refuse_to_overwrite,
    vouched_files,
)
from cytoshift.pipeline.paths import RunPaths
from cytoshift.pipeline.plan import Plan
from cytoshift.results import format_1
from cytoshift.results.files import PROVENANCE, UNFINISHED

# How our logs, and Snakemake's benchmarks, begin.
_OWN_BEGINNINGS = (b"cytoshift ", b"s\th:m:s\t")
_FORMAT_1_BEGINNINGS = (b"INFO: ", b"WARNING: ", b"ERROR: ")

_held: dict[Path, BaseFileLock] = {}  # until the process ends, so that a killed run leaves no stale lock


def lock_outdir(paths: RunPaths) -> None:
    """Snakemake's own lock belongs to the working directory, and stays after a kill."""
    try:
        paths.work.mkdir(parents=True, exist_ok=True)
        lock = paths.work.resolve() / "lock"
        if lock not in _held:
            _held[lock] = acquire_lock(lock, wait=False)
    except Timeout as held:
        raise UserError(
            f"{paths.root}: another run is writing to it. Wait for that one, or change outdir. If that run died on "
            f"another machine, delete {held.lock_file}."
        ) from None
    except OSError as error:
        raise UserError(f"{paths.root}: cannot write there ({error.strerror}). Change outdir.") from None


def check_outdir(plan: Plan) -> None:
    """Refuses at the start what publishing would refuse at the end, as far as the results are known. Only reads."""
    results = {name: output for step in plan.steps for name, output in step.known_results().items()}
    refuse_inputs_among_results(plan.paths, input_files(plan.config), results)
    refuse_foreign_files(plan.paths, results)
    refuse_to_overwrite(plan.paths.root, _foreign_logs(plan))


def claim_outdir(plan: Plan) -> None:
    check_outdir(plan)
    lock_outdir(plan.paths)
    holds_a_run = vouched_files(plan.paths) or (plan.paths.root / PROVENANCE.file).exists()
    if not holds_a_run:
        write_text(plan.paths.root / UNFINISHED, UNFINISHED_TEXT)


def _foreign_logs(plan: Plan) -> list[str]:
    """Snakemake deletes a job's log before the job starts."""
    paths = plan.paths
    rules = {paths.progress_log.stem, "write_settings", *(step.rule for step in plan.steps)}
    beginnings: tuple[bytes, ...] = _OWN_BEGINNINGS
    if format_1.was_used(paths.root):
        beginnings += _FORMAT_1_BEGINNINGS
    foreign = []
    for path in (*paths.logs.glob("*.log"), *paths.logs.glob("benchmarks/*.tsv")):
        if path.name.partition(".")[0] in rules:
            with path.open("rb") as file:
                beginning = file.read(100)
            if beginning and not beginning.startswith(beginnings):
                foreign.append(path.relative_to(paths.root).as_posix())
    return foreign
