"""The stages of a clone analysis, which the workflow, the Python API and the power analysis all call.

make_plan             who is compared with whom, and which pairs are tested (or `build_comparison`, without names)
estimate_dispersions
run_shard             the tests; `run_tests` is all shards at once, adjusted
gather_results        the tables and the summary
null_checks
compare_within_types
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytoshift.clones.design.comparison import build_comparison, layout_of_all_cells
from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.design.plan import Labels, make_plan
from cytoshift.clones.results.cell_types import compare_within_types
from cytoshift.clones.results.checks import null_checks
from cytoshift.clones.results.digest import Digest
from cytoshift.clones.results.gather import RawResults, adjusted_pvalues, family_of, finish_alterations, finished_chunks
from cytoshift.clones.results.positives import positive_controls
from cytoshift.clones.test.dispersion import dispersion_table
from cytoshift.clones.test.engine import joined
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.shards import Tested, run_shard
from cytoshift.clones.test.statistics import Columns
from cytoshift.config.clones import Reporting, Testing
from cytoshift.io.clones.cell_covariates import CellCovariates
from cytoshift.io.matrices.store import CountStore
from cytoshift.results.clones import CloneResult

__all__ = [
    "build_comparison",
    "compare_within_types",
    "estimate_dispersions",
    "gather_results",
    "make_plan",
    "null_checks",
    "run_shard",
    "run_tests",
]


class Gathered(NamedTuple):
    alterations: pd.DataFrame
    summary: CloneResult


def estimate_dispersions(
    store: CountStore, covariates: CellCovariates, given: float | np.ndarray | None = None
) -> pd.DataFrame:
    return dispersion_table(store, layout_of_all_cells(store, covariates), given)


def run_tests(experiment: Experiment, listed: Pairs | None, options: Testing) -> Tested:
    """The pairs' and the alterations' results, in memory and with their adjusted p-values."""
    families = [joined(list(parts)) for parts in zip(*run_shard(experiment, listed, options), strict=True)]
    return Tested(*(_with_adjusted(family, options) for family in families))


def gather_results(
    experiment: Experiment,
    labels: Labels,
    dispersion: pd.DataFrame,
    pairs: RawResults,
    alterations: Columns,
    options: Reporting,
    write: Callable[[pd.DataFrame], None],
    chunk_rows: float = np.inf,
) -> Gathered:
    """From the shards' unadjusted results. The table of pairs may not fit in memory, so it goes to `write` in chunks."""
    family, alterations = family_of(pairs), _with_adjusted(alterations, options)
    adjusted = adjusted_pvalues(family, options)
    positives = positive_controls(experiment, labels, family | adjusted, alterations, options, options.fdr)
    del family

    digest = Digest(experiment, labels, options, options.fdr, options.seed)
    for chunk, indices in finished_chunks(pairs, adjusted, labels, options.fdr, chunk_rows):
        write(chunk)
        digest.add(chunk, indices)
    table = finish_alterations(alterations, labels, options.fdr)
    indices = Pairs(*(alterations.get(name, np.empty(0, int)) for name in ("alteration", "gene")))
    return Gathered(table, digest.result(dispersion, table, indices, positives))


def _with_adjusted(family: Columns, options: Testing) -> Columns:
    return family | adjusted_pvalues(family, options) if family else family
