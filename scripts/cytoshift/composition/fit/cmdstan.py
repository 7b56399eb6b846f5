"""Provides CmdStan and the compiled model, through a cache that many runs can share."""

import hashlib
import logging
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cytoshift.composition.fit import conda_forge
from cytoshift.errors import UserError
from cytoshift.locations import SHIPPED, cache_folder
from cytoshift.locks import acquire_lock

CMDSTAN_VERSION = "2.39.0"
SOURCE = SHIPPED / "stan" / "composition.stan"
# No -march flag: the binary must run on nodes whose processors differ from the one that compiled it.
# Make's own STAN_NO_RANGE_CHECKS, like precompiled headers, would write into the installation, which may be read-only.
MAKE_FLAGS = ("STANCFLAGS=--O1", "CXXFLAGS_PROGRAM=-DSTAN_NO_RANGE_CHECKS -fno-math-errno", "PRECOMPILED_HEADERS=false")
_WITHIN_PREFIX = Path("bin", "cmdstan")
# What make and the compiler say when they lack memory.
_OUT_OF_MEMORY = re.compile(r"Killed|out of memory|memory exhausted|Cannot allocate memory|bad_alloc")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CompiledModel:
    cmdstan: Path
    executable: Path


def provide_cmdstan(cmdstan: Path | None = None) -> Path:
    """`cmdstan`, or else $CMDSTAN, names an installation. Otherwise one is fetched, unless the cache holds it."""
    return named_cmdstan(cmdstan) or _fetch_cmdstan()


def provide_model(cmdstan: Path | None = None) -> CompiledModel:
    """Compiles the model unless the cache holds it."""
    home = provide_cmdstan(cmdstan)
    executable = _executable(home)
    if not executable.exists():
        with _locked(executable.parent):
            if not executable.exists():
                _compile(home, executable)
    return CompiledModel(home, executable)


def is_compiled(cmdstan: Path | None) -> bool:
    try:
        return _executable(named_cmdstan(cmdstan) or _cached_prefix() / _WITHIN_PREFIX).exists()
    except (UserError, OSError):
        return False


def _executable(home: Path) -> Path:
    home = home.resolve()
    recipe = [SOURCE.read_text(), *MAKE_FLAGS, str(home), (home / "makefile").read_text()]
    if (home / "make" / "local").exists():
        recipe.append((home / "make" / "local").read_text())
    digest = hashlib.sha256("\n".join(recipe).encode()).hexdigest()[:16]
    return cache_folder() / "models" / digest / SOURCE.stem


def recorded_model(record: dict[str, str]) -> CompiledModel:
    """The model that the run compiled, wherever this job's own cache would be. It is made again if it is gone."""
    model = CompiledModel(Path(record["cmdstan"]), Path(record["executable"]))
    if model.executable.exists():
        return model
    return provide_model(model.cmdstan if model.cmdstan.exists() else None)


def cmdstan_version(home: Path) -> str:
    return (home / "makefile").read_text().partition("CMDSTAN_VERSION :=")[2].split()[0]


def named_cmdstan(cmdstan: Path | None) -> Path | None:
    named = cmdstan or os.environ.get("CMDSTAN")
    if not named:
        return None
    home = Path(named).expanduser().resolve()
    if not (home / "makefile").is_file() or not (home / "bin" / "stanc").is_file():
        raise UserError(
            f"{home}: this is not a built CmdStan, as it lacks makefile or bin/stanc. Correct the config's "
            "cmdstan key or the CMDSTAN variable, or remove both and CmdStan will be fetched."
        )
    return home


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = acquire_lock(folder.parent / f"{folder.name}.lock", wait=True)
    except OSError as error:
        raise UserError(
            f"{cache_folder()}: cannot write to the cache ({error.strerror}). Set CYTOSHIFT_CACHE to a "
            "folder of your own, or have its owner run 'cytoshift setup'."
        ) from error
    try:
        yield
    finally:
        lock.release()


def _announce(wait: str) -> None:
    """Python shows only warnings by default. A step logs everything, and its warnings are kept for faults."""
    log.log(logging.INFO if log.isEnabledFor(logging.INFO) else logging.WARNING, wait)


def _cached_prefix() -> Path:
    return cache_folder() / f"cmdstan-{CMDSTAN_VERSION}-{sys.platform}-{platform.machine()}"


def _fetch_cmdstan() -> Path:
    prefix = _cached_prefix()
    finished = prefix / "installed"
    if not finished.exists():
        if " " in str(prefix):
            raise UserError(
                f"{cache_folder()}: CmdStan cannot compile from a path that holds a space. "
                "Set CYTOSHIFT_CACHE to a folder without one."
            )
        with _locked(prefix):
            if not finished.exists():
                _announce(f"Fetching CmdStan {CMDSTAN_VERSION} and its compiler into {prefix}")
                shutil.rmtree(prefix, ignore_errors=True)
                try:
                    conda_forge.install(f"cmdstan=={CMDSTAN_VERSION}", prefix)
                except Exception as error:  # rattler's errors share no base class
                    raise UserError(
                        f"Could not fetch CmdStan from {conda_forge.channel()}: {error}. Run 'cytoshift setup' on a "
                        "machine with a network and the same cache, or name an installed CmdStan in the config's "
                        "cmdstan key."
                    ) from error
                finished.touch()
    return prefix / _WITHIN_PREFIX


def _compiler_environment(home: Path) -> dict[str, str]:
    """A conda build of CmdStan links only with the compiler of its own prefix."""
    environment = dict(os.environ)
    prefix = home.parents[1]
    compilers = sorted([*prefix.glob("bin/*-conda-*-c++"), *prefix.glob("bin/*-apple-*-clang++")])
    if (prefix / "conda-meta").is_dir() and compilers:
        for inherited in ("CXXFLAGS", "CPPFLAGS", "LDFLAGS"):
            environment.pop(inherited, None)
        environment["CXX"] = str(compilers[0])
        environment["CONDA_PREFIX"] = str(prefix)
        environment["PATH"] = f"{prefix / 'bin'}{os.pathsep}{environment.get('PATH', '')}"
    return environment


def _compile(home: Path, executable: Path) -> None:
    _announce("Compiling the Stan model, which takes a minute, once for this cache")
    executable.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="cytoshift-") as build:
        target = Path(shutil.copy(SOURCE, build)).with_suffix("")
        made = subprocess.run(
            ["make", *MAKE_FLAGS, str(target)],
            cwd=home,
            env=_compiler_environment(home),
            capture_output=True,
            text=True,
        )
        if made.returncode and _OUT_OF_MEMORY.search(made.stderr):
            raise UserError(
                "Compiling the Stan model ran out of memory; it needs about 3 GB, once. Run 'cytoshift setup' where "
                "there is that much, with the same cache, or run with a cluster profile, which compiles in a job."
            )
        if made.returncode:
            raise UserError(
                f"{home}: this CmdStan could not compile the model. It must be version 2.37 or later, with "
                f"a working C++ compiler. It said:\n{made.stderr[-2000:]}"
            )
        Path(shutil.copy(target, executable.with_suffix(".partial"))).replace(executable)
