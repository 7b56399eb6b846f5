"""Which files of a results folder are cytoshift's own."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict

from cytoshift.errors import UserError, examples
from cytoshift.io.output import read_json, sha256
from cytoshift.pipeline.paths import RunPaths
from cytoshift.results import format_1
from cytoshift.results.files import MANIFEST, UNFINISHED

Vouched = dict[str, list[str]]  # for each file, the checksums that it may have

UNFINISHED_TEXT = """\
The cytoshift run in this folder has not finished. It is still going, or it failed or was stopped.
Do not use any results that are here. logs/run.log says how far it came. Running the same command again resumes it.
"""


class Manifest(TypedDict):
    cytoshift_wrote: Vouched
    origins: dict[str, int]  # for each file, which of the published outputs it is a copy of


def vouched_files(paths: RunPaths) -> Vouched:
    """The manifest has a copy among the intermediate files, so either may be deleted."""
    for path in (paths.root / MANIFEST, *paths.work.glob("publish/*/manifest.json")):
        if (manifest := _read_manifest(path)) is not None:
            return manifest["cytoshift_wrote"]
    return {}


def files_of_format_1(paths: RunPaths) -> list[str]:
    """Its results have no checksums, so they are never replaced, only set aside."""
    if vouched_files(paths) or not format_1.was_used(paths.root):
        return []
    return [path.relative_to(paths.root).as_posix() for path in format_1.written_files(paths.root)]


def is_foreign(root: Path, name: str, vouched: Vouched) -> bool:
    """Whether something stands at that place which cytoshift did not write, or which has been edited since."""
    path = root / name
    if not os.path.lexists(path):
        return any(folder.is_file() for folder in path.parents)
    if path.is_symlink() or not path.is_file():
        return True
    if name == MANIFEST:
        return _read_manifest(path) is None
    if name == UNFINISHED:
        return path.read_bytes() != UNFINISHED_TEXT.encode()
    return name not in vouched or sha256(path) not in vouched[name]


def refuse_foreign_files(paths: RunPaths, names: Iterable[str]) -> None:
    vouched, set_aside = vouched_files(paths), files_of_format_1(paths)
    names = (name for name in (*names, MANIFEST, UNFINISHED) if name not in set_aside)
    refuse_to_overwrite(paths.root, [name for name in names if is_foreign(paths.root, name, vouched)])


def refuse_to_overwrite(root: Path, names: list[str]) -> None:
    if names:
        raise UserError(
            f"{root}: a run would overwrite {examples(names)}, which cytoshift did not write or which someone has "
            "edited. Move or rename what you want to keep, or change outdir."
        )


def refuse_inputs_among_results(paths: RunPaths, inputs: Iterable[Path], results: Mapping[str, object]) -> None:
    """Even a table that cytoshift wrote must not be replaced while it is the input."""
    root = paths.root.resolve()
    replaced = {root / name for name in (*results, *vouched_files(paths), *files_of_format_1(paths))}
    for path in inputs:
        if path.resolve() in replaced or path.resolve().is_relative_to(paths.work.resolve()):
            raise UserError(
                f"{path}: this input lies among the results, where a run would overwrite it. Copy it elsewhere, or "
                "change outdir."
            )


def _read_manifest(path: Path) -> Manifest | None:
    try:
        saved = read_json(path)
    except (OSError, ValueError):
        return None
    return saved if isinstance(saved, dict) and "cytoshift_wrote" in saved else None  # type: ignore[return-value]
