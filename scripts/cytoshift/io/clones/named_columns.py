"""A column that the config names must exist.

Each such key is shared by several tables, of which some may be as a tool wrote them. So a table's reader falls back on
the usual headers, and only all of them together can tell that a name is mistyped.
"""

from pathlib import Path

from cytoshift.config.clones import Clones
from cytoshift.errors import Problems
from cytoshift.io.files import is_anndata, is_matrix
from cytoshift.io.tables.read_table import read_cell_table

_TABLES_OF = {
    "cell_column": ("cells", "assignments", "barcodes"),
    "gene_column": ("pairs", "positive_controls", "theta"),
    "clone_column": ("assignments", "pairs", "positive_controls", "alterations"),
}


def require_named_columns(section: Clones) -> None:
    problems = Problems()
    for key in section.changed(*_TABLES_OF):
        if key == "clone_column" and section.assignments is None:
            continue  # it then names a column of the matrix's obs, or that of the calls
        paths = [path for table in _TABLES_OF[key] for path in _tables(getattr(section, table))]
        with problems.collect():
            _require_in_any(paths, key, getattr(section, key))
    problems.raise_any()


def _tables(given: object) -> list[Path]:
    listed = given.values() if isinstance(given, dict) else given if isinstance(given, list) else [given]
    return [path for path in listed if isinstance(path, Path) and (is_anndata(path) or not is_matrix(path))]


def _require_in_any(paths: list[Path], key: str, name: str) -> None:
    errors = []
    for path in paths:
        table = read_cell_table(path, [name], only=[name])
        if table.find(name) is not None:
            return
        errors.append(table.lacks(key, name))
    if errors:
        raise errors[0]
