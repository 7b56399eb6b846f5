"""Provides CmdStan and the compiled model, through a cache that many runs can share."""

import asyncio
import hashlib
import logging
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from cytoshift.errors import UserError
from cytoshift.locations import SHIPPED, cache_folder

CMDSTAN_VERSION = "2.39.0"
SOURCE = SHIPPED / "stan" / "composition.stan"
# No -march flag: the binary must run on nodes whose processors differ from the one that compiled it.
# Make's own STAN_NO_RANGE_CHECKS, like precompiled headers, would write into the installation, which may be read-only.
MAKE_FLAGS = ("STANCFLAGS=--O1", "CXXFLAGS_PROGRAM=-DSTAN_NO_RANGE_CHECKS -fno-math-errno", "PRECOMPILED_HEADERS=false")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CompiledModel:
    cmdstan: Path
    executable: Path


def provide_model(cmdstan: Path | None = None) -> CompiledModel:
    """Compile the model unless the cache holds it. `cmdstan`, or else $CMDSTAN, names an installation."""
    named = named_cmdstan(cmdstan)
    home = named or _fetch_cmdstan()
    recipe = [SOURCE.read_text(), *MAKE_FLAGS, str(home), (home / "makefile").read_text()]
    if (home / "make" / "local").exists():
        recipe.append((home / "make" / "local").read_text())
    digest = hashlib.sha256("\n".join(recipe).encode()).hexdigest()[:16]
    executable = cache_folder() / "models" / digest / SOURCE.stem
    if not executable.exists():
        with _lock(executable.parent):
            if not executable.exists():
                _compile(home, executable)
    return CompiledModel(home, executable)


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


def _lock(folder: Path) -> FileLock:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock_file = folder.parent / f"{folder.name}.lock"
        lock_file.touch()
    except OSError as error:
        raise UserError(
            f"{cache_folder()}: cannot write to the cache ({error.strerror}). Set CYTOSHIFT_CACHE to a "
            "folder of your own, or have its owner run 'cytoshift setup'."
        ) from error
    return FileLock(lock_file)


def _fetch_cmdstan() -> Path:
    prefix = cache_folder() / f"cmdstan-{CMDSTAN_VERSION}-{sys.platform}-{platform.machine()}"
    finished = prefix / "installed"
    if not finished.exists():
        if " " in str(prefix):
            raise UserError(
                f"{cache_folder()}: CmdStan cannot compile from a path that holds a space. "
                "Set CYTOSHIFT_CACHE to a folder without one."
            )
        with _lock(prefix):
            if not finished.exists():
                log.warning("Fetching CmdStan %s and its compiler into %s", CMDSTAN_VERSION, prefix)
                shutil.rmtree(prefix, ignore_errors=True)
                _install_from_conda_forge(prefix)
                finished.touch()
    return prefix / "bin" / "cmdstan"


def _install_from_conda_forge(prefix: Path) -> None:
    import rattler

    async def solve_and_install(downloads: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"cmdstan=={CMDSTAN_VERSION}"],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)

    downloads = cache_folder() / f"{prefix.name}-downloads"
    try:
        with ThreadPoolExecutor(1) as own_thread:  # a notebook's thread already runs an event loop
            own_thread.submit(asyncio.run, solve_and_install(downloads)).result()
    except Exception as error:  # rattler's errors share no base class
        raise UserError(
            f"Could not fetch CmdStan from conda-forge: {error}. Run 'cytoshift setup' on a machine with a "
            "network and the same cache, or name an installed CmdStan in the config's cmdstan key."
        ) from error
    finally:
        shutil.rmtree(downloads, ignore_errors=True)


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
    log.warning("Compiling the Stan model, which takes a minute, once for this cache")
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
        if made.returncode:
            raise UserError(
                f"{home}: this CmdStan could not compile the model. It must be version 2.37 or later, with "
                f"a working C++ compiler. It said:\n{made.stderr[-2000:]}"
            )
        Path(shutil.copy(target, executable.with_suffix(".partial"))).replace(executable)
