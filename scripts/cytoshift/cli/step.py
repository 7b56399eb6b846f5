"""`cytoshift step NAME`: one step of the workflow, as its rule runs it.

The step is the function `run` of cli/steps/NAME.py. Its plain arguments are the command's options. Its keyword-only
arguments come from the file that --settings names.
"""

import argparse
import gc
import importlib
import inspect
import logging
import os
import shlex
import shutil
import sys
import typing
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn

from cytoshift.cli.steps import Input, Inputs, OptionalInput, Output
from cytoshift.errors import UserError
from cytoshift.io.output import atomic, read_json
from cytoshift.pipeline.checksums import require_unchanged
from cytoshift.pipeline.paths import is_in_work
from cytoshift.pipeline.processes import end_with_the_run

# A log's last line, unless the step failed.
FINISHED = "Finished."
# `cytoshift run` sets this variable, and quotes the logs of failed steps itself.
FAILURES_ARE_SHOWN = "CYTOSHIFT_SHOWS_FAILURES"
_OPTION_KINDS: dict[object, dict[str, Any]] = {
    Input: {"type": Path, "required": True, "metavar": "INPUT"},
    Inputs: {"type": Path, "nargs": "*", "default": [], "metavar": "INPUT"},
    OptionalInput: {"type": Path, "nargs": "?", "metavar": "INPUT"},
    Output: {"type": Path, "required": True, "metavar": "OUTPUT"},
    int: {"type": int, "required": True, "metavar": "NUMBER"},
}

# A short job is mostly imports, and would spend a quarter of its time looking for garbage among them.
gc.set_threshold(200_000)

log = logging.getLogger("cytoshift")


def exit_with_step(name: str, arguments: list[str]) -> NoReturn:
    raise SystemExit(_run_step(name, arguments))


def _run_step(name: str, arguments: list[str]) -> int:
    end_with_the_run()
    saved = _read_settings(arguments)
    if "cache" in saved:
        os.environ.setdefault("CYTOSHIFT_CACHE", saved["cache"])
    step = importlib.import_module(f"cytoshift.cli.steps.{name.replace('-', '_')}").run
    options = vars(_parser(name, step).parse_args(arguments))
    del options["settings"]
    log_file = options.pop("log")
    _start_log(log_file, shlex.join(["cytoshift", "step", name, *arguments]))
    try:
        _call(step, saved, options)
    except Exception as error:
        if isinstance(error, UserError | OSError):
            log.error(str(error))
        else:
            log.exception(repr(error))
        if log_file and not os.environ.get(FAILURES_ARE_SHOWN):
            print(f"Error: {error}\nLog: {log_file}", file=sys.stderr)
        return 1
    log.info(FINISHED)
    gc.freeze()
    return 0


def _read_settings(arguments: list[str]) -> dict[str, Any]:
    """Before the step's imports, some of which look for the cache."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--settings", type=Path)
    path = parser.parse_known_args(arguments)[0].settings
    return read_json(path) if path else {}


def _parser(name: str, step: Callable[..., None]) -> argparse.ArgumentParser:
    """Unlike click, argparse lets one option take all the files of a rule's input."""
    parser = argparse.ArgumentParser(f"cytoshift step {name}", description=inspect.getmodule(step).__doc__)
    parser.add_argument("--settings", type=Path, metavar="INPUT", help="the step's part of the config, as JSON")
    for parameter in inspect.signature(step).parameters.values():
        if parameter.kind != parameter.KEYWORD_ONLY:
            parser.add_argument(f"--{parameter.name.replace('_', '-')}", **_OPTION_KINDS[parameter.annotation])
    parser.add_argument("--log", type=Path, metavar="OUTPUT", help="where messages go, in place of the terminal")
    return parser


def _start_log(path: Path | None, command: str) -> None:
    stream = sys.stderr
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        stream = path.open("a", encoding="utf-8")
        print(command, file=stream, flush=True)
    logging.basicConfig(stream=stream, format="%(levelname)s: %(message)s")
    # Logged warnings are shown to the user, for whom the libraries' own are not meant.
    warnings.showwarning = lambda message, category, *_, **__: log.info("%s: %s", category.__name__, message)
    log.setLevel(logging.INFO)


def _call(step: Callable[..., None], saved: dict[str, Any], options: dict[str, Any]) -> None:
    """Outputs are made under other names, and take their own only once the whole step has succeeded."""
    parameters = inspect.signature(step).parameters
    settings = {
        name: _typed(value, parameters[name].annotation)
        for name, value in saved.get("settings", {}).items()
        if name in parameters  # the others only tell recipes apart
    }
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in settings | options:
            raise UserError(f"The setting {name!r} is missing. Give --settings, as the step's log does.")

    with ExitStack() as outputs:
        for name, path in options.items():
            if parameters[name].annotation == Output:
                if path.exists() and not is_in_work(path):
                    raise UserError(f"{path}: it exists already, and was left as it is. Name another output.")
                if path.is_dir():
                    shutil.rmtree(path)
                options[name] = outputs.enter_context(atomic(path))
        step(**options, **settings)
        if not saved.get("files_may_change", True):
            require_unchanged(saved["files"])


def _typed(value: Any, annotation: Any) -> Any:
    """A section of the config comes back as its class."""
    for kind in (annotation, *typing.get_args(annotation)):
        if hasattr(kind, "model_validate") and isinstance(value, dict):
            return kind.model_validate(value)
    return value
