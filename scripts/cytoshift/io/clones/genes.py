"""Finds the matrix's row for each gene of a table, by ID or by symbol."""

import numpy as np
import pandas as pd

from cytoshift.errors import UserError, examples
from cytoshift.io.tables.table import Table

GENE_HEADERS = ("gene", "gene_id", "response_id", "gene_name", "gene_symbol", "symbol")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE = rf"(?i)\d{{1,2}}[-./ ]({_MONTHS}).*|({_MONTHS})[-./ ]\d+|\d{{1,4}}[-./]\d\d?[-./]\d{{1,4}}( 00:00:00)?"
_AMBIGUOUS = -2


def find_genes(names: pd.Series, genes: pd.DataFrame) -> np.ndarray:
    """Rows of `genes`; -1 for a name that none has, and less for one that several have."""
    codes, distinct = pd.factorize(names)
    rows = np.full(len(distinct), -1)

    def unversioned(own: pd.Series) -> pd.Series:
        return own.str.replace(r"^(ENS[A-Z]*G\d+)\.\d+$", r"\1", regex=True)

    for spelling in (lambda own: own, unversioned, lambda own: own.str.casefold()):
        for column in ("id", "symbol", "alias"):
            if (rows == -1).any():
                known = spelling(genes[column].astype(object))
                row = pd.Series(np.where(known.duplicated(keep=False), _AMBIGUOUS, np.arange(len(known))), known)
                found = row[~row.index.duplicated()].reindex(spelling(pd.Series(distinct, dtype=object)), fill_value=-1)
                rows = np.where(rows == -1, found, rows)
    return rows[codes]


def match_genes(table: Table, column: str, genes: pd.DataFrame, source: str) -> np.ndarray:
    """Each row's gene, or -1 where the matrix lacks it."""
    names = table.filled(column, "gene")
    rows = find_genes(names, genes)
    if (ambiguous := rows == _AMBIGUOUS).any():
        name = names[ambiguous].iloc[0].casefold()
        meant = genes[(genes["symbol"].str.casefold() == name) | (genes["id"].str.casefold() == name)]
        table.refuse(ambiguous, column, f"which names several genes, such as {examples(meant['id'])}. Give the ID.")
    dates = (rows < 0) & names.str.fullmatch(_DATE).to_numpy(bool)
    table.refuse(
        dates,
        column,
        "which look like symbols that a spreadsheet turned into dates. Restore them, or use IDs.",
    )
    if names[rows >= 0].nunique() < min(names.nunique(), len(genes)) / 2:
        raise UserError(
            f"{table.source}, column {column!r}: most genes are not in {source}. The table has "
            f"{examples(names[rows < 0].unique(), 3)}; the matrix has {examples(genes['id'], 3)} "
            f"({examples(genes['symbol'], 3)}). They may use other kinds of ID, or be of another species. "
            "Use the matrix's names."
        )
    return rows
