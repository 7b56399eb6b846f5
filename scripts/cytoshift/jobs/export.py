"""The job that writes the clone results as text, where they are few enough."""

from typing import Any

import pandas as pd

from cytoshift.io.tables.tsv import write_tsv
from cytoshift.layout import Layout


def clone_results(out: Layout, settings: dict[str, Any]) -> None:
    write_tsv(out.clones("results.tsv"), pd.read_parquet(out.clones("results.parquet")))
