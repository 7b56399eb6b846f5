"""Reads a study's counts in whichever form they have, from files or from DataFrames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from cytoshift.config.composition_inputs import CompositionInputs, TableOptions
from cytoshift.errors import Problems, UserError, examples
from cytoshift.io.composition.cell_tables import needed_columns, tally_cell_files, tally_cells
from cytoshift.io.composition.count_once import counted_once
from cytoshift.io.composition.counts import CellCounts
from cytoshift.io.composition.join import SampleData, SampleSheet, join_samples, names_cell_types, sample_sheet
from cytoshift.io.composition.long_counts import COUNT_HEADERS, GATE_HEADERS, Tally, long_headers, tabulate, tally_long
from cytoshift.io.composition.sample_names import may_go_unheaded, name_samples
from cytoshift.io.composition.selection import Condition, conditions
from cytoshift.io.composition.tree import Tree, lineage_columns, with_tree
from cytoshift.io.composition.wide_counts import from_wide, repeated_columns, without_unlabelled
from cytoshift.io.tables.labels import is_missing
from cytoshift.io.tables.read_table import read_table
from cytoshift.io.tables.table import ROW_NAMES, Table, is_chosen

_FLOWJO_SAMPLE = "Sample:"


def read_samples(inputs: CompositionInputs, wanted: Sequence[str]) -> SampleData:
    """`wanted` are the covariates."""
    problems = Problems()
    sheet = None
    with problems.collect():
        if inputs.samples:
            sheet = sample_sheet(read_table(inputs.samples, [*inputs.sample_columns, *wanted]), inputs)
    reader = _CountReader(inputs, wanted, lineage_columns(inputs.tree), sheet)
    with problems.collect():
        if inputs.counts:
            named = [*inputs.sample_columns, inputs.cell_type_column, inputs.count_column, *GATE_HEADERS]
            counts, remaining = reader.counts(read_table(inputs.counts, [*named, *reader.columns]))
        else:
            counts, remaining = reader.cells(partial(tally_cell_files, inputs.cells or [], reader.may_go_unheaded))
    problems.raise_any()
    return with_tree(join_samples(counts, sheet, wanted, remaining, inputs), inputs.tree, inputs)


def samples_from_frames(
    data: Any,
    samples: pd.DataFrame | None,
    wanted: Sequence[str],
    options: TableOptions | None = None,
    tree: Tree = None,
) -> SampleData:
    """`data` is an AnnData, or a DataFrame of counts or with a row for each cell."""
    options = options or TableOptions()
    sheet = None if samples is None else sample_sheet(_indexed_by_sample(samples, "samples", options), options)
    reader = _CountReader(options, wanted, lineage_columns(tree), sheet)
    if (cells := _cell_frame(data, options)) is not None:
        source = "cells" if cells is data else "obs"
        table = Table.from_frame(cells, source, only=needed_columns(options, reader.columns))
        counts, remaining = reader.cells(partial(tally_cells, table))
    else:
        counts, remaining = reader.counts(_indexed_by_sample(data, "counts", options))
    return with_tree(join_samples(counts, sheet, wanted, remaining, options), tree, options)


def _cell_frame(data: Any, options: TableOptions) -> pd.DataFrame | None:
    if not isinstance(data, pd.DataFrame):
        if not isinstance(getattr(data, "obs", None), pd.DataFrame):
            raise UserError(f"counts: expected a pandas DataFrame or an AnnData, but got {type(data).__name__}.")
        from cytoshift.io.matrices.h5ad import obs_of  # anndata is slow to import

        return obs_of(data)

    def having(*names: str) -> list[Any]:
        return [header for header in data.columns if is_chosen(str(header), names)]

    if having(options.count_column) or options.changed("count_column"):
        return None
    samples, types = having(*options.sample_columns), having(options.cell_type_column)
    if not types:  # either counts, or cells whose types stand under another name
        repeats = len(samples) == len(options.sample_columns) and data.duplicated(samples).mean() > 0.5
        return data if repeats else None
    if samples and having(*COUNT_HEADERS):
        return data if data.duplicated([*samples, *types]).any() else None
    if not samples and data.index.name in options.sample_columns:
        return None if having(*COUNT_HEADERS) else data.reset_index()
    return data if samples or data.duplicated(types).any() else None


def _indexed_by_sample(frame: pd.DataFrame, source: str, options: TableOptions) -> Table:
    if isinstance(frame, pd.DataFrame) and frame.index.nlevels > 1 and all(frame.index.names):
        frame = frame.reset_index()
    table = Table.from_frame(frame, source)
    if any(map(table.find, [*options.sample_columns, options.cell_type_column])):
        if frame.index.name is None or table.find(str(frame.index.name)):
            return table
        return Table.from_frame(frame, source, index_as=str(frame.index.name))
    # The index names the samples, and under its own name it can be a covariate too.
    table = Table.from_frame(frame, source, index_as=options.sample_columns[0])
    if frame.index.name and not table.find(name := str(frame.index.name)) and source == "samples":
        table.frame[name] = table.frame[options.sample_columns[0]]
    return table


@dataclass(frozen=True)
class _CountReader:
    """Each method gives the counts, and the conditions that are still to be applied to samples and cell types."""

    options: TableOptions
    wanted: Sequence[str]
    lineages: Sequence[str]
    sheet: SampleSheet | None

    def _beyond_sheet(self, name: str) -> bool:
        return self.sheet is None or self.sheet.table.find(name) is None

    @property
    def may_go_unheaded(self) -> bool:
        return may_go_unheaded(self.options, self.sheet.table if self.sheet else None)

    @property
    def columns(self) -> list[str]:
        """Those to look for beside the counts."""
        named = [*self.wanted, *(condition.column for condition in conditions(self.options))]
        return [*filter(self._beyond_sheet, named), *self.lineages]

    def cells(self, tally: Callable[[TableOptions, Sequence[str]], Tally]) -> tuple[CellCounts, list[Condition]]:
        self._refuse_ignore_columns(self.options.ignore_columns)
        if self.options.changed("count_column"):
            raise UserError("count_column: it does nothing with a row for each cell. Remove it, or give counts.")
        return self._tabulate(tally(self.options, self.columns), conditions(self.options))

    def counts(self, table: Table) -> tuple[CellCounts, list[Condition]]:
        options, chosen = self.options, conditions(self.options)
        table = table.keeping(options.real_labels)
        if headers := long_headers(table, options):
            self._refuse_ignore_columns([name for name in options.ignore_columns if not table.find(name)])
            return self._long(tally_long(table, *headers, options, self.columns), chosen)
        return without_unlabelled(counted_once(self._wide(table), options.ignore_columns), options.real_labels), chosen

    def _tabulate(self, tallied: Tally, chosen: list[Condition]) -> tuple[CellCounts, list[Condition]]:
        def is_own(name: str) -> bool:
            return name in tallied.table.frame and (self._beyond_sheet(name) or name in self.options.sample_columns)

        own = [condition for condition in chosen if is_own(condition.column)]
        covariates = list(filter(self._beyond_sheet, self.wanted))
        counts = tabulate(tallied, self.options, covariates, own, self.lineages)
        return counts, [condition for condition in chosen if condition not in own]

    def _long(self, tallied: Tally, chosen: list[Condition]) -> tuple[CellCounts, list[Condition]]:
        """Totals are known by equalling a sum, so they are found before any row is left out."""
        options, table = self.options, tallied.table
        labels = pd.Series(table.frame[[*options.sample_columns, options.cell_type_column]].to_numpy().ravel())
        as_typed = table.keeping([*options.real_labels, *labels[is_missing(labels)].unique()])
        once = counted_once(tabulate(Tally(as_typed, tallied.cells), options, [], [], []))
        is_part = name_samples(as_typed, options.sample_columns).isin(once.counts.index)
        is_part &= table.frame[options.cell_type_column].isin(once.counts.columns)

        # Gates are chosen by their short names, which they get later.
        of_types = [condition for condition in chosen if names_cell_types(condition, options)]
        parts = Tally(table.where(is_part), tallied.cells[is_part.to_numpy(bool)])
        read, remaining = self._tabulate(parts, [condition for condition in chosen if condition not in of_types])
        notes, ancestors = once.notes + read.notes, read.ancestors or once.ancestors
        return replace(read, notes=notes, ancestors=ancestors, short_names=once.short_names), remaining + of_types

    def _wide(self, table: Table) -> CellCounts:
        options = self.options
        if self.lineages:
            raise UserError(f"tree: {table.source} has no row for each cell, so give the tree as a table of its own.")
        cell_type = table.find(options.cell_type_column)
        selected = any(names_cell_types(condition, options) for condition in conditions(options))
        if options.changed("cell_type_column") and not (cell_type or selected):
            raise table.lacks("cell_type_column", options.cell_type_column)
        if cell_type and (table.find(options.count_column) or table.frame[cell_type].duplicated().mean() > 0.25):
            lacking = next(name for name in options.sample_columns if not table.find(name))
            raise table.lacks("sample_column", lacking)
        if options.changed("count_column"):
            raise UserError(f"count_column: it does nothing, as {table.source} is a wide table. Remove it.")
        for name in options.ignore_columns:
            table.require("ignore_columns", name)

        first = table.frame.columns[0]
        listed = set() if self.sheet is None else set(self.sheet.names)
        if cell_type or (first in (ROW_NAMES, table.find(*GATE_HEADERS)) and listed & set(table.frame.columns)):
            return from_wide(table, [cell_type or first], options.ignore_columns, "cell type")
        unnamed = [_FLOWJO_SAMPLE, ROW_NAMES] if len(options.sample_columns) == 1 and self.may_go_unheaded else []
        samples = [table.require("sample_column", name, *unnamed) for name in options.sample_columns]
        repeated = repeated_columns(table, self.sheet.table if self.sheet else None)
        return from_wide(table, samples, [*self.columns, *options.ignore_columns, *repeated], "sample")

    def _refuse_ignore_columns(self, names: list[str]) -> None:
        if names:
            raise UserError(
                f"ignore_columns: {examples(names)} would do nothing, as only wide counts have a column for each "
                f"cell type. Remove it. To leave cell types out, set exclude: {{{self.options.cell_type_column}: "
                f"{names}}}."
            )
