"""Reads a tree of cell types: a table whose columns run from the coarsest grouping to the cell type."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from cytoshift.config.composition_inputs import TableOptions
from cytoshift.errors import UserError, examples, suggestion
from cytoshift.io.composition.join import SampleData
from cytoshift.io.tables.labels import is_missing, refuse_near_twins
from cytoshift.io.tables.read_table import read_table
from cytoshift.io.tables.table import ROW_NAMES, Table

Tree: TypeAlias = pd.DataFrame | str | Path | Sequence[str] | None  # such a table, its path, or columns of the cells


def lineage_columns(tree: Tree) -> list[str]:
    """The columns to read beside the cells, if the tree is given that way."""
    if tree is None or isinstance(tree, pd.DataFrame | str | Path):
        return []
    return list(tree)


def with_tree(data: SampleData, tree: Tree, options: TableOptions) -> SampleData:
    """A table takes the place of any hierarchy that the counts came with."""
    if isinstance(tree, pd.DataFrame):
        table = Table.from_frame(tree, "tree")
    elif isinstance(tree, str | Path):
        table = read_table(Path(tree), [options.cell_type_column])
    else:
        return data
    return replace(data, ancestors=_ancestors(table.keeping(options.real_labels), list(data.counts.columns)))


def _ancestors(table: Table, cell_types: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Each cell type's lineages, from the coarsest. A branch with fewer levels than the others leaves some blank."""
    frame = table.frame.drop(columns=ROW_NAMES, errors="ignore")
    if frame.shape[1] < 2:
        raise UserError(f"{table.source}: a tree needs a column for a lineage, and then one for the cell type.")
    for header in frame.columns[:-1]:
        refuse_near_twins(frame[header].unique(), table.source, "lineage", table.real_labels)

    analysed = set(cell_types)
    blank = frame.apply(lambda labels: is_missing(labels, [*table.real_labels, *analysed]))
    ancestors: dict[str, tuple[str, ...]] = {}
    for line, labels, unnamed in zip(frame.index, frame.to_numpy(), blank.to_numpy(bool), strict=True):
        if unnamed.all():
            continue
        *lineages, cell_type = labels[~unnamed]
        if ancestors.setdefault(cell_type, tuple(lineages)) != tuple(lineages) and cell_type in analysed:
            raise UserError(
                f"{table.source}, {table.unit} {line}: {cell_type!r} is under both "
                f"{' > '.join(ancestors[cell_type])!r} and {' > '.join(lineages)!r}. Keep one row for it."
            )
    if lacking := [name for name in cell_types if name not in ancestors]:
        raise UserError(
            f"{table.source}: it has no row for {examples(lacking)}.{suggestion(lacking[0], ancestors)} Give each "
            "cell type a row, with the columns in order from the coarsest lineage to the cell type."
        )
    return {name: ancestors[name] for name in cell_types}
