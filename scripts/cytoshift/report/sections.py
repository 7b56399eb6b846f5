"""What the report shows, in order."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from cytoshift.report import check_figures, clone_figures, composition_figures
from cytoshift.report.drawing import Plot, colour
from cytoshift.report.power_figures import power_curves
from cytoshift.report.tables import TableView, table_view
from cytoshift.results.clones import CloneResult, NullChecks
from cytoshift.results.composition import CompositionResult
from cytoshift.results.power import PowerResult
from cytoshift.results.run import RunResults

Parts = dict[str, list[Plot | TableView]]  # by subheading
_EFFECT_ORDER = ["term", "level", "baseline", "within", "cell_type"]


class Section(NamedTuple):
    key: str
    title: str
    parts: Parts


def sections(results: RunResults) -> Iterator[Section]:
    colours = type_colours(list(results.composition.values()))
    for name, fit in results.composition.items():
        yield Section(
            "composition" + f".{name}" * bool(name),
            "Cell-type abundance" + f": {name}" * bool(name),
            composition_parts(fit, colours),
        )
    if results.clones and results.checks:
        yield Section("clones", "Gene expression in clones", clone_parts(results.clones, results.checks))
    if results.power:
        yield Section(
            "power", "Power", {kind.capitalize(): power_parts(power) for kind, power in results.power.items()}
        )


def type_colours(fits: list[CompositionResult]) -> dict[str, str]:
    """The most abundant types get the most distinct colours."""
    ranked = (name for fit in fits for name in fit.counts.sum().sort_values(ascending=False, kind="stable").index)
    return {name: colour(index) for index, name in enumerate(dict.fromkeys(ranked))}


def composition_parts(fit: CompositionResult, colours: dict[str, str]) -> Parts:
    effects = fit.effects[[*_EFFECT_ORDER, *fit.effects.columns.drop(_EFFECT_ORDER)]].sort_values(
        "pvalue", kind="stable"
    )
    effects = effects.drop(columns=[name for name in ("within", "absent_from") if (effects[name] == "").all()])
    return {
        "Effects": [
            *composition_figures.forests(fit),
            table_view(
                "effects",
                effects,
                "Effects, strongest first. log2_fold_change is relative to the bulk of cell types; the proportion, "
                "difference and ratio columns are the plain change. detectable_log2_fold_change is the smallest "
                "effect that this study had an 80% chance to call.",
                "effects.tsv",
            ),
        ],
        "Proportions": [
            *composition_figures.proportions_by_group(fit),
            *composition_figures.curves(fit, colours),
            table_view(
                "proportions",
                fit.proportions,
                "Proportions in a typical sample of each group, with 95% intervals.",
                "proportions.tsv",
            ),
        ],
        "Samples": [
            *composition_figures.sample_bars(fit, colours),
            table_view(
                "outliers",
                fit.outliers,
                "Samples that lie more than 3.5 predicted SDs from the fit, for a cell type.",
                "outliers.tsv",
            ),
        ],
        "Model checks": [
            *check_figures.predictive(fit),
            table_view(
                "variability",
                fit.variability,
                "The SD of log abundance between samples, and the predictive check.",
            ),
            *check_figures.chains(fit),
            *check_figures.geweke(fit),
            table_view(
                "diagnostics",
                fit.diagnostics.sort_values("rhat", ascending=False, na_position="first"),
                "Convergence, worst first. R-hat should be at most 1.01, and both effective sample sizes at least 400.",
                "diagnostics.tsv",
            ),
        ],
    }


def clone_parts(result: CloneResult, checks: NullChecks) -> Parts:
    facts = result.facts
    first = [
        *dict.fromkeys(facts["headers"].values()),
        *(["symbol"] * ("symbol" in result.top)),
        "lfc",
        "lfc_lower",
        "lfc_upper",
        "pvalue",
        "p_adjusted",
        "significant",
    ]

    def effect_first(table: pd.DataFrame) -> pd.DataFrame:
        leading = [name for name in dict.fromkeys(first) if name in table]
        return table[[*leading, *table.columns.drop(leading)]]

    parts: Parts = {
        "Changes": [
            *clone_figures.effects(result),
            *clone_figures.top_hits(result),
            table_view(
                "pairs",
                effect_first(result.top).drop(columns="status"),
                f"The {len(result.top):,} tested pairs with the smallest p-values; results.parquet has all "
                f"{facts['pairs']:,}. lfc is the log2 fold change; n1 and x1 are the clone's cells and mean count, n0 "
                "and x0 the other cells'. pvalue_between compares the clone with the spread among other clones.",
            ),
        ]
    }
    if facts["alterations"]:
        parts["Alterations"] = [
            table_view(
                "alterations",
                result.alterations,
                "The strongest changes, with clones as the replicates; alterations.tsv has them all.",
            )
        ]
    parts["Clones and genes"] = [
        *clone_figures.overview(result),
        table_view(
            "statuses",
            pd.DataFrame(facts["statuses"].items(), columns=["status", "pairs"]),
            "Pairs that were tested, and why the others were skipped.",
        ),
    ]
    parts["Checks"] = [
        *clone_figures.null_checks(checks),
        table_view(
            "null-checks",
            checks.verdicts,
            "Shuffled pairs show whether clones differ in unrelated genes; simulated counts, whether the test suits "
            "its own model; random cell sets, whether it suits these counts. verdict_between is the same for "
            "pvalue_between.",
        ),
    ]
    if facts["positives"]:
        parts["Checks"].append(
            table_view(
                "positive-controls",
                effect_first(result.positives),
                "Pairs that are known to change, adjusted as a family of their own.",
            )
        )
    if facts["evaluation"]:
        parts["Evaluation"] = [
            *clone_figures.evaluation(result),
            table_view(
                "evaluation",
                pd.DataFrame([facts["evaluation"]]),
                "Calls against expected_lfc, over the tested pairs. observed_fdr is false calls over all calls.",
            ),
            table_view(
                "errors",
                result.errors,
                "The error of lfc, and how often its interval holds the truth, for each true effect.",
            ),
        ]
    return parts


def power_parts(power: PowerResult) -> list[Plot | TableView]:
    name, table = next(iter(power.tables.items()))
    return [
        *power_curves(power),
        table_view(name, table, "Power, with its 95% Monte Carlo interval.", f"power/{name}.tsv"),
    ]
