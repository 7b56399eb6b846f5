"""What the report shows of a clone analysis, in order."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cytoshift.io.clones.genes import GENE_HEADERS
from cytoshift.io.clones.pairs import CLONE_HEADERS
from cytoshift.io.tables.table import is_chosen
from cytoshift.report.charts.shapes import Chart
from cytoshift.report.clones import cells, changes, checks
from cytoshift.report.clones.hits import hit_overviews
from cytoshift.report.clones.names import FOLDS, gene_names, pair_names, worded_columns
from cytoshift.report.clones.pair_tables import SHOWN, filled, pair_tables, type_columns
from cytoshift.report.section import Part
from cytoshift.report.tables.table import Table
from cytoshift.results import clones as declared
from cytoshift.results.clones import WORDS, CloneResult, NullChecks, TypeResult, worded
from cytoshift.results.main_hits import main_hits
from cytoshift.results.tables import STATUS, Column

_AGAINST_CELLS = (
    "Here, significant means a difference from the cells compared with, which inheritance alone can cause. The "
    "summary asks for more, and goes by the adjusted p-value among clones."
)
_EXPLAINED = {
    "lfc": Column("log2 fold change", "With cell type ignored."),
    "lfc_within": Column("log2 fold change within types", "Among cells of the same type."),
    "cell_type": Column("Cell type", "The type that does most to explain the change."),
    "share": Column("Its share", "Of these cells."),
    "usual": Column("Its usual share", "Of the cells that they are compared with."),
}


def clone_parts(
    result: CloneResult, nulls: NullChecks, types: TypeResult | None = None, folders: Sequence[Path] = ()
) -> list[Part]:
    """`folders` hold the analysis's whole tables. Without them, only the strongest pairs can be looked up."""
    facts, words, hits = result.facts, WORDS[result.facts["kind"]], main_hits(result, nulls)
    with_cells = cells.cells_by_pair(result.hit_cells, result.hit_model)
    sources = pair_tables(result, types, with_cells, hits.is_stricter)
    tables = {own.name: own for own in (filled(sources, folders) if folders else [own.table for own in sources])}
    leading = [*hit_overviews(result, hits), *cells.top_hits(with_cells, words)]
    of_pairs: list[Chart | Table] = [tables["pairs"], *changes.pair_figures(result)]
    if hits.is_stricter:
        caution = worded(_AGAINST_CELLS, facts["kind"])
        of_pairs = [replace(item, caption=f"{item.caption} {caution}") for item in of_pairs]
        if hits.of_alterations:
            tables["alterations"] = replace(own := tables["alterations"], caption=f"{own.caption} {caution}")

    if hits.of_alterations:
        parts = [Part(f"By {words.alteration}", [tables["alterations"], *leading]), Part(f"By {words.clone}", of_pairs)]
    else:
        parts = [Part("Changes", [*of_pairs, *leading])]
    if types:
        parts.append(Part("Within cell types", [tables["by-type"], _explained(result, types)]))
    parts.append(Part(f"The {words.clone}s and genes", [checks.overview(result), _statuses(result)]))
    trust: list[Chart | Table] = [*checks.null_checks(nulls), _null_checks(result, nulls)]
    if facts["positives"]:
        trust.append(_positive_controls(result))
    parts.append(Part("Checks", trust))
    if facts["evaluation"]:
        parts.append(Part("Against the truth", [*checks.evaluation(result), *_evaluation(result)]))
    return parts


def _explained(result: CloneResult, types: TypeResult) -> Table:
    columns = type_columns(result) | _EXPLAINED
    return Table(
        "explained",
        "Changes that cell type explains",
        "Most of each change goes away among cells of the same type: the cells differ in fate, more than in the gene.",
        types.explained[[name for name in columns if name in types.explained]],
        columns,
        names=["clone", gene_names(types.explained.columns)[0]],
        shown=list(_EXPLAINED),
        folds=["lfc", "lfc_within"],
        shares=["share", "usual"],
    )


def _statuses(result: CloneResult) -> Table:
    rows = pd.DataFrame(result.facts["statuses"].items(), columns=["status", "pairs"])
    columns = {"status": STATUS, "pairs": Column("Pairs", "The number of pairs with this status.")}
    caption = worded("Of the pairs of a clone and a gene.", result.facts["kind"])
    return Table("statuses", "What could be tested", caption, rows, columns)


def _null_checks(result: CloneResult, nulls: NullChecks) -> Table:
    return Table(
        "null-checks",
        "The checks' verdicts",
        "A verdict of inflated means too many small p-values. The summary says what follows from it.",
        nulls.verdicts,
        worded_columns(declared.NULL_CHECKS, result),
        names=["check"],
        shown=["verdict", "pairs", "share_below_0.05", "share_below_0.001", "discoveries"],
        shares=["share_below_0.05", "share_below_0.001", "share_judged"],
    )


def _positive_controls(result: CloneResult) -> Table:
    """Their table is the user's, and need not have the headers of the other pairs."""
    headers = [*pair_names(result), *CLONE_HEADERS, *GENE_HEADERS]
    return Table(
        "positive-controls",
        "Positive controls",
        "Pairs that are known to change, and so should be found.",
        result.positives,
        worded_columns(declared.PAIRS, result),
        names=[name for name in result.positives if is_chosen(name, headers)][:3],
        shown=[*SHOWN, "status"],
        folds=FOLDS,
    )


def _evaluation(result: CloneResult) -> list[Table]:
    totals = pd.DataFrame([result.facts["evaluation"]])
    return [
        Table("evaluation", "Right and wrong answers", "Over the tested pairs.", totals, declared.EVALUATION.columns),
        Table(
            "errors",
            "The error of the estimates",
            "For each true change, on the log2 scale.",
            result.errors,
            declared.EVALUATION_BY_EFFECT.columns,
            names=["expected_lfc"],
            shown=["pairs", "share_called", "bias", "rmse", "coverage"],
            shares=["share_called", "coverage"],
        ),
    ]
