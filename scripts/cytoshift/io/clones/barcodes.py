"""Finds the matrix's cell for each barcode of a table, without ever crossing libraries."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cytoshift.errors import UserError, examples
from cytoshift.io.clones.libraries import LIBRARY, Cells
from cytoshift.io.tables.table import TEXT, Table

_SUFFIX = r"[-_.]\d+$"
_BASES = "[ACGT]{12,}"
_AMBIGUOUS = -2


def match_cells(table: Table, column: str, matrix: Cells) -> tuple[np.ndarray, list[str]]:
    """Each row's cell, or -1 where the matrix lacks it; and notes on how they were matched."""
    wanted = table.frame[column].reset_index(drop=True)
    own = pd.Series(matrix.barcodes, dtype=TEXT)
    library = pd.Series(np.array(matrix.names, object)[matrix.library], dtype=TEXT)
    several = len(matrix.names) > 1
    scope, own_scope = "", ""
    if several and (header := table.find(LIBRARY)):
        named = table.frame[header]
        table.refuse(
            ~named.isin(matrix.names).to_numpy(bool),
            header,
            f"but the libraries are {examples(matrix.names, 20)}.",
        )
        scope, own_scope = named.reset_index(drop=True) + "\t", library + "\t"

    cells = _lookup(scope + wanted, own_scope + own)
    notes = []
    if several and isinstance(scope, str):
        for joined in (library + "_" + own, library + "-" + own, own + "_" + library, own + "-" + library):
            if (cells == -1).any():
                cells = np.where(cells == -1, _lookup(wanted, joined), cells)
        if (cells == -1).all():
            cells = _match_numbered(table, wanted, own, matrix)
        _refuse_renumbered(table, wanted[cells == -1], own)
    if (cells == -1).any():
        respelt = _match_stems(wanted, own, scope, own_scope)
        if (respelt == -1).any() and (not several or not isinstance(scope, str)):
            respelt = np.where(respelt == -1, _match_within_libraries(wanted, own, scope, own_scope), respelt)
        respelt[cells != -1] = -1
        if (respelt >= 0).any():
            at = int((respelt >= 0).argmax())
            notes.append(
                f"{table.source}: {(respelt >= 0).sum():,} barcodes differ from those of {matrix.source} only by a "
                f"suffix or prefix and were matched, such as {wanted[at]!r} with {own[respelt[at]]!r}."
            )
        cells = np.where(cells == -1, respelt, cells)
    table.refuse(
        cells == _AMBIGUOUS,
        column,
        "which fits cells of several libraries. Keep the matrix's suffixes or, for several matrices, add a "
        f"column {LIBRARY!r} with their names ({examples(matrix.names)}).",
    )
    if wanted[cells >= 0].nunique() < min(wanted.nunique(), len(own)) / 2:
        raise UserError(
            f"{table.source}, column {column!r}: most barcodes are not in {matrix.source}. The table has "
            f"{examples(wanted[cells < 0].unique(), 3)}; the other has {examples(own, 3)}. They may be from "
            "different runs, or one side carries a sample's prefix or suffix. Spell them alike, or give each "
            "library's file under its name."
        )
    return cells, notes


