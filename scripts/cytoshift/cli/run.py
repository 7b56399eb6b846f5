"""`cytoshift run`: Snakemake with safe defaults, its progress, and failures in plain words."""

import hashlib
import os
import shlex
import signal
import tempfile
import threading
from argparse import ArgumentParser, Namespace
from contextlib import chdir, suppress
from pathlib import Path

import click
from snakemake import cli as snakemake
from snakemake.utils import update_config

from cytoshift.cli.cluster import Queue
from cytoshift.cli.local import fork_local_jobs
from cytoshift.cli.progress import Progress
from cytoshift.cli.step import FAILURES_ARE_SHOWN, FINISHED
from cytoshift.config.file import read_config
from cytoshift.config.run import Config
from cytoshift.io.output import json_text, write_text
from cytoshift.locations import SHIPPED
from cytoshift.pipeline.check import check_config
from cytoshift.pipeline.inputs import input_files
from cytoshift.pipeline.outdir.claim import check_outdir, lock_outdir
from cytoshift.pipeline.outdir.cleaning import remove_damaged_work
from cytoshift.pipeline.paths import RunPaths
from cytoshift.pipeline.processes import kill_descendants
from cytoshift.pipeline.steps import plan_run
from cytoshift.pipeline.workflow import on_start
from cytoshift.results.files import PROVENANCE, REPORT, SUMMARY, UNFINISHED

# With any of these options, Snakemake runs no job.
_ONLY_LOOKING = ("dryrun", "dag", "rulegraph", "filegraph", "summary", "detailed_summary", "lint", "list_rules")
_SNAKEMAKES_OWN_OUTPUT = ("verbose", "printshellcmds", "quiet")
_NO_MESSAGE = "A job ended without a message: it was refused or killed, or ran out of memory, time or disk."


def run_workflow(config_file: Path, options: list[str]) -> int:
    values = read_config(config_file)
    parser, arguments = _parse(options)
    update_config(values, snakemake.parse_config(arguments.config))
    working = Path(arguments.directory or ".")
    arguments.directory = None
    if _any_given(arguments, _ONLY_LOOKING):
        with chdir(working if working.is_dir() else "."):
            return _look(Config.parse(values, str(config_file)), parser, arguments)
    working.mkdir(parents=True, exist_ok=True)
    with chdir(working):
        config = Config.parse(values, str(config_file))
        status = _run(config, parser, arguments, shlex.join(["cytoshift", "run", str(config_file), *options]))
    outdir = working / config.outdir
    whole_run = not (arguments.targets or arguments.until or arguments.omit_from)
    if status == 0 and whole_run and (outdir / SUMMARY.file).exists():
        click.echo((outdir / SUMMARY.file).read_text(encoding="utf-8") + f"\nReport: {outdir / REPORT.file}")
    return status


def _parse(options: list[str]) -> tuple[ArgumentParser, Namespace]:
    # The workflow knows by itself what is outdated, and locks its output folder itself.
    fixed = ["--snakefile", str(SHIPPED / "workflow" / "Snakefile"), "--scheduler", "greedy"]
    fixed += ["--rerun-triggers", "mtime", "--nolock", "--rerun-incomplete"]
    parser, arguments = snakemake.parse_args([*fixed, *_with_packaged_profile(options)])
    if arguments.cores is None and arguments.jobs is None:
        arguments.cores = snakemake.available_cpu_count()
    return parser, arguments


def _with_packaged_profile(options: list[str]) -> list[str]:
    split = []
    for option in options:
        split += option.split("=", 1) if option.startswith("--profile=") else [option]
    for place, name in enumerate(split[1:], 1):
        packaged = SHIPPED / "config" / "profiles" / name
        if split[place - 1] == "--profile" and packaged.is_dir() and not any(Path(name).glob("config*.yaml")):
            split[place] = str(packaged)
    return split


def _any_given(arguments: Namespace, names: tuple[str, ...]) -> bool:
    return any(getattr(arguments, name) not in (None, False) for name in names)


def _hand_over(config: Config, folder: Path, arguments: Namespace) -> None:
    """Jobs that wait in a queue read the config again, so they get a copy that no one edits."""
    text = json_text(config.model_dump(mode="json", exclude_unset=True))
    copy = folder.absolute() / f"config-{hashlib.sha256(text.encode()).hexdigest()[:12]}.json"
    write_text(copy, text)
    arguments.configfile, arguments.config = [copy], None


