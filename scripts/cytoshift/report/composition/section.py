"""What the report shows of a composition analysis, in order."""

from collections.abc import Mapping

import pandas as pd

from cytoshift.report.composition import checks, effects, samples
from cytoshift.report.section import Part
from cytoshift.report.tables.table import Table
from cytoshift.results import composition as declared
from cytoshift.results.composition import CompositionResult
from cytoshift.results.tables import Column

_SAMPLE_COLUMNS = {
    **declared.COUNTS.columns,
    "cells": Column("Cells", "The sample's cells that were analysed."),
}


def composition_parts(fit: CompositionResult, colours: Mapping[str, str]) -> list[Part]:
    return [
        Part("Changes", [*effects.forests(fit), _effects(fit)]),
        Part("Shares", [*samples.proportions_by_group(fit), *samples.curves(fit), _proportions(fit)]),
        Part("Samples", [samples.sample_bars(fit, colours), _samples(fit), _outliers(fit)]),
        Part(
            "Checks",
            [checks.predictive(fit), _variability(fit), checks.chains(fit), checks.geweke(fit), _diagnostics(fit)],
        ),
    ]


def _effects(fit: CompositionResult) -> Table:
    rows = fit.effects.sort_values("pvalue", kind="stable")
    rows = rows.drop(columns=[name for name in ("within", "absent_from") if (rows[name] == "").all()])
    shown = ["baseline", "within", "log2_fold_change", "lower", "upper", "p_adjusted", "significant"]
    return Table(
        "effects",
        "Every cell type in every comparison",
        "The strongest evidence comes first. A change is that of the group, relative to the one it is compared with.",
        rows,
        declared.EFFECTS.columns,
        names=["cell_type", "level"],
        shown=shown,
        folds=["log2_fold_change", "lower", "upper"],
        shares=["proportion_baseline", "proportion_level"],
    )


def _proportions(fit: CompositionResult) -> Table:
    return Table(
        "proportions",
        "The make-up of a typical sample",
        "The model's estimates, for each group.",
        fit.proportions,
        declared.PROPORTIONS.columns,
        names=["cell_type"],
        shares=["proportion", "lower", "upper"],
    )


def _samples(fit: CompositionResult) -> Table:
    rows = pd.DataFrame({"sample": fit.counts.index, "cells": fit.counts.sum(axis=1).to_numpy()})
    rows = rows.join(fit.samples.reset_index(drop=True), rsuffix=" (yours)").sort_values("cells", kind="stable")
    caption = "Those with the fewest cells come first."
    return Table("samples", "The samples", caption, rows, _SAMPLE_COLUMNS, names=["sample"])


def _outliers(fit: CompositionResult) -> Table:
    return Table(
        "outliers",
        "Unusual samples",
        "Samples with far more or far fewer cells of a type than the model expects. They stay in the analysis.",
        fit.outliers,
        declared.OUTLIERS.columns,
        names=["sample", "cell_type"],
        shares=["proportion", "expected_proportion"],
    )


def _variability(fit: CompositionResult) -> Table:
    return Table(
        "variability",
        "How much each type varies between samples",
        "A type that varies more needs a larger change, or more samples, to be significant.",
        fit.variability,
        declared.VARIABILITY.columns,
        names=["cell_type"],
        shown=["sd", "sd_lower", "sd_upper", "observed_spread", "predicted_spread", "exceeds_model"],
    )


def _diagnostics(fit: CompositionResult) -> Table:
    return Table(
        "diagnostics",
        "Agreement between the runs, for each quantity",
        "The worst comes first. R-hat should be at most 1.01.",
        fit.diagnostics.sort_values("rhat", ascending=False, na_position="first"),
        declared.DIAGNOSTICS.columns,
        names=["parameter"],
    )
