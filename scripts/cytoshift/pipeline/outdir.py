"""Takes the output folder for one run, and brings its settings files up to date."""

import zipfile
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cytoshift.config.run import Config
from cytoshift.errors import UserError
from cytoshift.io.output import json_text, read_json, write_json
from cytoshift.layout import Layout
from cytoshift.pipeline.steps import all_input_files, step_settings

_ENDINGS = {".arrow": b"ARROW1", ".parquet": b"PAR1", ".json": b"}\n"}
_RESULT_FOLDERS = ("composition", "clones", "power", "figures", "report_data", "logs", "work")

_held: dict[Path, FileLock] = {}  # until the process ends, so that a killed run leaves no stale lock


def claim_outdir(config: Config) -> None:
    refuse_inputs_among_results(config)
    out = Layout(config.outdir)
    try:
        out.work.mkdir(parents=True, exist_ok=True)
        lock = out.work.resolve() / "lock"
        _held.setdefault(lock, FileLock(lock)).acquire(timeout=0)
        for path in out.work.rglob("*"):
            if _cut_short(path):
                path.unlink()  # the rules make it again
        _write_settings(config, out)
    except Timeout:
        raise UserError(f"{out.root}: another run is writing to it. Wait for that one, or change outdir.") from None
    except OSError as error:
        raise UserError(f"{out.root}: cannot write there ({error.strerror}). Make room, or change outdir.") from None


def refuse_inputs_among_results(config: Config) -> None:
    """A run replaces what is in its own folders, and must never replace an input."""
    root = config.outdir.resolve()
    for path in all_input_files(config):
        if any(path.resolve().is_relative_to(root / folder) for folder in _RESULT_FOLDERS):
            raise UserError(
                f"{path}: this input lies among the results, where a run could overwrite it. Change outdir."
            )


def _write_settings(config: Config, out: Layout) -> None:
    """Snakemake skips a job whose input has the checksum that it once recorded in the working directory.

    After a run from elsewhere that record is out of date, so settings also count the moves between directories.
    """
    record = out.work / "started_from.json"
    last: Any = read_json(record) if record.exists() else {"folder": None, "moves": 0}
    moves = last["moves"] + (last["folder"] != str(Path.cwd()))
    write_json(record, {"folder": str(Path.cwd()), "moves": moves})
    for (step, analysis), settings in step_settings(config).items():
        path = out.settings(step, analysis)
        if not path.exists() or json_text(read_json(path) | {"moves": 0}) != json_text(settings | {"moves": 0}):
            write_json(path, settings | {"moves": moves})


def _cut_short(path: Path) -> bool:
    """Files are written whole, but a crashed node or a careless copy can still leave one that is not."""
    if path.suffix == ".npz":
        return not zipfile.is_zipfile(path)
    if path.suffix not in _ENDINGS:
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 8, 0))
        return not file.read().endswith(_ENDINGS[path.suffix])
