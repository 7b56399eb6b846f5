"""A logger plugin for Snakemake. It shows how far a run is and what is running, and keeps what went wrong."""

import logging
import re
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, TextIO

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent
from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry
from tqdm import tqdm

_HEARTBEAT_SECONDS = 60
_SHARE_DONE = re.compile(r"INFO: (\d+)% done\n$")  # as a long step logs it
_WARNING = re.compile(r"^WARNING: (.*)", re.MULTILINE)
_BOOKKEEPING = ("write_", "finish", "all")
_HINTS = {"fetch_cmdstan": " (1 GB, the first time)", "compile_model": " (a minute or two, the first time)"}


class Job(NamedTuple):
    rule: str
    log: Path | None

    @property
    def name(self) -> str:
        return self.rule.replace("_", " ")

    def logged(self) -> str:
        return self.log.read_text("utf-8", "replace") if self.log and self.log.is_file() else ""

    def share_done(self) -> str | None:
        found = _SHARE_DONE.search(self.logged())
        return f"{found[1]}%" if found else None


class Progress:
    """With `log`, it also keeps a dated record. Without a terminal, it prints a line when something changes."""

    def __init__(self, log: TextIO, shown: bool) -> None:
        self.log, self.shown = log, shown
        self.running: dict[int, Job] = {}
        self.failed: list[Job] = []
        self.scheduler_said: list[str] = []
        self.errors: list[str] = []
        self.done = self.total = 0
        self._seen_rules: set[str] = set()
        self._warned: set[str] = set()
        self._closed = threading.Event()
        self._bar = tqdm(
            total=1,
            bar_format="{n} of {total} jobs |{bar:20}| {elapsed} {desc}",
            disable=not (shown and sys.stderr.isatty()),
            leave=False,
            dynamic_ncols=True,
        )
        threading.Thread(target=self._keep_time, daemon=True).start()

    def as_plugin(self) -> str:
        """Registers this with Snakemake, and returns the name that its --logger option takes."""
        progress = self

        class LogHandler(LogHandlerBase):
            writes_to_stream = progress.shown  # otherwise Snakemake prints its own messages
            writes_to_file = needs_rulegraph = False
            has_filter = has_formatter = True

            def emit(self, record: logging.LogRecord) -> None:
                progress.handle(record)

        plugin = ModuleType("snakemake_logger_plugin_cytoshift")
        vars(plugin).update(LogHandler=LogHandler)
        LoggerPluginRegistry().register_plugin(plugin.__name__, plugin)
        return "cytoshift"

    def note(self, text: str) -> None:
        print(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {text}", file=self.log, flush=True)

    def say(self, text: str) -> None:
        self.note(text)
        self._bar.write(text, file=sys.stderr)

    def close(self) -> None:
        self._closed.set()
        self._bar.close()

    def handle(self, record: logging.LogRecord) -> None:
        fields = vars(record)
        event = fields.get("event")
        if event == LogEvent.RUN_INFO:
            self.total = fields["stats"]["total"]
        elif event == LogEvent.JOB_INFO:
            self._start(fields["jobid"], Job(fields["rule_name"], next(map(Path, fields["log"]), None)))
        elif event == LogEvent.JOB_FINISHED and fields["job_id"] in self.running:
            self._finish(self.running.pop(fields["job_id"]))
        elif event == LogEvent.PROGRESS:
            self.done, self.total = fields["done"], fields["total"]
        elif event == LogEvent.JOB_ERROR and fields["jobid"] in self.running:
            self.failed.append(self.running.pop(fields["jobid"]))
            self._note_job("FAILED", self.failed[-1])
            if fields["rule_msg"]:
                self.note(fields["rule_msg"])
                self.scheduler_said.append(fields["rule_msg"])
        elif record.levelno >= logging.WARNING:
            self.note(record.getMessage())
            if record.levelno >= logging.ERROR:
                self.errors.append(record.getMessage())
        self._draw()

    def _start(self, number: int, job: Job) -> None:
        self.running[number] = job
        self._note_job("started", job)
        if job.rule not in self._seen_rules and not job.rule.startswith(_BOOKKEEPING):
            self._seen_rules.add(job.rule)
            self._print_without_terminal(f"{self.done} of {self.total} jobs done; {job.name}{_HINTS.get(job.rule, '')}")

    def _finish(self, job: Job) -> None:
        self.done += 1
        self._note_job("finished", job)
        for warning in _WARNING.findall(job.logged()):
            if warning not in self._warned:
                self._warned.add(warning)
                self.say(f"Warning: {warning}")

    def _note_job(self, event: str, job: Job) -> None:
        self.note(f"{event} {job.log.stem if job.log else job.rule} ({self.done} of {self.total} jobs done)")

    def _running_now(self) -> str:
        jobs = list(self.running.values())
        parts = []
        for rule, number in Counter(job.rule for job in jobs).items():
            own = [job for job in jobs if job.rule == rule]
            part = own[0].name + _HINTS.get(rule, "")
            if number > 1:
                part += f" x {number}"
            if shares := [share for job in own[:4] if (share := job.share_done())]:
                part += f" ({', '.join(shares)})"
            parts.append(part)
        return ", ".join(parts)

    def _draw(self) -> None:
        if not self._bar.disable:
            self._bar.n, self._bar.total = self.done, max(self.total, 1)
            self._bar.set_description_str(self._running_now())

    def _print_without_terminal(self, text: str) -> None:
        if self.shown and self._bar.disable:
            print(text, file=sys.stderr, flush=True)

    def _keep_time(self) -> None:
        seconds = 0
        while not self._closed.wait(1):
            seconds += 1
            self._draw()
            if seconds % _HEARTBEAT_SECONDS == 0:
                status = f"{self.done} of {self.total} jobs done after {seconds // 60} min; {self._running_now()}"
                self.note(status)
                self._print_without_terminal(status)
