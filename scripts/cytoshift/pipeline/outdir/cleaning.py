"""Removes intermediate files that are damaged or outdated."""

import shutil
import zipfile
from pathlib import Path

from cytoshift.pipeline.paths import RunPaths
from cytoshift.pipeline.plan import Plan

_ENDINGS = {".arrow": b"ARROW1", ".parquet": b"PAR1", ".json": b"}\n"}


def remove_damaged_work(paths: RunPaths) -> None:
    """Files are written whole, but a crashed node or a careless copy can still leave one that is not."""
    for output in (*paths.work.glob("*/*/[!.]*"), *paths.work.glob("*/*/attempt.*/[!.]*")):
        if output.is_file():
            if _is_cut_short(output):
                output.unlink()  # the rules make it again
        elif not output.match("attempt.*") and any(map(_is_cut_short, output.glob("[!.]*"))):
            shutil.rmtree(output)


def remove_outdated_work(plan: Plan) -> None:
    """What the plan's steps made by other recipes. An analysis that is switched off keeps its work."""
    for step in plan.steps:
        for folder in step.folder.parent.glob("*"):
            analysis = folder.name.rpartition("-")[0]
            if analysis == step.analysis and folder != step.folder:
                shutil.rmtree(folder)
                for log in plan.paths.logs.rglob(f"{step.rule}.{folder.name}.*"):
                    log.unlink()


def _is_cut_short(path: Path) -> bool:
    if path.suffix in (".npz", ".zip"):
        return not zipfile.is_zipfile(path)
    if path.suffix not in _ENDINGS:
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 8, 0))
        return not file.read().endswith(_ENDINGS[path.suffix])
