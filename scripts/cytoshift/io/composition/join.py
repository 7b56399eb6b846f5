"""Joins the counts with each sample's covariates, by the samples' names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cytoshift.config.composition_inputs import TableOptions
from cytoshift.errors import Problems, UserError, examples
from cytoshift.io.composition.counts import CellCounts
from cytoshift.io.composition.sample_names import name_samples
from cytoshift.io.composition.selection import Condition, passing
from cytoshift.io.tables.covariates import names_individuals, read_covariate
from cytoshift.io.tables.labels import is_missing, sorted_labels
from cytoshift.io.tables.table import ROW_NAMES, TEXT, Table, folded, is_chosen


@dataclass(frozen=True)
class SampleData:
    """The samples and cell types to analyse, each with cells, in the order of the file."""

    counts: pd.DataFrame
    source: str
    columns: dict[str, Table]  # for each covariate, a table of just that column, in the order of `counts`
    notes: list[str]
    warnings: list[str]  # those of the notes that cast doubt on the analysis
    ancestors: dict[str, tuple[str, ...]]  # of each cell type, from coarse to fine; empty without a hierarchy
    numeric: list[str]  # the covariates that the user says are amounts

    def covariate(self, name: str, categorical: bool) -> pd.Categorical | np.ndarray:
        numeric = is_chosen(name, self.numeric)
        if numeric and categorical:
            raise UserError(f"numeric: {name!r} is also categorical, or a random effect's grouping. Remove it.")
        return read_covariate(self.columns[name], name, categorical, "sample", numeric)


@dataclass(frozen=True)
class SampleSheet:
    table: Table
    names: pd.Index
    keys: list[str]  # the sample columns that name its rows, where those are only some of them


def sample_sheet(table: Table, options: TableOptions) -> SampleSheet:
    """Where several columns name a sample, the sheet may have a row for each value of some: for each mouse."""
    table = table.keeping(options.real_labels)
    keys = [name for name in options.sample_columns if table.find(name)]
    headers = [table.require("sample_column", name, ROW_NAMES) for name in keys or options.sample_columns[:1]]
    for header in headers:
        table.filled(header, "sample")
    names = name_samples(table, headers)
    replace(table, frame=names[(names != "").to_numpy(bool)].to_frame(headers[0])).unique(headers[0], "sample")
    partial = keys if len(keys) < len(options.sample_columns) else []
    return SampleSheet(table, pd.Index(names.mask(names == "", table.frame[headers[0]]), dtype=object), partial)


def names_cell_types(condition: Condition, options: TableOptions) -> bool:
    return folded(condition.column) == folded(options.cell_type_column)


def join_samples(
    read: CellCounts, sheet: SampleSheet | None, wanted: Sequence[str], chosen: list[Condition], options: TableOptions
) -> SampleData:
    """`chosen` holds the conditions that the reading of the counts has not applied."""
    if unused := [name for name in options.numeric if not is_chosen(name, wanted)]:
        raise UserError(f"numeric: {examples(unused)} is not in the formula. Remove it.")
    counts, notes = read.counts.rename(columns=read.short_names), list(read.notes)
    if len(counts) > 2 and counts.sum(axis=1).max() <= 1:
        raise UserError(f"{read.source}: no sample has more than one cell. Does sample_column name cell barcodes?")
    tables = [_beside_counts(read, options)]
    of_types = [condition for condition in chosen if names_cell_types(condition, options)]
    of_sheet = [own for own in chosen if own not in of_types and _is_for_sheet(own, sheet, options)]
    of_counts = [condition for condition in chosen if condition not in of_types + of_sheet]

    every_table = [*tables, sheet.table] if sheet else tables
    for condition in of_counts:
        _holder(every_table[::-1], condition.column, condition.key)
    kept = passing(of_counts, lambda name: _column(tables, name).frame[name], len(counts))
    if sheet is not None:
        row, sheet_notes = _rows_in_sheet(read, tables[0], kept, sheet, options)
        notes += sheet_notes
        tables.insert(0, replace(sheet.table, frame=sheet.table.frame.iloc[row]))
        _refuse_crossed_rows(tables[1].where(kept), tables[0].where(kept))
        in_sheet = passing(of_sheet, lambda name: _column([sheet.table], name).frame[name], len(sheet.names))
        kept &= in_sheet[row]
    if not kept.all() or read.deselected:
        notes.append(f"The subset keeps {kept.sum()} of {len(kept) + len(read.deselected)} samples.")
    kept_types = passing(of_types, lambda _: counts.columns, counts.shape[1])
    if not kept_types.all():
        notes.append(f"subset and exclude leave out the cell types {examples(counts.columns[~kept_types], 12)}.")
    counts, empty_notes = _without_empty(counts.loc[kept, kept_types], read.source)
    tables = [table.where(read.counts.index.isin(counts.index)) for table in tables]

    columns, problems = {}, Problems()
    for name in wanted:
        with problems.collect():
            columns[name] = _column(tables, name)
    problems.raise_any()
    warnings = _repeated_individuals(tables, wanted, options.sample_columns)
    ancestors = {read.short_names.get(name, name): above for name, above in read.ancestors.items()}
    ancestors = {name: above for name, above in ancestors.items() if name in counts}
    return SampleData(
        counts, read.source, columns, notes + empty_notes + warnings, warnings, ancestors, options.numeric
    )


def _is_for_sheet(condition: Condition, sheet: SampleSheet | None, options: TableOptions) -> bool:
    names_samples = is_chosen(condition.column, options.sample_columns)
    return sheet is not None and not names_samples and sheet.table.find(condition.column) is not None


def _beside_counts(read: CellCounts, options: TableOptions) -> Table:
    """A row for each sample of the counts. Its name stands under the sample column, whatever the file called that."""
    names = read.counts.index
    table = read.covariates or Table(pd.DataFrame({ROW_NAMES: names}, dtype=TEXT), read.source)
    frame = table.frame.drop_duplicates(ROW_NAMES)
    frame = frame.iloc[pd.Index(frame[ROW_NAMES], dtype=object).get_indexer(names)]
    if not table.find(options.sample_columns[0]):
        frame = frame.assign(**{options.sample_columns[0]: frame[ROW_NAMES]})
    return replace(table, frame=frame)


def _holder(tables: list[Table], name: str, key: str) -> Table:
    for table in tables:
        if table.find(name) is not None:
            return table
    lacks = tables[0].lacks(key, name)
    raise lacks if len(tables) > 1 else UserError(f"{lacks} Or give a samples table that has it.")


def _column(tables: list[Table], name: str) -> Table:
    table = _holder(tables, name, "the formula")
    return replace(table, frame=table.frame[[table.find(name)]].set_axis([name], axis=1))


def _rows_in_sheet(
    read: CellCounts, beside: Table, kept: np.ndarray, sheet: SampleSheet, options: TableOptions
) -> tuple[np.ndarray, list[str]]:
    """Each sample's row of the sheet, and a note on the rows that have no counts."""
    names = read.counts.index
    if sheet.keys:
        names = pd.Index(name_samples(beside, [beside.require("sample_column", key) for key in sheet.keys]), object)
    first = np.flatnonzero(~sheet.names.duplicated())
    row = sheet.names[first].get_indexer(names)
    spare = sorted_labels(sheet.names.difference([*names, *read.deselected]))
    if len(lacking := names[(row < 0) & kept].unique()):
        advice = "Make the names agree, or add the sample there"
        if len(options.sample_columns) == 1:
            advice += f", or leave it out with exclude: {{{options.sample_columns[0]}: {list(lacking[:20])}}}"
        unmatched = f" That table has {examples(spare)}, without counts." if spare else ""
        raise UserError(
            f"{read.source}: sample {examples(lacking)} ({len(lacking)} in all) is not in {sheet.table.source}."
            f"{unmatched} {advice}."
        )
    note = f"{sheet.table.source}: {len(spare)} samples have no counts, and were left out: {examples(spare, 20)}."
    return first[row], [note] if spare else []


