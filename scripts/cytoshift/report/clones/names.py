"""How the tables of a clone analysis name their rows and columns."""

import pandas as pd

from cytoshift.results.clones import PAIRS, CloneResult, worded
from cytoshift.results.tables import Column, ResultTable

FOLDS = ("lfc", "lfc_lower", "lfc_upper")


def pair_names(result: CloneResult) -> list[str]:
    """The columns by which a reader knows a clone and a gene, and then the gene's ID, if that is another."""
    headers = result.facts["headers"]
    return [headers["clone"], *gene_names(result.top.columns, headers["gene"])]


def gene_names(columns: pd.Index, header: str = "gene") -> list[str]:
    return ["symbol", header] if header != "symbol" and "symbol" in columns else [header]


def worded_columns(table: ResultTable, result: CloneResult) -> dict[str, Column]:
    """In a screen's words where it is one, and also under the headers that the user gave the pairs."""
    kind = result.facts["kind"]
    columns = {name: Column(worded(own.heading, kind), worded(own.help, kind)) for name, own in table.columns.items()}
    if table is PAIRS:
        columns |= {header: columns[role] for role, header in result.facts["headers"].items()}
    return columns