def _look(config: Config, parser: ArgumentParser, arguments: Namespace) -> int:
    """From a scratch folder, as Snakemake makes one of its own wherever it starts."""
    config = config.model_copy(update={"outdir": config.outdir.absolute()})
    arguments.targets = [name if name.isidentifier() else str(Path(name).absolute()) for name in arguments.targets]
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        _hand_over(config, Path(scratch), arguments)
        return 0 if snakemake.args_to_api(arguments, parser) else 1


def _run(config: Config, parser: ArgumentParser, arguments: Namespace, command: str) -> int:
    paths = RunPaths(config.outdir)
    if not all(path.exists() for path in input_files(config)):
        check_config(config)  # Snakemake would name only the missing file, and not the other problems
    plan = plan_run(config, {})
    check_outdir(plan)
    lock_outdir(paths)
    if arguments.executor in (None, "local") and not (arguments.use_conda or arguments.software_deployment_method):
        fork_local_jobs(plan)
    else:
        kill_descendants()  # the forks' process, which was started before this was known
    queue = Queue(paths.root, arguments)
    queue.cancel_all()  # what a run that died has left there
    remove_damaged_work(paths)
    _hand_over(config, paths.work, arguments)
    published_before = _publication_time(paths)

    os.environ[FAILURES_ARE_SHOWN] = "1"
    paths.logs.mkdir(exist_ok=True)
    with paths.progress_log.open("a", encoding="utf-8") as log:
        print(command, file=log, flush=True)
        progress = Progress(log, shown=not _any_given(arguments, _SNAKEMAKES_OWN_OUTPUT))
        arguments.logger = [*arguments.logger, progress.as_plugin()]
        stop = _Stop(progress, queue)
        try:
            succeeded = snakemake.args_to_api(arguments, parser)
        except KeyboardInterrupt:
            succeeded = False
        finally:
            progress.close()
            _cancel_timers()
            kill_descendants()
        progress.note("The run succeeded." if succeeded else "The run did not finish.")
    if succeeded:
        return 0
    click.echo("Stopped. Run the same command again to resume." if stop.signal else _failures(progress), err=True)
    if published_before and published_before == _publication_time(paths):
        click.echo(f"{paths.root} still holds the results of the last run that finished.", err=True)
    return 128 + stop.signal if stop.signal else 1


def _publication_time(paths: RunPaths) -> int | None:
    provenance = paths.root / PROVENANCE.file
    if provenance.exists() and not (paths.root / UNFINISHED).exists():
        return provenance.stat().st_mtime_ns
    return None


def _cancel_timers() -> None:
    """The scheduler leaves one behind, which would hold up the exit by a second."""
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()


class _Stop:
    """Ends the run and its jobs on Ctrl-C, on SIGTERM, and when the terminal closes."""

    def __init__(self, progress: Progress, queue: Queue) -> None:
        self.progress, self.queue, self.signal = progress, queue, 0
        self.listen()
        on_start.append(self.listen)  # Snakemake's scheduler takes SIGTERM, and would wait for the running jobs

    def listen(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, self._handle)

    def _handle(self, number: int, _: object) -> None:
        if self.signal:
            os._exit(128 + number)
        self.signal = number
        with suppress(OSError):  # the terminal may be gone
            self.progress.say("Stopping the run, and cancelling its jobs.")
        kill_descendants()
        self.queue.cancel_all()
        raise KeyboardInterrupt


def _failures(progress: Progress) -> str:
    """The cause that each failed job logged; or, where no job did, Snakemake's own errors."""
    causes: dict[str, Path] = {}
    unfinished = [*progress.failed, *progress.running.values()]
    for log in dict.fromkeys(job.log for job in unfinished if job.log):
        text = log.read_text(encoding="utf-8") if log.is_file() else ""
        if not text.endswith(f"{FINISHED}\n"):  # a retry may have succeeded
            causes.setdefault(text.partition("\nERROR: ")[2].partition("\nTraceback")[0].strip() or _NO_MESSAGE, log)
    explained = [f"Error: {cause}\nLog: {log}" for cause, log in causes.items()]
    if _NO_MESSAGE in causes:
        explained += dict.fromkeys(progress.scheduler_said or progress.errors)
    return "\n".join(explained or dict.fromkeys(progress.errors))
