"""Names samples after one column, or after several together."""

from collections.abc import Sequence

import pandas as pd

from cytoshift.config.composition_inputs import TableOptions
from cytoshift.errors import UserError
from cytoshift.io.tables.table import Table


def name_samples(table: Table, headers: Sequence[str]) -> pd.Series:
    """Each row's sample, with its parts joined by underscores. It is empty where any part is missing."""
    parts = [table.labels(header, "sample") for header in headers]
    if len(parts) == 1:
        return parts[0]
    names, named = parts[0], parts[0] != ""
    for part in parts[1:]:
        names, named = names + "_" + part, named & (part != "")
    distinct = names[(named & ~table.frame.duplicated(list(headers))).to_numpy(bool)]
    if (shared := distinct[distinct.duplicated()]).size:
        raise UserError(
            f"{table.source}: two samples would both be called {shared.iloc[0]!r} once their columns are joined. "
            "Rename one of them."
        )
    return names.where(named, "")


def may_go_unheaded(options: TableOptions, sheet: Table | None) -> bool:
    """Whether files' names or row names may stand for the sample column. One that the user named must be somewhere."""
    name, *others = options.sample_columns
    return name == "sample" or bool(others) or (sheet is not None and sheet.find(name) is not None)
