"""Puts a simulated study and its config into a folder, without harm to what is there."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from cytoshift.errors import UserError, examples
from cytoshift.io.output import read_json, sha256, write_json, write_text

_BANNER = "# A simulated study, written by cytoshift.\n"
_RECORD = ".cytoshift-simulated.json"  # the checksums of what earlier simulations wrote here

Writer = Callable[[Path], dict[str, Any]]  # writes the data into a folder, and returns the config's sections


def write_simulation(folder: Path, write: Writer) -> Path:
    """Returns the config, whose paths are absolute so that it runs from anywhere."""
    root = folder.absolute()
    root.mkdir(parents=True, exist_ok=True)
    written = read_json(root / _RECORD) if (root / _RECORD).exists() else {}
    with tempfile.TemporaryDirectory(prefix=".cytoshift-", dir=root) as name:
        scratch = Path(name)
        sections = {"outdir": str(root / "results")} | _moved(write(scratch), scratch, root)
        config = yaml.safe_dump(sections, sort_keys=False, allow_unicode=True, width=1000)
        write_text(scratch / "config.yaml", _BANNER + config)

        new = {path.relative_to(scratch).as_posix(): sha256(path) for path in scratch.rglob("*") if path.is_file()}
        if kept := [name for name in new if _is_the_users(root / name, (written.get(name), new[name]))]:
            raise UserError(
                f"{folder}: the simulation would overwrite {examples(sorted(kept))}, which cytoshift did not write "
                "or which someone has edited. Name a new folder."
            )
        for name in new:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).replace(root / name)
    write_json(root / _RECORD, written | new)
    return folder / "config.yaml"


def _is_the_users(path: Path, own_checksums: tuple[str | None, ...]) -> bool:
    if not path.exists():
        return any(folder.is_file() for folder in path.parents)
    return not path.is_file() or sha256(path) not in own_checksums


def _moved(value: Any, old: Path, new: Path) -> Any:
    if isinstance(value, dict):
        return {key: _moved(inner, old, new) for key, inner in value.items()}
    if isinstance(value, list):
        return [_moved(inner, old, new) for inner in value]
    if isinstance(value, str) and Path(value).is_relative_to(old):
        return str(new / Path(value).relative_to(old))
    return value
