"""Brings every layout of a table of clones into one: a row for each cell and clone."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from cytoshift.config.clone_inputs import CloneLabelOptions
from cytoshift.errors import UserError, examples
from cytoshift.io.clones.clone_labels import CLONOTYPE_HEADERS, GUIDE_CALLS, RECEPTOR_HEADERS, explode
from cytoshift.io.clones.libraries import LIBRARY, Cells
from cytoshift.io.tables.table import ROW_NAMES, TEXT, Table

CELL_HEADERS = ("cell", "cell_barcode", "barcode", "cell_id", "bc_wells", ROW_NAMES)
JOINED_CELLS = ("cellBCs", "cells")
USUAL_CLONE_HEADERS = (GUIDE_CALLS, *CLONOTYPE_HEADERS)
CELL, CLONE = "cell", "clone"
_BETWEEN_CELLS = "[,;|]"
_YES, _YES_OR_NO = r"(?i)(1(\.0*)?(e\+?0+)?|true)", r"(?i)([01](\.0*)?(e\+?0+)?|true|false|)"


class LongForm(NamedTuple):
    table: Table  # with the columns `cell` and `header`, and any on the library or the receptor
    header: str  # of the clones


def long_form(table: Table, cells: Cells, cell_column: str, options: CloneLabelOptions) -> LongForm:
    # clone_column may be meant for the other tables, while this one is as a tool wrote it.
    usual = [GUIDE_CALLS] if options.changed("clone_column") else USUAL_CLONE_HEADERS
    clone = table.find(options.clone_column, *usual)
    if clone is None:
        found = _without_clone_column(table, cells, cell_column)
        if found is None:
            raise table.lacks("clone_column", options.clone_column)
        return LongForm(found, CLONE)

    others = replace(table, frame=table.frame.drop(columns=clone))
    if cell_column == CELL:
        cell = others.find(*CELL_HEADERS[:-1], *JOINED_CELLS, ROW_NAMES) or _column_of_barcodes(others, cells)
    else:
        cell = table.find(cell_column, *CELL_HEADERS[:-1], *JOINED_CELLS, ROW_NAMES)
    if cell is None:
        raise table.lacks("cell_column", cell_column)
    table.refuse_shared_columns(cell_column=cell, clone_column=clone)
    header = CLONE if clone == CELL else clone
    further = {name: own for name in (LIBRARY, "productive", *RECEPTOR_HEADERS) if (own := table.find(name))}
    columns = further | {CELL: cell, header: clone}
    return LongForm(
        _a_cell_a_row(replace(table, frame=table.frame[list(columns.values())].set_axis(list(columns), axis=1))), header
    )


def _a_cell_a_row(table: Table) -> Table:
    return explode(table, CELL, _BETWEEN_CELLS) if table.frame[CELL].str.contains(_BETWEEN_CELLS).any() else table


def _are_barcodes(labels: pd.Series | pd.Index, cells: Cells) -> bool:
    """Whether most of them start with a barcode, allowing for a suffix on either side."""

    def bare(names: pd.Series) -> pd.Series:
        return names.str.replace(r"^[\['\" ]+|['\"]?[,;|].*$", "", regex=True).str.replace(
            r"([-_.]\d+)+$", "", regex=True
        )

    sample = pd.Series(labels[:200], dtype=TEXT)
    own = pd.Series(cells.barcodes, dtype=TEXT)
    if sample.isin(own).mean() > 0.5:
        return True
    stems = bare(sample)
    return bool(((stems.str.len() >= 8) & stems.isin(bare(own))).mean() > 0.5)


def _column_of_barcodes(table: Table, cells: Cells) -> str | None:
    found = [header for header in table.frame.columns[:20] if _are_barcodes(table.frame[header].array, cells)]
    return found[0] if len(found) == 1 else None


def _without_clone_column(table: Table, cells: Cells, cell_column: str) -> Table | None:
    """A list of two columns without a header, or a matrix of ones and zeros either way round."""
    frame, headers = table.frame, table.frame.columns
    is_barcode = [_are_barcodes(pd.Index([header]), cells) for header in headers[:2]]
    if len(headers) == 2 and sum(is_barcode) == 1 and ROW_NAMES not in headers:
        first = pd.DataFrame([headers], [frame.index[0] - 1], headers, TEXT)
        whole = pd.concat([first, frame]).set_axis([CELL, CLONE] if is_barcode[0] else [CLONE, CELL], axis=1)
        return _a_cell_a_row(replace(table, frame=whole))
    if len(headers) > 2 and _are_barcodes(headers[1:], cells):
        return _from_indicators(table, headers[0], CLONE, CELL)
    cell = table.find(cell_column, *CELL_HEADERS) or _column_of_barcodes(table, cells)
    return None if cell is None else _from_indicators(table, cell, CELL, CLONE)


def _from_indicators(table: Table, names: str, of_rows: str, of_columns: str) -> Table | None:
    library = table.find(LIBRARY)
    headers = [header for header in table.frame if header not in (names, library, ROW_NAMES)]
    rows = []
    for header in headers:
        values = table.frame[header]
        if not (known := values.str.fullmatch(_YES_OR_NO)).all():
            if len(headers) > 2 and all(table.frame[own].str.fullmatch(r"[\d.]+").all() for own in headers[:20]):
                raise _not_indicators(table.source, values[~known].unique())
            return None
        rows.append(np.flatnonzero(values.str.fullmatch(_YES).to_numpy(bool)))
    if not rows:
        return None
    kept = table.frame[[names, library] if library else [names]].iloc[np.concatenate(rows)]
    kept = kept.set_axis([of_rows, LIBRARY][: kept.shape[1]], axis=1)
    column = pd.array(headers, TEXT).repeat([len(own) for own in rows])
    return replace(table, frame=kept.assign(**{of_columns: column}))


def indicator_entries(held: Any, source: str) -> tuple[np.ndarray, pd.Series]:
    """The cell and the clone of each one in a matrix of obsm. Columns without names are numbered from 0."""
    values = held.to_numpy(float) if isinstance(held, pd.DataFrame) else held
    ones = sparse.coo_array(values if sparse.issparse(values) else np.asarray(values, np.float32))
    if ones.ndim != 2 or not np.isin(ones.data, (0, 1)).all():
        raise _not_indicators(source, np.unique(ones.data[ones.data != 1]))
    names = held.columns if isinstance(held, pd.DataFrame) else pd.RangeIndex(ones.shape[1])
    return ones.row[ones.data == 1], pd.Series(names.astype(str), dtype=TEXT).iloc[ones.col[ones.data == 1]]


def _not_indicators(source: str, values: Any) -> UserError:
    return UserError(
        f"{source}: a matrix of cells and clones holds only 0 and 1, but this one has {examples(values, 3)}. If "
        "those are UMIs, give them as guide_counts or barcodes, to have the clones called."
    )
