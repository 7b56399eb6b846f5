"""UMI counts of guides or lineage barcodes, which are both called tags, from a matrix or from a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from cytoshift import limits
from cytoshift.config.calling import BarcodeOptions
from cytoshift.errors import UserError, examples
from cytoshift.io.clones.libraries import LIBRARY, ListedCells
from cytoshift.io.matrices.entries import Entries
from cytoshift.io.matrices.library import count_fault
from cytoshift.io.matrices.matrix import Matrix
from cytoshift.io.tables.labels import is_missing
from cytoshift.io.tables.read_table import read_table
from cytoshift.io.tables.table import ROW_NAMES, TEXT, Table

# As CellTagR, LARRY, TREX and decal's authors name them.
_CELL_HEADERS = ("cell", "cell_bc", "cell_barcode", "cell_id", "#cell_id", "cbc")
_BARCODE_HEADERS = ("barcode", "bc", "cell_tag", "lineage_barcode", "larry_bc", "clone_id", "tag")
_UMI_HEADERS = ("umis", "umi_count", "umi_counts", "n_umi", "n_umis", "num_umis", "count", "counts", "umi")
_LIBRARY_HEADERS = (LIBRARY, "sample")
_TENX_CELL = r"(?:^|[^ACGT])[ACGT]{16}(?:[^ACGT]|$)"


@dataclass(frozen=True)
class TagCounts:
    umis: sparse.csr_array  # cells x tags
    cells: ListedCells
    tags: pd.Index
    tag_ids: pd.Index  # the same, unless a list of features gives both names and IDs


def _summed(slabs: Iterable[Entries], shape: tuple[int, int]) -> sparse.csr_array:
    cell, tag, umis = (np.concatenate(own, dtype=np.int32, casting="unsafe") for own in zip(*slabs, strict=True))
    counts = sparse.csr_array((umis, (cell, tag)), shape=shape)
    counts.eliminate_zeros()
    return counts


def tag_names(matrix: Matrix, by_id: bool = False) -> pd.Index:
    """An AnnData's own names; for other matrices the features' names, unless those repeat."""
    ids, names = pd.Index(matrix.genes["id"]), pd.Index(matrix.genes["symbol"])
    chosen = ids if by_id or matrix.libraries[0].obs or names.has_duplicates else names
    if chosen.has_duplicates:
        repeated = examples(chosen[chosen.duplicated()].unique())
        raise UserError(f"{matrix.source}: several rows are called {repeated}. Give each its own name.")
    return chosen


def counts_of_matrix(matrix: Matrix, by_id: bool = False) -> TagCounts:
    umis = _summed(matrix.slabs(), matrix.shape)
    cells = ListedCells(matrix.barcodes, matrix.library, matrix.names, matrix.source)
    return TagCounts(umis, cells, tag_names(matrix, by_id), pd.Index(matrix.genes["id"]))


def on_cells(parts: Sequence[tuple[TagCounts, np.ndarray]], cells: ListedCells) -> TagCounts:
    """Joins counts, each with the place of its cells among `cells`. Those of place -1 are dropped."""
    features = pd.concat([pd.Series(counts.tag_ids, counts.tags) for counts, _ in parts])
    features = features[~features.index.duplicated()]
    slabs = []
    for counts, place in parts:
        own = counts.umis[np.flatnonzero(place >= 0)].tocoo()
        slabs.append(Entries(place[place >= 0][own.row], features.index.get_indexer(counts.tags)[own.col], own.data))
    umis = _summed(slabs, (len(cells.barcodes), len(features)))
    return TagCounts(umis, cells, features.index, pd.Index(features))


def barcode_headers(cell_column: str, options: BarcodeOptions) -> list[str]:
    named = [cell_column, options.barcode_column, options.umi_column]
    return [*named, *_CELL_HEADERS, *_BARCODE_HEADERS, *_UMI_HEADERS, *_LIBRARY_HEADERS]


def counts_of_table(
    table: Table,
    cell_column: str,
    options: BarcodeOptions,
    library_column: str | None = None,
    known_cells: pd.Index | None = None,
) -> TagCounts:
    """A table is a matrix if only its first column holds names, and no header says otherwise."""
    others = replace(table, frame=table.frame.iloc[:100, 1:])
    named = others.find(options.barcode_column, options.umi_column, *_BARCODE_HEADERS, *_UMI_HEADERS)
    has_labels = any(others.frame[header].str.contains("[A-Za-z]{3}").all() for header in others.frame.columns[:10])
    if named or options.changed("barcode_column", "umi_column") or has_labels or others.frame.columns.empty:
        return _counts_of_long_table(table, cell_column, options, library_column)
    return _counts_of_wide_table(table, cell_column, known_cells)


def _counts_of_long_table(
    table: Table, cell_column: str, options: BarcodeOptions, library_column: str | None
) -> TagCounts:
    """A row for each cell and barcode with its number of UMIs, or a row for each read or UMI with its sequence."""
    cell = table.require("cell_column", cell_column, *_CELL_HEADERS)
    barcode = table.require(
        "barcode_column", options.barcode_column, *options.usual("barcode_column", _BARCODE_HEADERS)
    )
    umi = table.require("umi_column", options.umi_column, *options.usual("umi_column", _UMI_HEADERS))
    table.refuse_shared_columns(cell_column=cell, barcode_column=barcode, umi_column=umi)
    table = table.where(~is_missing(table.frame[barcode]))
    if table.frame.empty:
        raise UserError(f"{table.source}: no row has a barcode. Check barcode_column.")

    cell_code, names = pd.factorize(table.filled(cell, "cell"))
    library, libraries = np.zeros(len(names), int), ["1"]
    if header := table.require("library_column", library_column) if library_column else table.find(*_LIBRARY_HEADERS):
        library_code, distinct = pd.factorize(table.filled(header, "library"))
        cell_code, pairs = pd.factorize(library_code * len(names) + cell_code)
        library, libraries, names = pairs // len(names), list(distinct), names[pairs % len(names)]
    limits.enforce("cells", len(names), table.source, "Keep the rows of real cells.")
    spelling, spellings = pd.factorize(table.frame[barcode])
    tag, tags = pd.factorize(_in_capitals(pd.Index(spellings)))
    tag = tag[spelling]

    if table.frame[umi][:1000].str.fullmatch("[ACGTN]{4,}").all():
        molecules = pd.DataFrame({"cell": cell_code, "tag": tag, "umi": pd.factorize(table.frame[umi])[0]})
        umis = ~molecules.duplicated().to_numpy()
    else:
        umis = _whole_numbers(table, [umi])[:, 0]
    cells = ListedCells(pd.Index(names), library, libraries, table.source)
    return TagCounts(
        _summed([Entries(cell_code, tag, umis)], (len(names), len(tags))), cells, pd.Index(tags), pd.Index(tags)
    )


def _counts_of_wide_table(table: Table, cell_column: str, known_cells: pd.Index | None) -> TagCounts:
    """Names in the first column and in the header, with the cells on either side."""
    first, *headers = table.frame.columns
    rows, columns = pd.Index(table.unique(first, "name")), pd.Index(headers, dtype=TEXT)
    blank_is_zero = replace(table, frame=table.frame.replace("", "0"))
    umis = sparse.csr_array(_whole_numbers(blank_is_zero, headers).astype(np.int32))
    named_cells = table.find(cell_column, *_CELL_HEADERS) == first
    if not named_cells and _cell_likeness(columns, known_cells) > _cell_likeness(rows, known_cells):
        rows, columns, umis = columns, rows, sparse.csr_array(umis.T)
    columns = _in_capitals(columns)
    return TagCounts(umis, ListedCells(rows, np.zeros(len(rows), int), ["1"], table.source), columns, columns)


def _in_capitals(barcodes: pd.Index) -> pd.Index:
    """A sequence is the same in small letters. Other names stay as they are."""
    return barcodes.where(~np.asarray(barcodes.str.fullmatch("(?i)[ACGTN]{4,}"), bool), barcodes.str.upper())


def _cell_likeness(names: pd.Index, known_cells: pd.Index | None) -> tuple[float, float, float]:
    """The shares that are known cells, that look like 10x barcodes, and that are not bare sequences."""
    known = 0.0 if known_cells is None else names.isin(known_cells).mean()
    return known, np.mean(names.str.contains(_TENX_CELL)), 1 - np.mean(names.str.fullmatch("[ACGTN]+"))


def _whole_numbers(table: Table, headers: Sequence[str]) -> np.ndarray:
    values = table.numbers(*headers, whole=True)
    if fault := count_fault(values.ravel()):
        row, column = divmod(fault[0], len(headers))
        found = table.frame[headers[column]].iloc[row]
        raise UserError(
            f"{table.place([table.frame.index[row]], headers[column])}: found {found!r}, which is no number of UMIs. "
            "Give raw counts."
        )
    return values


def read_whitelist(path: Path) -> pd.Index:
    """A list of barcodes with or without a header, or a table that has them in its first column of sequences."""
    table = read_table(path, _BARCODE_HEADERS)
    sequences = [header for header in table.frame if table.frame[header].str.contains("[ACGT]{6}").mean() > 0.5]
    named = [header for header in table.frame if header != ROW_NAMES]
    column = table.find(*_BARCODE_HEADERS) or next(iter(sequences + named))
    return whitelist_of([column, *table.frame[column]])


def whitelist_of(barcodes: Iterable[object]) -> pd.Index:
    return _in_capitals(pd.Index(pd.Series(list(barcodes), dtype=object).astype(str).astype(TEXT).str.strip()))
