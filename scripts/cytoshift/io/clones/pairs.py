"""Tables that name clones and genes: pairs, alterations and dispersions."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.config.clone_inputs import PairOptions
from cytoshift.errors import Problems, UserError, examples
from cytoshift.io.clones.assignments import Assignments
from cytoshift.io.clones.genes import GENE_HEADERS, match_genes
from cytoshift.io.matrices.matrix import Matrix
from cytoshift.io.tables.table import ROW_NAMES, Table

log = logging.getLogger(__name__)

CLONE_HEADERS = ("clone", "grna_group", "grna_id", "grna_target", "target", "guide", "grna", "sgrna", "guide_id")
ALTERATION_HEADERS = ("alteration", "target", "grna_target", "grna_group", "target_gene", "target_gene_name", "gene")
EXPECTED = "expected_lfc"


@dataclass(frozen=True)
class PairList:
    frame: pd.DataFrame  # the user's own columns
    clone_column: str
    gene_column: str
    clone: np.ndarray  # -1 for a clone that has no cell
    gene: np.ndarray  # -1 for a gene that the matrix lacks

    def notes(self, source: str) -> list[str]:
        unknown = {"genes are not in the matrix": self.frame[self.gene_column][self.gene < 0]}
        unknown["clones have no cell"] = self.frame[self.clone_column][self.clone < 0]
        return [
            f"{source}: {names.nunique():,} {cause}, such as {examples(names.unique(), 3)}. Their pairs are skipped."
            for cause, names in unknown.items()
            if len(names)
        ]


def clone_header(table: Table, clones: Assignments, options: PairOptions, taken: str | None = None) -> str:
    """`clone_column`, or else the usual header under which most clones are known. `taken` has another role."""
    usual = [header for name in CLONE_HEADERS if (header := table.find(name))]
    best = sorted(usual, key=lambda header: -table.frame[header].isin(clones.names).sum())
    if best and taken and table.find(options.clone_column) == taken:
        return best[0]
    return table.require("clone_column", options.clone_column, *best)


def match_clones(table: Table, column: str, clones: Assignments) -> np.ndarray:
    names = table.filled(column, "clone")
    clone = clones.names.astype(names.dtype).get_indexer(names)
    unknown = names[clone < 0]
    twins = (clone < 0) & names.str.lower().isin(clones.names.str.lower()).to_numpy(bool)
    table.refuse(twins, column, f"which {clones.source} spells in another case. Spell them alike.")
    if (clone < 0).all() or names[clone >= 0].nunique() < min(names.nunique(), len(clones.names)) / 2:
        raise UserError(
            f"{table.source}, column {column!r}: most clones are not in {clones.source}. This table has "
            f"{examples(unknown.unique(), 3)}; that one has {examples(clones.names, 3)}. Check clone_column."
        )
    return clone


def read_pairs(table: Table, matrix: Matrix, clones: Assignments | None, options: PairOptions) -> PairList:
    """Without `clones`, which happens when their table is faulty, this only finds the faults in the genes."""
    limits.enforce("listed pairs", len(table.frame), table.source, "Use pairs: all, or list fewer.")
    problems = Problems()
    with problems.collect():
        gene_column = table.require("gene_column", options.gene_column, *GENE_HEADERS)
        gene = match_genes(table, gene_column, matrix.genes, matrix.source)
    clone_column, clone = options.clone_column, np.full(len(table.frame), -1)
    if clones is not None:
        with problems.collect():
            clone_column = clone_header(table, clones, options, taken=table.find(options.gene_column))
            if not problems.found:
                table.refuse_shared_columns(clone_column=clone_column, gene_column=gene_column)
            clone = match_clones(table, clone_column, clones)
    frame = table.frame.drop(columns=ROW_NAMES, errors="ignore")
    with problems.collect():
        if header := table.find(EXPECTED):
            truth = table.numbers(header)[:, 0]
            truth[table.frame[header].str.lower().eq("-inf").to_numpy(bool)] = -np.inf
            table.refuse(
                np.isnan(truth) & ~table.frame[header].isin(["", "NA"]).to_numpy(bool),
                header,
                "which is no number.",
            )
            frame = frame.assign(**{header: truth}).rename(columns={header: EXPECTED})
    problems.raise_any()
    return PairList(frame.reset_index(drop=True), clone_column, gene_column, clone, gene)


def read_alterations(table: Table, clones: Assignments, options: PairOptions) -> pd.DataFrame:
    """`alteration`, and the index of a `clone` that carries it. Or a target, and one of its guides."""
    column = table.require("the header", *ALTERATION_HEADERS)
    table = table.where(table.keeping(options.real_labels).labels(column, "alteration") != "")
    others = replace(table, frame=table.frame.drop(columns=column))
    clone = match_clones(table, clone_header(others, clones, options), clones)
    carriers = pd.DataFrame({"alteration": table.frame[column].to_numpy(object), "clone": clone})
    return carriers[clone >= 0].drop_duplicates().sort_values(["alteration", "clone"], ignore_index=True)


def unused_rows(table: Table, carriers: pd.DataFrame) -> list[str]:
    """A note on the rows that `read_alterations` left out, if there are any."""
    unused = len(table.frame) - len(carriers)
    return [f"{table.source}: {unused:,} rows were left out: repeats, empty, or of an unknown clone."] if unused else []


def read_theta(table: Table, matrix: Matrix, gene_column: str) -> np.ndarray:
    """Theta for each of the matrix's genes; NaN for those that the table lacks or leaves empty."""
    column, values = (
        table.require("gene_column", "gene", gene_column, *GENE_HEADERS, ROW_NAMES),
        table.require("the header", "theta"),
    )
    table = table.where(~table.frame[values].isin(["", "NA", "NaN"]))
    table.unique(column, "gene")
    given = table.numbers(values)[:, 0]
    given[table.frame[values].str.lower().eq("inf").to_numpy(bool)] = 1e8
    table.refuse(~(given > 0), values, "but theta is a positive number.")
    gene = match_genes(table, column, matrix.genes, matrix.source)
    if len(unknown := table.frame[column][gene < 0]):
        log.warning(
            f"{table.source}: {len(unknown):,} genes are not in the matrix, such as {examples(unknown, 3)}. Their "
            "theta is not used."
        )
    theta = np.full(matrix.shape[1], np.nan)
    theta[gene[gene >= 0]] = np.minimum(given[gene >= 0], 1e8)
    return theta
