"""From a checkout and nothing but Python 3.11 or later: installs cytoshift into .venv, and runs it.

python3 scripts/bootstrap.py example      the simulated example, to a report
python3 scripts/bootstrap.py test [...]   the tests; further arguments go to pytest
python3 scripts/bootstrap.py install      only the installation
"""

import hashlib
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PINS = ROOT / "envs" / "constraints.txt"


def run(*arguments: object) -> None:
    if status := subprocess.call([ENVIRONMENT / "bin" / "python", "-m", *map(str, arguments)], cwd=ROOT):
        sys.exit(status)


def install(requirement: str) -> None:
    wanted = hashlib.sha256(PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    stamp = ENVIRONMENT / f"installed-{wanted[:12]}-{requirement}"
    if not stamp.exists():
        print("Installing cytoshift into .venv", flush=True)
        venv.create(ENVIRONMENT, with_pip=True, symlinks=True)
        run("pip", "install", "--quiet", "--constraint", PINS, "--editable", requirement)
        stamp.touch()


def main(command: str = "", *arguments: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("cytoshift needs Python 3.11 or later.")
    if command not in ("example", "test", "install"):
        sys.exit(__doc__)
    install(".[dev]" if command == "test" else ".")
    if command == "example":
        run("cytoshift", "example", "example")
        run("cytoshift", "run", "example/config.yaml", *arguments)
    elif command == "test":
        run("cytoshift", "setup")
        run("pytest", "--numprocesses", "auto", "--maxprocesses", 4, *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