def _refuse_crossed_rows(beside: Table, sheet: Table) -> None:
    """R and pandas write row numbers where names would stand, and those join the tables by their order alone."""
    if not beside.frame[ROW_NAMES].str.fullmatch(r"\d+").all() or ROW_NAMES not in sheet.frame:
        return
    for header in sheet.frame.columns.drop(ROW_NAMES):
        if (own := beside.find(header)) and sheet.frame[header].is_unique:
            ours, theirs = list(beside.frame[own]), list(sheet.frame[header])
            if ours != theirs and set(ours) == set(theirs):
                raise UserError(
                    f"{beside.source} and {sheet.source} would be joined by their row numbers, but list their "
                    f"{header!r} in different orders. Set sample_column: {header}."
                )


def _without_empty(counts: pd.DataFrame, source: str) -> tuple[pd.DataFrame, list[str]]:
    notes = []
    for what, totals in (("samples", counts.sum(axis=1)), ("cell types", counts.sum(axis=0))):
        if len(empty := totals.index[totals == 0]):
            notes.append(f"{len(empty)} {what} without any cell were dropped: {examples(empty)}.")
        if (totals > 0).sum() < 2:
            raise UserError(f"{source}: fewer than two {what} have cells, so there is nothing to compare.")
    return counts.loc[counts.sum(axis=1) > 0, counts.sum(axis=0) > 0], notes


def _repeated_individuals(tables: list[Table], wanted: Sequence[str], sample_columns: list[str]) -> list[str]:
    """Warns of a donor column with repeats, unless the formula already tells those donors apart."""
    modelled = [pd.factorize(_column(tables, name).frame[name])[0] for name in wanted]
    warnings = {}
    for table in reversed(tables):
        for header in table.frame.columns:
            # With sample_column: [sample, region], each "sample" is one individual's tissue.
            if not (names_individuals(header) or (is_chosen(header, ["sample"]) and len(sample_columns) > 1)):
                continue
            known = ~is_missing(table.frame[header], table.real_labels)
            donor, distinct = pd.factorize(table.frame[header][known])
            if 1 < len(distinct) < len(donor) and not any(_same_groups(donor, own[known]) for own in modelled):
                warnings[folded(header)] = (
                    f"{table.source}: samples share their {header!r}. If they are repeats from one individual, add "
                    f"(1 | {header}) to the formula, or they count as independent."
                )
    return list(warnings.values())


def _same_groups(first: np.ndarray, second: np.ndarray) -> bool:
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))
