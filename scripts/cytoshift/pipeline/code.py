"""A fingerprint of the code that a step uses, since Snakemake does not follow a command into its library."""

import hashlib
import re
from functools import cache
from pathlib import Path

from cytoshift.locations import PACKAGE

# Imports within the package are absolute. Parsing every module instead would add a quarter second to each run.
_IMPORT = re.compile(r"^ *from cytoshift((?:\.\w+)*) import (\([^)]*\)|.*)", re.MULTILINE)


def code_fingerprint(rule: str, *data_files: Path) -> str:
    """Of the step's command, of every module that it can import, and of the other files that it is built from."""
    files = sorted(modules_used(rule)) + sorted(data_files)
    return hashlib.sha256(b"".join(map(_content, files))).hexdigest()


def modules_used(rule: str) -> set[Path]:
    found: set[Path] = set()
    waiting = [PACKAGE / "cli" / "steps" / f"{rule}.py"]
    while waiting:
        module = waiting.pop()
        if module not in found:
            found.add(module)
            waiting += _imports(module)
    return found


@cache
def _content(path: Path) -> bytes:
    return path.read_bytes()


@cache
def _imports(module: Path) -> list[Path]:
    imported: list[Path] = []
    for dotted, names in _IMPORT.findall(_content(module).decode()):
        source = PACKAGE.joinpath(*dotted.split("."))
        if source.is_dir():
            candidates = [source / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names))]
            imported += filter(Path.is_file, candidates)
        else:
            imported.append(source.with_suffix(".py"))
    return imported
