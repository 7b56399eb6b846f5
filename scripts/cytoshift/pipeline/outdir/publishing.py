"""Copies a finished run from the steps' folders into the results folder.

Until then the folder holds the run before it, whole. While the copying lasts, it is marked as unfinished.
"""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from cytoshift.io.output import atomic, sha256, write_json, write_text
from cytoshift.pipeline.outdir.ownership import (
    UNFINISHED_TEXT,
    Manifest,
    files_of_format_1,
    is_foreign,
    refuse_foreign_files,
    vouched_files,
)
from cytoshift.pipeline.paths import RunPaths
from cytoshift.results.files import FIGURES, MANIFEST, RUN_FILES, UNFINISHED


def publish(paths: RunPaths, outputs: Sequence[Path], places: Sequence[str]) -> Manifest:
    """Each output, a file or a folder, goes to its place within the results folder."""
    root = paths.root
    sources, origins = _files_within(outputs, places)
    refuse_foreign_files(paths, sources)
    checksums = {name: sha256(source) for name, source in sources.items()}
    before = vouched_files(paths)

    write_text(root / UNFINISHED, UNFINISHED_TEXT)
    for record in paths.work.glob("publish/*/manifest.json"):
        record.unlink()  # that run is about to leave the folder
    # Cut short from here on, the folder holds files of either run, and both must count as ours.
    either = before | {name: [*before.get(name, []), checksum] for name, checksum in checksums.items()}
    _set_aside(root, files_of_format_1(paths))
    write_json(root / MANIFEST, Manifest(cytoshift_wrote=either, origins={}))

    leaving = [name for name in before if name not in sources and not is_foreign(root, name, before)]
    _retire(root, [name for name in leaving if (root / name).exists()])
    for name, source in sources.items():
        if before.get(name) != [checksums[name]] or not _is_up_to_date(root / name, outputs[origins[name]]):
            with atomic(root / name) as partial:
                shutil.copyfile(source, partial)

    manifest = Manifest(cytoshift_wrote={name: [checksum] for name, checksum in checksums.items()}, origins=origins)
    write_json(root / MANIFEST, manifest)
    (root / UNFINISHED).unlink()
    return manifest


def _files_within(outputs: Sequence[Path], places: Sequence[str]) -> tuple[dict[str, Path], dict[str, int]]:
    """By their names in the results folder: the files, and which output each belongs to."""
    sources, origins = {}, {}
    for origin, (output, place) in enumerate(zip(outputs, places, strict=True)):
        for source in sorted(output.rglob("*")) if output.is_dir() else [output]:
            if source.is_file() and not source.name.startswith("."):
                name = (place / source.relative_to(output)).as_posix()
                sources[name], origins[name] = source, origin
    return sources, origins


def _is_up_to_date(target: Path, output: Path) -> bool:
    """A file keeps its date for as long as its step does not run again."""
    return target.exists() and target.stat().st_mtime_ns >= output.stat().st_mtime_ns


def _retire(root: Path, names: list[str]) -> None:
    """Results that the new run lacks are set aside with their report, which also holds their figures."""
    figures = [name for name in names if Path(name).is_relative_to(FIGURES)]
    if len(figures) == len(names):
        for name in figures:
            (root / name).unlink()
    else:
        _set_aside(root, names + [own.file for own in RUN_FILES if (root / own.file).exists()])


def _set_aside(root: Path, names: list[str]) -> None:
    if not names:
        return
    stamp = f"{datetime.now():%Y-%m-%d_%H%M%S}"
    folders = (root / "earlier" / (f"{stamp}_{number}" if number > 1 else stamp) for number in count(1))
    folder = next(folder for folder in folders if not folder.exists())
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(root / name, folder / name)
    _remove_if_empty(root / parent for name in names for parent in Path(name).parents[:-1])


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(set(folders), reverse=True):
        with suppress(OSError):
            folder.rmdir()
