"""The tables in which a reader looks up a pair. They share the page's room."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cytoshift.report.clones.cells import PairCells, row_chart
from cytoshift.report.clones.lookup import look_up
from cytoshift.report.clones.names import FOLDS, gene_names, pair_names, worded_columns
from cytoshift.report.clones.whole_tables import read_chunks
from cytoshift.report.tables.table import Table
from cytoshift.results import clones as declared
from cytoshift.results.clones import WORDS, CloneResult, TypeResult
from cytoshift.results.tables import Column, ResultTable

SHOWN = (*FOLDS, "p_adjusted", "significant", "n1")
_ROOM = 450_000  # rows, which take about 6 MB of the page
_SHARE_OF_THE_ROOM = 0.75  # that a table may take, if another follows
_LARGEST_WITH_EVERY_COLUMN = 1_500_000  # bytes, or about 12,000 rows


class PairTable(NamedTuple):
    table: Table  # at first with the strongest rows only, which the results hold
    whole: ResultTable
    labels: Sequence[str]  # the columns that a reader may search


def pair_tables(
    result: CloneResult, types: TypeResult | None, hits: list[PairCells], stricter: bool = False
) -> list[PairTable]:
    """`stricter` says that the summary goes by the p-values among clones, which are then shown too."""
    shown = [*SHOWN, "p_adjusted_between"] if stricter else list(SHOWN)
    found = []
    if result.facts["alterations"]:
        found.append(_alterations(result, [hit for hit in hits if hit.of_alteration], shown))
    found.append(_pairs(result, [hit for hit in hits if not hit.of_alteration], shown))
    if types:
        found.append(_by_type(result, types))
    return found


def filled(tables: list[PairTable], folders: Sequence[Path]) -> list[Table]:
    """With as many rows of the whole tables in `folders` as there is room for."""
    room, done = _ROOM, []
    for own in tables:
        (path,) = filter(Path.exists, (folder / own.whole.file for folder in folders))
        done.append(_filled(own, path, room if own is tables[-1] else int(_SHARE_OF_THE_ROOM * room)))
        room -= len(done[-1].rows)
    return done


def _filled(own: PairTable, path: Path, room: int) -> Table:
    table = own.table
    columns, caption, lacks = None, table.caption, ""
    if path.stat().st_size > _LARGEST_WITH_EVERY_COLUMN:
        caption += f" {own.whole.file} has more columns."
        columns = [name for name in table.rows if name in (*own.labels, *table.leading(), "pvalue", "status")]
    found = look_up(read_chunks(path, table.rows, columns), own.labels, room)
    rows = found.rows
    if len(rows) < found.tested:
        lacks = (
            f"This file has room for the {len(rows):,} strongest of {found.tested:,} tested pairs, with p-values up "
            f"to {rows['pvalue'].max():.2g}. For any other, run: cytoshift show RESULTS_FOLDER NAME GENE"
        )
    return replace(table, rows=rows, caption=caption, lacks=lacks, remarks=found.remarks, sorted_by="pvalue")


def _pairs(result: CloneResult, hits: list[PairCells], shown: list[str]) -> PairTable:
    facts, noun, labels = result.facts, WORDS[result.facts["kind"]].clone, pair_names(result)
    among_clones = facts["kind"] == "clones" and facts["calls"]["between_tested"]
    table = Table(
        "pairs",
        f"Look up a gene or a {noun}",
        f"Each {noun} against the cells that it is compared with. Click a row to see its cells.",
        result.top,
        worded_columns(declared.PAIRS, result),
        names=labels[:2],
        shown=[*shown, "p_adjusted_between"] if among_clones else shown,
        folds=FOLDS,
        row_chart=row_chart(hits, noun),
    )
    return PairTable(table, declared.PAIRS, labels)


def _alterations(result: CloneResult, hits: list[PairCells], shown: list[str]) -> PairTable:
    kind, labels = result.facts["kind"], ["alteration", *gene_names(result.alterations.columns)]
    if kind == "guides":
        title, how = "Look up a gene or a target", "The cells of each target's guides are pooled."
    else:
        title, how = "Look up a gene or an alteration", "Clones are the replicates."
    table = Table(
        "alterations",
        title,
        f"{how} Click a row to see its cells.",
        result.alterations,
        worded_columns(declared.ALTERATIONS, result),
        names=labels[:2],
        shown=[*shown, "n_clones", "guides_agreeing", "rests_on_one"] if kind == "guides" else [*SHOWN, "n_clones"],
        folds=FOLDS,
        row_chart=row_chart(hits, WORDS[kind].alteration),
    )
    return PairTable(table, declared.ALTERATIONS, labels)


def _by_type(result: CloneResult, types: TypeResult) -> PairTable:
    labels = ["clone", *gene_names(types.top.columns), "cell_type"]
    table = Table(
        "by-type",
        "Look up a pair within cell types",
        "Only cells of the same type are compared, so a change in fate does not show as a change in a gene.",
        types.top,
        type_columns(result),
        names=labels[:2],
        shown=["cell_type", *SHOWN],
        folds=FOLDS,
    )
    return PairTable(table, declared.BY_TYPE, labels)


def type_columns(result: CloneResult) -> dict[str, Column]:
    columns = worded_columns(declared.BY_TYPE, result)
    if result.facts["kind"] == "guides" and result.facts["alterations"]:
        columns["clone"] = Column("Target", "The target.")
    return columns
