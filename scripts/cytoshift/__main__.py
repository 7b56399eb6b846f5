"""`python -m cytoshift`. Rules run this file by its path, where the package itself need not be installed."""

import importlib.util
import sys
from pathlib import Path

if not __package__:
    spec = importlib.util.spec_from_file_location("cytoshift", Path(__file__).with_name("__init__.py"))
    assert spec and spec.loader
    sys.modules["cytoshift"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["cytoshift"])

from cytoshift.cli import main

main(prog_name="cytoshift")
