"""Reads the cells' types, clones and covariates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.clones.design.membership import membership
from cytoshift.clones.design.targets import control_clones, speak_of_guides
from cytoshift.config.clone_inputs import Kind, PairOptions
from cytoshift.config.fates import FateOptions
from cytoshift.errors import Problems, UserError, examples
from cytoshift.fates.bias.comparison import TypedCells, only_entries
from cytoshift.fates.cells import SAMPLE_HEADERS, CloneCells, CloneSource, with_clones
from cytoshift.io.clones.libraries import LIBRARY, ListedCells, find_libraries
from cytoshift.io.clones.pairs import read_alterations, unused_rows
from cytoshift.io.composition.selection import conditions, passing
from cytoshift.io.tables.covariates import names_individuals, read_covariate
from cytoshift.io.tables.labels import sorted_labels
from cytoshift.io.tables.table import Table
from cytoshift.results.calling import GUIDE_ID

_FEWEST_CELLS_A_VALUE = 5  # on average. A covariate with more values than that allows is a measurement or a name


@dataclass(frozen=True)
class FateInputs:
    cells: TypedCells
    kind: Kind
    alterations: pd.DataFrame | None  # `alteration`, and the index of a `clone` that carries it
    covariates: list[str]
    without_type: int
    notes: list[str]


def wanted_columns(options: FateOptions) -> list[str]:
    return [options.cell_type_column, *(options.covariates or [])]


def read_fate_inputs(table: Table, source: CloneSource, alterations: Table | None, options: FateOptions) -> FateInputs:
    cell_type, covariates = _headers(table, options)
    samples = [header] if (header := table.find(*SAMPLE_HEADERS)) else covariates
    read = with_clones(table, source, samples, [cell_type, *covariates], options)
    if source is None:
        table.refuse_shared_columns(clone_column=read.clones.header, cell_type_column=cell_type)
        if read.clones.header in covariates:
            raise UserError(f"covariates: {read.clones.header!r} names the clones. Take it out of covariates.")
    notes = list(read.clones.notes)

    frame = read.table.frame
    chosen = passing(conditions(options), lambda name: frame[table.require("subset or exclude", name)], len(frame))
    if not chosen.all():
        notes.append(f"{table.source}: subset and exclude keep {chosen.sum():,} of {len(chosen):,} cells.")
    typed = (read.table.labels(cell_type, "cell type") != "").to_numpy(bool)
    read = read.where(chosen & typed)
    if not len(read.clones.cell):
        raise UserError(f"{table.source}: no cell has both a clone and a {cell_type!r}. Check these two columns.")

    carriers, headers = None, [read.clones.header]
    if isinstance(source, Table) and GUIDE_ID in source.frame:
        headers.append(GUIDE_ID)
    if alterations is not None:
        carriers = read_alterations(alterations, read.clones, PairOptions(**options.only(PairOptions)))
        headers += list(alterations.frame.columns)
        notes += unused_rows(alterations, carriers)
    control = control_clones(read.clones, carriers, options.controls)
    stratum = _strata(read.table, covariates)
    if options.covariates is None and not covariates and read.barcode is not None:
        barcodes = pd.Index(read.table.frame[read.barcode])
        stratum = find_libraries(ListedCells(barcodes, stratum, [""], table.source)).of_cell
        covariates = [LIBRARY] if stratum.any() else []
    if (idle := ~np.isin(stratum, stratum[read.clones.cell])).any():
        notes.append(
            f"{table.source}: {idle.sum():,} cells are of samples in which no cell has a clone. They were left out."
        )
        read, stratum = read.where(~idle), np.unique(stratum[~idle], return_inverse=True)[1]
    cells = _typed_cells(read, cell_type, stratum, control)
    kind = options.kind or ("guides" if speak_of_guides(headers) else "clones")
    return FateInputs(cells, kind, carriers, covariates, int((chosen & ~typed).sum()), notes)


def _headers(table: Table, options: FateOptions) -> tuple[str, list[str]]:
    """Of the cell type and of the covariates."""
    problems, covariates = Problems(), []
    with problems.collect():
        cell_type = table.require("cell_type_column", options.cell_type_column)
    for name in options.covariates or []:
        with problems.collect():
            covariates.append(table.require("covariates", name))
    problems.raise_any()
    if options.covariates is None:
        usual = [*filter(None, map(table.find, SAMPLE_HEADERS)), *filter(names_individuals, table.frame.columns)]
        covariates = [header for header in usual if header != cell_type and table.frame[header].nunique() > 1]
    if cell_type in covariates:
        raise UserError(f"covariates: {cell_type!r} names the cell types. Take it out of covariates.")
    return cell_type, list(dict.fromkeys(covariates))


def _strata(table: Table, covariates: list[str]) -> np.ndarray:
    stratum = np.zeros(len(table.frame), np.int64)
    for header in covariates:
        values = pd.Categorical(read_covariate(table, header, categorical=True, row="cell"))
        if len(values.categories) > max(len(values) / _FEWEST_CELLS_A_VALUE, 20):
            raise UserError(
                f"covariates: {header!r} has {len(values.categories):,} values in {len(values):,} cells, and cells "
                "are compared only with those that share their value. Group it into a few classes, or take it out."
            )
        stratum = np.unique(stratum * len(values.categories) + values.codes, return_inverse=True)[1]
    limits.enforce("covariate combinations", stratum.max() + 1, "covariates", "Is one of them an identifier?")
    return stratum


def _typed_cells(read: CloneCells, header: str, stratum: np.ndarray, control: np.ndarray) -> TypedCells:
    labels, assigned, source = read.table.frame[header], read.clones, read.table.source
    limits.enforce("cell types", labels.nunique(), source, "Does cell_type_column name cell barcodes or a score?")
    types = sorted_labels(labels)
    if len(types) < 2:
        raise UserError(f"{source}, column {header!r}: every cell is {examples(types)}. Give finer cell types.")
    limits.enforce("clone and cell type combinations", len(assigned.names) * len(types), source, "Use coarser types.")
    cell_type = pd.Index(types, dtype=labels.dtype).get_indexer(labels)
    # Sorted, so that the order of the rows cannot matter.
    first_clone = np.full(len(stratum), len(assigned.names))
    np.minimum.at(first_clone, assigned.cell, assigned.clone)
    order = np.lexsort((first_clone, cell_type, stratum))
    clones = membership(assigned.clone, np.argsort(order)[assigned.cell], len(assigned.names))

    # A cell that also holds a targeting guide is no control.
    of_control = np.repeat(control, clones.sizes)
    control_cell = np.zeros(len(order), bool)
    control_cell[clones.cell[of_control]] = True
    control_cell[clones.cell[~of_control]] = False
    if control.any() and not control_cell.any():
        raise UserError("controls: no cell with a type belongs to the controls alone. Name others, or remove controls.")
    clones = only_entries(clones, ~of_control | control_cell[clones.cell])
    return TypedCells(
        pd.Index(types, dtype=object), cell_type[order], stratum[order], assigned.names, clones, control, control_cell
    )
