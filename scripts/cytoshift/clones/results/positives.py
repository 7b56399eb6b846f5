"""The pairs that are known to change, judged as the main results judge them."""

import numpy as np
import pandas as pd

from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.design.plan import Labels, distinct_pairs
from cytoshift.clones.results.beyond_controls import ControlGuides
from cytoshift.clones.results.gather import FAMILY, adjusted_pvalues, finish_listed
from cytoshift.clones.test.engine import compare_pairs
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.statistics import Columns
from cytoshift.config.clones import Reporting


def positive_controls(
    experiment: Experiment,
    labels: Labels,
    pairs: Columns,
    alterations: Columns,
    controls: ControlGuides,
    options: Reporting,
) -> pd.DataFrame:
    """`pairs` and `alterations` are the two families of the main results, with their adjusted p-values."""
    assert labels.positives is not None
    known, clones = distinct_pairs(labels.positives)[0], len(labels.clones)
    results = compare_pairs(experiment, known, options).assign(p_adjusted=np.nan, p_adjusted_between=np.nan)
    listed, of_target = labels.listed, known.clone >= clones
    place = known.gene * clones + known.clone if listed is None else listed.places(known)
    _adjust_within(pairs, results, np.flatnonzero(~of_target), place, options)
    if of_target.any():
        if "pvalue_between" in alterations:
            pooled = results["pvalue"].to_numpy()[of_target]
            results.loc[of_target, "pvalue_between"] = controls.spread(known.gene[of_target]).stricter(pooled)
        place = Pairs(clones + alterations["alteration"], alterations["gene"]).places(known)
        _adjust_within(alterations, results, np.flatnonzero(of_target), place, options)
    return finish_listed(results, labels.positives, options.fdr)


def _adjust_within(
    family: Columns, results: pd.DataFrame, rows: np.ndarray, place: np.ndarray, options: Reporting
) -> None:
    """Rows that the family holds take its values. The others get what they would if they were added to it."""
    held, added = rows[place[rows] >= 0], rows[place[rows] < 0]
    for name in family.keys() & {"p_adjusted", "p_adjusted_between"}:
        results.loc[held, name] = family[name][place[held]]
    if len(added):
        larger = {name: np.r_[results[name].to_numpy()[added], family[name]] for name in FAMILY if name in family}
        for name, values in adjusted_pvalues(larger, options).items():
            results.loc[added, name] = values[: len(added)]