def _lookup(wanted: pd.Series, own: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(wanted)
    found = pc.index_in(pa.array(own, pa.large_string()), pa.array(distinct, pa.large_string()))
    own_codes = np.asarray(found.fill_null(len(distinct)))
    cell = np.full(len(distinct) + 1, -1)
    cell[own_codes] = np.arange(len(own))
    cell[np.bincount(own_codes, minlength=len(cell)) > 1] = _AMBIGUOUS
    return cell[codes]


def _match_numbered(table: Table, wanted: pd.Series, own: pd.Series, matrix: Cells) -> np.ndarray:
    """Seurat's merge adds _1 and _2 to the barcodes of the first and second library; anndata's concat, -0 and -1."""
    mark = r"^.*[-_.]\d+[-_](\d+)$" if _suffixes(own) else r"^.*_(\d+)$"
    if not wanted.str.fullmatch(mark.strip("^$")).all():
        return np.full(len(wanted), -1)
    number = wanted.str.replace(mark, r"\1", regex=True)
    first = 0 if (number == "0").any() or wanted.str.contains(r"-\d+$").all() else 1
    own_number = pd.Series(matrix.library + first).astype(str).astype(TEXT)
    cells = _lookup(number + "\t" + wanted.str.replace(_SUFFIX, "", regex=True), own_number + "\t" + own)
    found = pd.Series(cells >= 0).groupby(number.to_numpy()).mean()
    if (found < 0.5).any():
        raise UserError(
            f"{table.source}: most barcodes that end in the number {found.idxmin()} are not in the library at that "
            f"place among {examples(matrix.names, 20)}. List the matrices in the order in which they were merged."
        )
    return cells


def _suffixes(barcodes: pd.Series) -> set[str]:
    suffixed = barcodes[barcodes.str.contains(_SUFFIX)]
    return set(suffixed.str.replace(r"^.*[-_.]", "", regex=True).unique())


def _match_stems(wanted: pd.Series, own: pd.Series, scope: pd.Series | str, own_scope: pd.Series | str) -> np.ndarray:
    """A suffix names a library, so one may be added or dropped, but never changed into another."""
    stems, own_stems = (side.str.replace(_SUFFIX, "", regex=True) for side in (wanted, own))
    cells = _lookup(scope + wanted, own_scope + own_stems)
    # R turns the dash into a dot.
    cells = np.where(
        cells == -1,
        _lookup(scope + wanted.str.replace(r"[_.](\d+)$", r"-\1", regex=True), own_scope + own),
        cells,
    )
    dropped = _lookup(scope + stems, own_scope + own)
    if len(_suffixes(wanted)) > 1 and isinstance(scope, str):
        dropped[dropped >= 0] = _AMBIGUOUS
    return np.where(cells == -1, dropped, cells)


def _match_within_libraries(
    wanted: pd.Series, own: pd.Series, scope: pd.Series | str, own_scope: pd.Series | str
) -> np.ndarray:
    """A library's own files say AAAC-1, where a merged table says AAAC-6 or day15_AAAC-1.

    The bases alone are matched if each side marks all that library's cells alike, and most of them then agree. Two
    different libraries share only a few percent of their barcodes.
    """
    if not wanted.head(1).str.contains(_BASES).all() or not own.head(1).str.contains(_BASES).all():
        return np.full(len(wanted), -1)
    table, matrix = (
        pd.DataFrame(
            {
                "library": library,
                "mark": names.str.replace(_BASES, "", regex=True),
                "bases": library + names.str.replace(f"^.*?({_BASES}).*$", r"\1", regex=True),
            }
        )
        for names, library in ((wanted, scope), (own, own_scope))
    )
    cells = _lookup(table["bases"], matrix["bases"])
    table["found"] = table["bases"].where(cells >= 0)
    ours, theirs = (side.groupby("library").nunique() for side in (table, matrix))
    theirs = theirs.reindex(ours.index)
    same = (
        (ours["mark"] == 1) & (theirs["mark"] == 1) & (2 * ours["found"] > np.minimum(ours["bases"], theirs["bases"]))
    )
    return np.where(table["library"].isin(ours.index[same]), cells, -1)


def _refuse_renumbered(table: Table, unmatched: pd.Series, own: pd.Series) -> None:
    """cellranger aggr renumbers suffixes by library. Then a barcode ending in -1 is not any library's -1."""
    own_suffixes = _suffixes(own)
    if own_suffixes and (foreign := _suffixes(unmatched) - own_suffixes):
        raise UserError(
            f"{table.source}: some barcodes end in {examples(sorted(foreign))}, as after cellranger aggr, but the "
            f"matrices' do not. Give the aggregated matrix, or the original barcodes and a column {LIBRARY!r}."
        )
