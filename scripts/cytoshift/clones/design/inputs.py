"""Reads and joins the inputs of a clone analysis, listing every mistake in one go."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.clones.design.targets import control_clones, speak_of_guides, with_targets
from cytoshift.config.clone_inputs import CellOptions, Kind, PairOptions
from cytoshift.config.clones import PairsJob
from cytoshift.errors import Problems, UserError
from cytoshift.io.annotation import genes_near_sites, read_gene_starts, read_sites, unplaced_sites
from cytoshift.io.clones.assignments import Assignments, assignment_headers, read_assignments
from cytoshift.io.clones.cell_covariates import CellCovariates, cell_headers, read_cell_covariates
from cytoshift.io.clones.genes import GENE_HEADERS, find_genes
from cytoshift.io.clones.pairs import (
    CLONE_HEADERS,
    PairList,
    match_clones,
    read_alterations,
    read_pairs,
    read_theta,
    unused_rows,
)
from cytoshift.io.matrices.matrix import Matrix
from cytoshift.io.tables.read_table import read_cell_table, read_table
from cytoshift.io.tables.table import Table, is_chosen
from cytoshift.results.calling import GUIDE_ID

TableSource = Callable[[list[str]], Table | None]  # reads a table, given the headers to expect
_DROPLET_SHARE = 1 / 20


@dataclass
class CloneInputs:
    matrix: Matrix
    covariates: CellCovariates
    clones: Assignments
    controls: np.ndarray
    pairs: PairList | None = None  # None stands for all pairs
    positives: PairList | None = None
    alterations: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
    kind: Kind = "clones"


def from_file(path: object) -> TableSource:
    return lambda expected: read_cell_table(path, expected) if isinstance(path, Path) else None


def read_covariates(matrix: Matrix, cells: TableSource, options: CellOptions) -> CellCovariates:
    return read_cell_covariates(matrix, cells(cell_headers(options)), options)


def read_given_theta(matrix: Matrix, theta: float | Path | None, gene_column: str) -> float | np.ndarray | None:
    return (
        read_theta(read_table(theta, ["gene", gene_column, "theta"]), matrix, gene_column)
        if isinstance(theta, Path)
        else theta
    )


def read_clone_files(matrix: Matrix, settings: PairsJob) -> CloneInputs:
    keys = ("cells", "assignments", "pairs", "positive_controls", "alterations")
    tables = {key: from_file(getattr(settings, key)) for key in keys}
    by_library = settings.assignments if isinstance(settings.assignments, dict) else None
    problems = Problems()
    if settings.changed("window") and not settings.sites:
        problems.add("window: it does nothing without sites. Remove it, or give sites and annotation.")
    with problems.collect():
        inputs = join_inputs(matrix, tables, settings, settings, by_library)
    if settings.sites and settings.annotation:
        with problems.collect():
            sites = read_sites(settings.sites)
            genes = read_gene_starts(settings.annotation)
            near = genes_near_sites(sites, genes, settings.window, str(settings.annotation))
            if not problems.found:
                match_clones(sites, "clone", inputs.clones)
                inputs.pairs = _positional_pairs(near, matrix, inputs, str(settings.annotation))
                inputs.notes += unplaced_sites(sites, genes)
    problems.raise_any()
    return inputs


def join_inputs(
    matrix: Matrix,
    tables: dict[str, TableSource],
    cell: CellOptions,
    options: PairOptions,
    by_library: Mapping[str, Path] | None = None,
) -> CloneInputs:
    """`by_library` holds the files of assignments, where each library has its own."""
    problems = Problems()
    with problems.collect():
        covariates = read_covariates(matrix, tables["cells"], cell)
    clones, headers = None, []
    with problems.collect():
        expected = assignment_headers(cell.cell_column, options)
        given = {name: read_cell_table(path, expected) for name, path in by_library.items()} if by_library else None
        table = tables["assignments"](expected)
        clones = read_assignments(matrix, given or table, cell.cell_column, options)
        headers = [clones.header, GUIDE_ID] if table and GUIDE_ID in table.frame else [clones.header]
        _refuse_clones_as_covariate(clones, cell)

    alterations, named = None, clones
    notes: list[str] = []
    with problems.collect():
        if (table := tables["alterations"]([options.clone_column, *CLONE_HEADERS, "alteration"])) and clones:
            alterations = read_alterations(table, clones, options)
            named = with_targets(clones, alterations)
            headers += list(table.frame.columns)
            notes += unused_rows(table, alterations)
    with problems.collect():
        if clones:
            controls = control_clones(clones, alterations, options.controls)

    lists: dict[str, PairList] = {}
    for key in ("pairs", "positive_controls"):
        with problems.collect():
            if table := tables[key]([options.clone_column, options.gene_column, *CLONE_HEADERS, *GENE_HEADERS]):
                lists[key] = read_pairs(table, matrix, named, options)
                headers.append(lists[key].clone_column)
                notes += lists[key].notes(table.source) if clones else []
    problems.raise_any()
    assert clones is not None
    notes = [*matrix.notes, *covariates.notes, *clones.notes, *notes]
    return CloneInputs(
        matrix,
        covariates,
        clones,
        controls,
        lists.get("pairs"),
        lists.get("positive_controls"),
        alterations,
        notes,
        options.kind or ("guides" if speak_of_guides(headers) else "clones"),
    )


def _refuse_clones_as_covariate(clones: Assignments, cell: CellOptions) -> None:
    """Each clone would be compared with itself."""
    roles = [
        ("library_column", cell.library_column),
        ("by", cell.by),
        *(("covariates", own) for own in cell.covariates),
    ]
    for key, name in roles:
        if name and is_chosen(clones.header, [name]):
            raise UserError(f"{key}: {clones.header!r} is the column that names the clones. Take it out of {key}.")


def count_pairs(inputs: CloneInputs) -> int:
    count = len(inputs.pairs.frame) if inputs.pairs else len(inputs.clones.names) * inputs.matrix.shape[1]
    limits.enforce("pairs", count, "pairs", "List the pairs to test, or leave out the smallest clones.")
    return count


def refuse_empty_droplets(inputs: CloneInputs, totals: np.ndarray) -> None:
    """They would count as the other cells, and put every gene's mean below `min_mu`."""
    assigned = np.median(totals[inputs.clones.cell]) if len(inputs.clones.cell) else 0
    typical = np.median(totals[totals > 0])
    if typical < _DROPLET_SHARE * assigned:
        raise UserError(
            f"{inputs.matrix.source}: most barcodes look like empty droplets, with {typical:,.0f} counts against "
            f"{assigned:,.0f} in the clones' cells. Give the filtered matrix, not the raw one."
        )


def _positional_pairs(near: pd.DataFrame, matrix: Matrix, inputs: CloneInputs, annotation: str) -> PairList:
    by_id, by_symbol = (find_genes(near[column], matrix.genes) for column in ("id", "symbol"))
    # A symbol counts only where the matrix has no IDs of the annotation's kind, and only if it names one gene.
    shared = near.groupby("symbol")["id"].transform("nunique").to_numpy() > 1
    gene = by_id if (by_id >= 0).any() else np.where(shared, -1, by_symbol)
    gene = np.maximum(gene, -1)
    if len(near) and (gene < 0).all():
        raise UserError(
            f"{annotation}: none of the genes near the sites, such as {near['id'].iloc[0]!r} "
            f"({near['symbol'].iloc[0]!r}), is in {matrix.source}. Give the GTF that the matrix was counted with."
        )
    frame = near.rename(columns={"id": "gene"}).assign(
        gene=np.where(gene < 0, near["id"], matrix.genes["id"].to_numpy()[gene])
    )
    pairs = PairList(frame, "clone", "gene", inputs.clones.names.get_indexer(near["clone"]), gene)
    inputs.notes += pairs.notes(annotation)
    return pairs
