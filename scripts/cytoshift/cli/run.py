"""`cytoshift run`: Snakemake with safe defaults, a progress bar, and failures in plain words."""

import io
import os
import re
import sys
import threading
from contextlib import chdir, redirect_stderr
from pathlib import Path

import click
from snakemake import cli as snakemake
from snakemake.utils import update_config
from tqdm import tqdm

from cytoshift.config.file import read_config
from cytoshift.config.run import Config
from cytoshift.locations import SHIPPED
from cytoshift.pipeline.steps import all_input_files

_OWN_OUTPUT = (
    "dryrun",
    "verbose",
    "printshellcmds",
    "quiet",
    "dag",
    "rulegraph",
    "summary",
    "lint",
    "unlock",
)
_DONE = re.compile(r"(\d+) of (\d+) steps")
_STARTED = re.compile(r"^(?:local)?(?:rule|checkpoint) (\w+):", re.MULTILINE)
_SUBMISSION = re.compile(r"^\s*message: (.*(?:submi|SLURM).*)", re.MULTILINE)
_FAILED_LOG = re.compile(r"^\s*log: (.*?\.log)(?:,.*)? \(check log", re.MULTILINE)


def run_workflow(config_file: Path, options: list[str]) -> int:
    values = read_config(config_file)
    # The workflow locks its output folder itself, in a way that ends with the process.
    fixed = ["--snakefile", str(SHIPPED / "workflow" / "Snakefile"), "--configfile", str(config_file)]
    fixed += ["--nolock", "--rerun-incomplete", "--scheduler", "greedy"]
    parser, arguments = snakemake.parse_args([*fixed, *_with_packaged_profile(options)])
    if arguments.cores is None and arguments.jobs is None:
        arguments.cores = snakemake.available_cpu_count()
    update_config(values, snakemake.parse_config(arguments.config))
    working = Path(arguments.directory or ".").absolute()
    with chdir(working if working.is_dir() else "."):
        config = Config.parse(values, str(config_file))
        if not all(path.exists() for path in all_input_files(config)):
            from cytoshift.pipeline.check import check_config

            check_config(config)  # Snakemake would name only the missing file, and not the other problems

    if any(getattr(arguments, name) not in (None, False) for name in _OWN_OUTPUT):
        return 0 if snakemake.args_to_api(arguments, parser) else 1
    os.environ["CYTOSHIFT_SHOWS_FAILURES"] = "1"
    progress = _Progress()
    with progress.bar, redirect_stderr(progress):
        succeeded = snakemake.args_to_api(arguments, parser)
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()  # the scheduler leaves one behind, which would hold up the exit by a second
    if not succeeded:
        click.echo(_failures(progress.getvalue(), working), err=True)
        return 1
    outdir = Path(arguments.directory or "") / config.outdir
    if not arguments.targets and (outdir / "summary.txt").exists():
        click.echo((outdir / "summary.txt").read_text(encoding="utf-8") + f"\nReport: {outdir / 'report.html'}")
    return 0


def _with_packaged_profile(options: list[str]) -> list[str]:
    split = [
        part for option in options for part in (option.split("=", 1) if option.startswith("--profile=") else [option])
    ]
    for place, name in enumerate(split[1:], 1):
        packaged = SHIPPED / "config" / "profiles" / name
        if split[place - 1] == "--profile" and packaged.is_dir() and not any(Path(name).glob("config*.yaml")):
            split[place] = str(packaged)
    return split


class _Progress(io.StringIO):
    """Stands in for standard error: keeps what Snakemake says, and shows how far it is."""

    def __init__(self) -> None:
        super().__init__()
        self.terminal, self.step = sys.stderr, ""
        self.bar = tqdm(
            total=1, bar_format="{n} of {total} jobs |{bar:25}| {elapsed} {desc}", disable=None, leave=False
        )

    def write(self, text: str) -> int:
        if (started := _STARTED.search(text)) and started[1] not in (self.step, "all"):
            self.step = started[1]
            label = self.step.replace("_", " ") + " (a minute or two, the first time)" * (self.step == "compile_model")
            self.bar.set_description_str(label)
            if self.bar.disable:
                print(label, file=self.terminal, flush=True)
        if done := _DONE.search(text):
            self.bar.n, self.bar.total = int(done[1]), int(done[2])
            self.bar.refresh()
        return super().write(text)


def _failures(said: str, working: Path) -> str:
    """The cause that each failed job logged; or, where no job failed, Snakemake's own last words."""
    causes: dict[str, str] = {}
    for name in dict.fromkeys(_FAILED_LOG.findall(said)):
        text = (working / name).read_text(encoding="utf-8") if (working / name).is_file() else ""
        if not text.endswith("Finished.\n"):  # a retry may have succeeded
            cause = text.partition("ERROR: ")[2].partition("\nTraceback")[0].strip()
            causes.setdefault(
                cause or "A job ended without a message: it was refused or killed, or ran out of memory, time or disk.",
                name,
            )
    explained = [f"Error: {cause}\nLog: {name}" for cause, name in causes.items()]
    explained += [f"The scheduler said: {message}" for message in dict.fromkeys(_SUBMISSION.findall(said))]
    return "\n".join(explained or said.splitlines()[-25:])
