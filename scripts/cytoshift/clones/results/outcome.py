"""The last stage: from the shards' unadjusted results to the tables, and to what a report shows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.design.plan import Labels
from cytoshift.clones.results.digest import Digest
from cytoshift.clones.results.gather import (
    RawResults,
    adjusted_pvalues,
    family_of,
    finish_alterations,
    finished_chunks,
    with_adjusted,
)
from cytoshift.clones.results.positives import positive_controls
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.statistics import Columns
from cytoshift.config.clones import Reporting
from cytoshift.results.clones import CloneResult


class Outcome(NamedTuple):
    alterations: pd.DataFrame
    summary: CloneResult


def gather_results(
    experiment: Experiment,
    labels: Labels,
    dispersion: pd.DataFrame,
    pairs: RawResults,
    alterations: Columns,
    options: Reporting,
    write: Callable[[pd.DataFrame], None],
    chunk_rows: float = np.inf,
) -> Outcome:
    """The table of pairs may not fit in memory, so it goes to `write` in chunks."""
    alterations, adjusted = with_adjusted(alterations, options), adjusted_pvalues(family_of(pairs), options)
    positives = None
    if labels.positives is not None:
        positives = positive_controls(experiment, labels, family_of(pairs) | adjusted, alterations, options)

    digest = Digest(experiment, labels, options)
    for chunk, indices in finished_chunks(pairs, adjusted, labels, options.fdr, chunk_rows):
        write(chunk)
        digest.add(chunk, indices)
    table = finish_alterations(alterations, labels, options.fdr)
    indices = Pairs(*(alterations.get(name, np.empty(0, int)) for name in ("alteration", "gene")))
    return Outcome(table, digest.result(dispersion, table, indices, positives))
