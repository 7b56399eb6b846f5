"""What the report shows of a composition analysis, in order."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from cytoshift.report.composition import checks, effects, samples
from cytoshift.report.findings.abundance import verdict_in_words
from cytoshift.report.findings.words import interval_in_words
from cytoshift.report.section import Part
from cytoshift.report.tables.table import Table
from cytoshift.results import composition as declared
from cytoshift.results.composition import CompositionResult
from cytoshift.results.tables import Column

_FOLDS = ["log2_fold_change", "lower", "upper"]
_SAMPLE_COLUMNS = {
    **declared.COUNTS.columns,
    "cells": Column("Cells", "The sample's cells that were analysed."),
}


def composition_parts(fit: CompositionResult, colours: Mapping[str, str]) -> list[Part]:
    return [
        Part("Changes", [*effects.forests(fit), _effects(fit), *_terms(fit)]),
        Part("Tree", [*effects.tree(fit), *_tree(fit)]),
        Part("Shares", [*samples.proportions_by_group(fit), *samples.curves(fit), _proportions(fit)]),
        Part("Variability", [*effects.variability(fit), *_variability_effects(fit), _variability(fit)]),
        Part("Samples", [samples.sample_bars(fit, colours), _samples(fit), _outliers(fit)]),
        Part(
            "Checks",
            [checks.predictive(fit), checks.chains(fit), checks.geweke(fit), _diagnostics(fit)],
        ),
    ]


def _strongest_first(tests: pd.DataFrame) -> pd.DataFrame:
    """Also without the labels that no row has."""
    unused = [name for name in ("within", "absent_from") if name in tests and (tests[name] == "").all()]
    return tests.sort_values(["p_adjusted", "pvalue"]).drop(columns=unused)


def _effects(fit: CompositionResult) -> Table:
    rows = _strongest_first(fit.effects)
    if "verdict" in rows:  # which release 0.1.0 did not give
        rows["verdict"] = [_verdict(effect) for effect in rows.to_dict("records")]
    return Table(
        "effects",
        "Every cell type in every comparison",
        "The strongest evidence comes first, and each verdict gives the 95% interval. Little changed means that a "
        "large change is ruled out; inconclusive, that this study cannot tell; and a candidate is not significant.",
        rows,
        declared.EFFECTS.columns,
        names=["cell_type", "level"],
        shown=["baseline", "within", "log2_fold_change", "verdict", "p_adjusted"],
        folds=_FOLDS,
        shares=["proportion_baseline", "proportion_level", "probability_up"],
    )


def _verdict(effect: Mapping[str, Any]) -> str:
    if pd.isna(effect["verdict"]):
        return ""
    if effect["significant"]:
        return f"significant: {interval_in_words(effect['lower'], effect['upper'])}"
    return verdict_in_words(effect)


def _terms(fit: CompositionResult) -> list[Table]:
    """With two groups, the one comparison says it all."""
    several = [factor for factor, levels in fit.facts["levels"].items() if len(levels) > 2]
    if not fit.terms["term"].isin(several).any():
        return []
    table = Table(
        "terms",
        "Does a type differ among the groups at all?",
        "All groups of a covariate are taken together, whichever is the baseline.",
        _strongest_first(fit.terms),
        declared.TERMS.columns,
        names=["cell_type", "term"],
        shown=["within", "p_adjusted", "significant"],
    )
    return [table]


def _tree(fit: CompositionResult) -> list[Table]:
    table = Table(
        "tree",
        "Every branch in every comparison",
        "The strongest evidence comes first.",
        _strongest_first(fit.tree),
        declared.TREE.columns,
        names=["node", "parent"],
        shown=["level", "baseline", "within", *_FOLDS, "p_adjusted", "significant"],
        folds=_FOLDS,
    )
    return [table] if len(fit.tree) else []


def _variability_effects(fit: CompositionResult) -> list[Table]:
    folds = ["log2_sd_ratio", "lower", "upper"]
    table = Table(
        "variability-effects",
        "Each type's spread in one group against another",
        "Higher means that the group's samples differ more from each other. It takes many samples to show that.",
        _strongest_first(fit.variability_effects),
        declared.VARIABILITY_EFFECTS.columns,
        names=["cell_type", "level"],
        shown=["baseline", *folds, "p_adjusted", "significant"],
        folds=folds,
    )
    return [table] if table.rows["pvalue"].notna().any() else []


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
    covariates = fit.samples.rename(columns={name: f"{name} (yours)" for name in rows}).reset_index(drop=True)
    rows = rows.join(covariates).sort_values("cells", kind="stable")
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
