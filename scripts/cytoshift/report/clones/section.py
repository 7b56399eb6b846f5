"""What the report shows of a clone analysis, in order."""

from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from cytoshift.report.charts.shapes import Chart
from cytoshift.report.clones import cells, changes, checks
from cytoshift.report.clones.lookup import LookUp, look_up, rounded
from cytoshift.report.clones.nouns import name_columns, nouns_of
from cytoshift.report.section import Part
from cytoshift.report.tables.table import RowChart, Table
from cytoshift.results import clones as declared
from cytoshift.results.clones import CloneResult, NullChecks
from cytoshift.results.tables import STATUS, Column

_FOLDS = ["lfc", "lfc_lower", "lfc_upper"]
_SHOWN = [*_FOLDS, "p_adjusted", "significant", "n1"]
_LOOKED_UP = [*_SHOWN, "pvalue", "p_adjusted_between", "status"]
_MOST_PAIRS = 500_000  # about 6 MB of the page
_MOST_WITH_EVERY_COLUMN = 20_000
_CHUNK_ROWS = 1_000_000


def clone_parts(result: CloneResult, nulls: NullChecks, folder: Path | None = None) -> list[Part]:
    """`folder` holds the analysis's tables. Without it, only the strongest pairs can be looked up."""
    facts, nouns = result.facts, nouns_of(result)
    hits = cells.cells_by_pair(result.hit_cells, result.hit_model)
    pairs = _pairs(result, folder, cells.row_chart(hits, nouns.clone))
    parts = [Part("Changes", [pairs, *changes.pair_figures(result), *cells.top_hits(hits, nouns.clone)])]
    if facts["alterations"]:
        parts.append(Part(f"{nouns.alteration.capitalize()}s", [_alterations(result)]))
    parts.append(Part(f"{nouns.clone.capitalize()}s and genes", [checks.overview(result), _statuses(result)]))
    trust: list[Chart | Table] = [*checks.null_checks(nulls), _null_checks(nulls)]
    if facts["positives"]:
        trust.append(_positive_controls(result))
    parts.append(Part("Checks", trust))
    if facts["evaluation"]:
        parts.append(Part("Against the truth", [*checks.evaluation(result), *_evaluation(result)]))
    return parts


def _pair_columns(result: CloneResult) -> dict[str, Column]:
    columns = dict(declared.PAIRS.columns)
    return columns | {header: columns[role] for role, header in result.facts["headers"].items()}


def _pairs(result: CloneResult, folder: Path | None, row_chart: RowChart) -> Table:
    facts, noun = result.facts, nouns_of(result).clone
    names = list(dict.fromkeys([*name_columns(result), facts["headers"]["gene"]]))
    found = LookUp(result.top, facts["statuses"].get("tested", 0), {})
    if folder:
        whole = pq.ParquetFile(folder / declared.PAIRS.file)
        columns = None if found.tested <= _MOST_WITH_EVERY_COLUMN else [*names, *_LOOKED_UP]
        chunks = (batch.to_pandas() for batch in whole.iter_batches(_CHUNK_ROWS, columns=columns))
        found = look_up(chunks, names, _MOST_PAIRS)
    caption = f"Search for a gene or a {noun}, and click a row to see its cells."
    if found.tested > _MOST_WITH_EVERY_COLUMN:
        found = found._replace(rows=rounded(found.rows, _FOLDS))
        caption += f" Weaker pairs are rounded here; {declared.PAIRS.file} has every digit and column."
    lacks = ""
    if len(found.rows) < found.tested:
        lacks = (
            f"This file has room for the {len(found.rows):,} strongest of {found.tested:,} tested pairs, with p-values "
            f"up to {found.rows['pvalue'].max():.2g}. For any other, run: cytoshift show RESULTS_FOLDER "
            f"{noun.upper()} GENE"
        )
    return Table(
        "pairs",
        f"Look up a gene or a {noun}",
        caption,
        found.rows,
        _pair_columns(result),
        names=names[:2],
        shown=[*_SHOWN, "p_adjusted_between"] if facts["calls"]["between_tested"] else _SHOWN,
        folds=_FOLDS,
        sorted_by="pvalue",
        lacks=lacks,
        remarks=found.remarks,
        row_chart=row_chart,
    )


def _alterations(result: CloneResult) -> Table:
    return Table(
        "alterations",
        "Look up an alteration",
        "The strongest changes, with clones as the replicates; alterations.tsv has them all.",
        result.alterations,
        declared.ALTERATIONS.columns,
        names=["alteration", "gene"],
        shown=[*_SHOWN, "n_clones"],
        folds=_FOLDS,
    )


def _statuses(result: CloneResult) -> Table:
    rows = pd.DataFrame(result.facts["statuses"].items(), columns=["status", "pairs"])
    columns = {"status": STATUS, "pairs": Column("Pairs", "The number of pairs with this status.")}
    return Table("statuses", "What could be tested", "The others were skipped, for these reasons.", rows, columns)


def _null_checks(nulls: NullChecks) -> Table:
    caption = "A verdict of inflated means too many small p-values, and is explained in the summary."
    shares = ["share_below_0.05", "share_below_0.001"]
    columns = declared.NULL_CHECKS.columns
    return Table("null-checks", "The checks' verdicts", caption, nulls.verdicts, columns, ["check"], shares=shares)


def _positive_controls(result: CloneResult) -> Table:
    return Table(
        "positive-controls",
        "Positive controls",
        "Pairs that are known to change, and so should be found.",
        result.positives,
        _pair_columns(result),
        names=name_columns(result),
        shown=[*_SHOWN, "status"],
        folds=_FOLDS,
    )


def _evaluation(result: CloneResult) -> list[Table]:
    totals, errors = pd.DataFrame([result.facts["evaluation"]]), result.errors
    return [
        Table("evaluation", "Right and wrong answers", "Over the tested pairs.", totals, declared.EVALUATION.columns),
        Table(
            "errors",
            "The error of the estimates",
            "For each true change, on the log2 scale.",
            errors,
            declared.EVALUATION_BY_EFFECT.columns,
            shown=["pairs", "share_called", "bias", "rmse", "coverage"],
            names=["expected_lfc"],
            shares=["share_called", "coverage"],
        ),
    ]
