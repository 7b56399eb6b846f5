"""The last stage: from the shards' unadjusted results to the tables, and to what a report shows."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.design.plan import Labels
from cytoshift.clones.results.beyond_controls import ControlGuides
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

log = logging.getLogger(__name__)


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
    family = family_of(pairs)
    alterations, adjusted = with_adjusted(alterations, options), adjusted_pvalues(family, options)
    controls = ControlGuides(experiment, options, family["pvalue"] if labels.listed is None else None)
    controls_differ = False
    if alterations and controls.can_judge_targets:
        alterations, controls_differ = _judged_by_controls(controls, alterations, options)
    if controls_differ:
        log.warning("The control guides differ from each other, so judge the targets' hits by p_adjusted_between.")
    positives = None
    if labels.positives is not None:
        positives = positive_controls(experiment, labels, family | adjusted, alterations, controls, options)
    del family, controls  # a value for each pair, which the chunks below should not have to sit beside

    digest = Digest(experiment, labels, options)
    for chunk, indices in finished_chunks(pairs, adjusted, labels, options.fdr, chunk_rows):
        write(chunk)
        digest.add(chunk, indices)
    table = finish_alterations(alterations, labels, options.fdr)
    indices = Pairs(*(alterations.get(name, np.empty(0, int)) for name in ("alteration", "gene")))
    return Outcome(table, digest.result(dispersion, table, indices, positives, controls_differ))


def _judged_by_controls(controls: ControlGuides, targets: Columns, options: Reporting) -> tuple[Columns, bool]:
    """With the stricter p-values; and whether the controls differ beyond chance in the genes of the hits.

    The stricter test cannot make a hit of any other pair, so those only count in its adjustment.
    """
    hit = targets["p_adjusted"] < options.fdr
    stricter, needed = np.where(np.isnan(targets["pvalue"]), np.nan, 1), False
    if hit.any():
        spread = controls.spread(targets["gene"][hit])
        stricter[hit], needed = spread.stricter(targets["pvalue"][hit]), spread.excessive
    return with_adjusted(targets | {"pvalue_between": stricter}, options), needed
