"""Joins the counts with each sample's covariates, by the samples' names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from cytoshift.config.composition_inputs import CompositionInputs
from cytoshift.errors import Problems, UserError, examples
from cytoshift.io.composition.counts import CellCounts, checked
from cytoshift.io.composition.long_counts import from_cells, from_long
from cytoshift.io.composition.wide_counts import from_wide, repeated_columns
from cytoshift.io.tables.read_table import read_table
from cytoshift.io.tables.table import ROW_NAMES, Table, folded

_DONOR = re.compile(r"(.*_)?(donor|patient|subject|participant|individual|ind|mouse|animal)_?(id|guid)?")


@dataclass(frozen=True)
class SampleData:
    counts: pd.DataFrame
    source: str
    columns: dict[str, Table]  # for each covariate, a table of just that column, in the order of `counts`
    notes: list[str]


def read_samples(inputs: CompositionInputs, wanted: Sequence[str]) -> SampleData:
    problems = Problems()
    samples = None
    with problems.collect():
        if inputs.samples:
            table = read_table(inputs.samples, [inputs.sample_column, *wanted])
            samples = _names_first(table, table.require("sample_column", inputs.sample_column, ROW_NAMES))
    with problems.collect():
        counts = _read_counts(inputs, _lacking(samples, wanted), samples)
    problems.raise_any()
    return _join(counts, samples, wanted)


def _read_counts(inputs: CompositionInputs, covariates: Sequence[str], samples: Table | None) -> CellCounts:
    """`covariates` are the columns to look for beside the counts."""
    expected = [inputs.sample_column, inputs.cell_type_column, inputs.count_column, *covariates]
    if inputs.counts is None:
        return from_cells(inputs, covariates, expected)
    table = read_table(inputs.counts, expected)
    if table.find(inputs.cell_type_column) and table.find(inputs.sample_column):
        return from_long(table, inputs, covariates)
    first = table.frame.columns[0]
    named = set() if samples is None else set(samples.frame.iloc[:, 0])
    if table.find(inputs.cell_type_column) or (first == ROW_NAMES and named & set(table.frame.columns)):
        by_type = from_wide(table, table.find(inputs.cell_type_column) or first, [], "cell type")
        return checked(CellCounts(by_type.counts.T, table.source, notes=by_type.notes))
    sample = table.require("sample_column", inputs.sample_column, ROW_NAMES)
    return from_wide(table, sample, [*covariates, *inputs.ignore_columns, *repeated_columns(table, samples)], "sample")


def samples_from_frames(counts: pd.DataFrame, samples: pd.DataFrame | None, wanted: Sequence[str]) -> SampleData:
    def indexed(frame: pd.DataFrame, source: str) -> Table:
        index_name = frame.index.name if isinstance(frame, pd.DataFrame) else None
        table = Table.from_frame(frame, source, index_as=str(index_name or "sample"))
        return _names_first(table, table.find("sample") or table.frame.columns[0])

    described = None if samples is None else indexed(samples, "samples")
    table = indexed(counts, "counts")
    not_counts = [*_lacking(described, wanted), *repeated_columns(table, described)]
    return _join(from_wide(table, table.frame.columns[0], not_counts, "sample"), described, wanted)


def _lacking(samples: Table | None, wanted: Sequence[str]) -> list[str]:
    return [name for name in wanted if samples is None or samples.find(name) is None]


def _names_first(table: Table, sample: str) -> Table:
    table.unique(sample, "sample")
    return replace(table, frame=table.frame[[sample, *table.frame.columns.drop(sample)]])


def _join(read: CellCounts, samples: Table | None, wanted: Sequence[str]) -> SampleData:
    problems = Problems()
    names = read.counts.index
    if samples is not None:
        listed = pd.Index(samples.frame.iloc[:, 0], dtype=object)
        sides = [
            (names.difference(listed), read.source, samples.source),
            (listed.difference(names), samples.source, read.source),
        ]
        for extra, own, other in sides:
            if len(extra):
                problems.add(
                    f"{own}: sample {examples(extra)} ({len(extra)} in all) is not in {other}. Make the names "
                    "agree, or remove the sample. To analyse only some samples, use subset."
                )
    tables = [table for table in (samples, read.covariates) if table is not None]
    columns = {}
    for name in wanted:
        with problems.collect():
            table = next((table for table in tables if table.find(name) is not None), None)
            if not tables:
                raise UserError(f"{read.source}: there is no column {name!r}. Give a samples table that has it.")
            if table is None:
                raise tables[0].lacks("the formula", name)
            rows = pd.Index(table.frame.iloc[:, 0], dtype=object).get_indexer(names)
            columns[name] = replace(table, frame=table.frame.iloc[rows][[table.find(name)]].set_axis([name], axis=1))
    problems.raise_any()
    return SampleData(read.counts, read.source, columns, read.notes + _unused_donors(tables, wanted))


def _unused_donors(tables: list[Table], wanted: Sequence[str]) -> list[str]:
    return [
        f"{table.source}: samples share their {header!r}. If they are repeats from one individual, add "
        f"(1 | {header}) to the formula, or they count as independent."
        for table in tables[:1]
        for header in table.frame.columns[1:].difference([table.find(name) or "" for name in wanted])
        if _DONOR.fullmatch(folded(header)) and 1 < table.frame[header].nunique() < len(table.frame)
    ]
