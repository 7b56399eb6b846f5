"""Calling guides and lineage clones from Python."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from cytoshift.clones.calling.calls import Calls, clone_calls, guide_calls
from cytoshift.clones.calling.sources import libraries_of_matrix
from cytoshift.config.calling import BarcodesCall, GuidesCall
from cytoshift.errors import UserError, examples
from cytoshift.io.clones.libraries import find_libraries
from cytoshift.io.clones.tag_counts import (
    barcode_headers,
    counts_of_matrix,
    counts_of_table,
    read_whitelist,
    whitelist_of,
)
from cytoshift.io.matrices.features import GUIDE_CAPTURE
from cytoshift.io.matrices.h5ad import from_anndata
from cytoshift.io.matrices.matrix import guide_matrix
from cytoshift.io.tables.read_table import read_table
from cytoshift.io.tables.table import Table

log = logging.getLogger(__name__)


def call_guides(adata: Any, **keys: Any) -> pd.DataFrame:
    """Which guides does each cell carry?

    `adata` is an AnnData of cells x guides with raw UMI counts, or one that has `CRISPR Guide Capture` among its
    `feature_types`. The keywords are `min_umis`, `library_column` and `layer`, as in the config. The result has a
    row for each cell and guide: `cell`, `clone` (the guide), `umis` and `probability`.
    """
    options = GuidesCall.parse(keys, "call_guides")
    matrix = guide_matrix([from_anndata(adata, options.layer, GUIDE_CAPTURE)])
    return _assignments(
        guide_calls(counts_of_matrix(matrix), libraries_of_matrix(matrix, None, options), options.min_umis)
    )


def call_clones(umis: Any, whitelist: Iterable[str] | str | Path | None = None, **keys: Any) -> pd.DataFrame:
    """Which cells are of one clone?

    `umis` is a DataFrame of `cell`, `barcode` and `umis`, and of `library` or `sample` if cells' names repeat. It
    may also be a DataFrame or AnnData of cells x barcodes, or a table's path. `whitelist` holds the barcodes of the
    library, or is its path. The keywords are `min_umis` and the names of columns, as in the config. The result has a
    row for each cell in a clone: `cell`, `clone`, `umis` and `probability`.
    """
    options = BarcodesCall.parse(keys, "call_clones")
    headers = [*barcode_headers(options.cell_column, options), options.library_column or ""]
    if isinstance(umis, pd.DataFrame | str | Path):
        table = Table.from_frame(umis, "umis") if isinstance(umis, pd.DataFrame) else read_table(Path(umis), headers)
        if table.frame.empty:
            raise UserError("umis: it has no rows. Give a row for each cell and barcode.")
        if options.changed("cell_column"):
            table.require("cell_column", options.cell_column)
        counts = counts_of_table(table, options.cell_column, options, options.library_column)
        libraries = find_libraries(counts.cells)
    else:
        matrix = guide_matrix([from_anndata(umis, options.layer)])
        counts, libraries = counts_of_matrix(matrix), libraries_of_matrix(matrix, None, options)
    listed = None
    if whitelist is not None:
        listed = read_whitelist(Path(whitelist)) if isinstance(whitelist, str | Path) else whitelist_of(whitelist)
    return _assignments(clone_calls(counts, libraries, options.min_umis, listed))


def _assignments(calls: Calls) -> pd.DataFrame:
    if calls.unusable_libraries:
        log.warning(f"The libraries {examples(calls.unusable_libraries)} hold no usable signal, and have no rows.")
    return calls.assignments
