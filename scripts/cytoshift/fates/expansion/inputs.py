"""Counts each clone's cells in each sample, and builds the design as the composition does."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from cytoshift import limits
from cytoshift.composition.design.categories import with_pandas_categories
from cytoshift.composition.design.contrasts import Contrast, build_contrasts
from cytoshift.composition.design.matrix import Design
from cytoshift.composition.design.study import build_study
from cytoshift.config.expansion import ExpansionOptions
from cytoshift.errors import UserError, examples
from cytoshift.fates.cells import CloneCells, CloneSource, with_clones
from cytoshift.io.composition.join import SampleData, SampleSheet, join_samples, sample_sheet
from cytoshift.io.composition.long_counts import tabulate, tally
from cytoshift.io.composition.sample_names import name_samples
from cytoshift.io.composition.selection import Condition, conditions, passing
from cytoshift.io.tables.table import TEXT, Table

_ONE_TYPE = "\ttype"  # a column that no header can be called


@dataclass(frozen=True)
class CloneSizes:
    names: pd.Index
    samples: pd.Index
    counts: sparse.csc_array  # clones x samples
    without_clone: np.ndarray  # each sample's cells in no clone
    design: Design
    contrasts: list[Contrast]
    notes: list[str]
    warnings: list[str]  # those of the notes that cast doubt on the analysis


def wanted_columns(options: ExpansionOptions) -> list[str]:
    return [*options.table_options.sample_columns, *options.model_options.columns]


def read_clone_sizes(
    table: Table,
    source: CloneSource,
    samples: Table | None,
    options: ExpansionOptions,
    orders: Mapping[str, list[str]] | None = None,
) -> CloneSizes:
    """`orders` holds the levels of the covariates that came as pandas categoricals."""
    headers = [table.require("sample_column", name) for name in options.table_options.sample_columns]
    for header in headers:
        count = table.frame[header].nunique()
        limits.enforce("samples of clones", count, table.source, "Does sample_column name cell barcodes?")
    read = with_clones(table, source, headers, [], options)
    notes, frame = list(read.clones.notes), read.table.frame

    of_cells = [condition for condition in conditions(options) if table.find(condition.column)]
    of_samples = [condition for condition in conditions(options) if condition not in of_cells]
    chosen = passing(of_cells, lambda name: frame[table.find(name)], len(frame))
    if not chosen.all():
        notes.append(f"{table.source}: subset and exclude keep {chosen.sum():,} of {len(chosen):,} cells.")
    named = (name_samples(read.table, headers) != "").to_numpy(bool)
    if nameless := (chosen & ~named).sum():
        notes.append(f"{table.source}: {nameless:,} cells have no sample, and were left out.")
    read = read.where(chosen & named)
    if not len(read.clones.cell):
        raise UserError(f"{table.source}: no cell has both a clone and a sample. Check those columns.")

    sheet = None if samples is None else sample_sheet(samples, options.table_options)
    sample = name_samples(read.table, headers)
    data = _describe_samples(read, sample, headers, sheet, of_samples, options)
    options = with_pandas_categories(options, data, orders or {})
    study, _ = build_study(data, options.model_options, {})
    contrasts = build_contrasts(study.design, options)
    if not contrasts:
        raise UserError("adjust_for: it leaves no term of the formula to test. Take one out of it.")

    names, kept = read.clones.names, study.counts.index
    place = kept.astype(TEXT).get_indexer(sample)
    used = place[read.clones.cell] >= 0
    entries = (read.clones.clone[used], place[read.clones.cell[used]])
    counts = sparse.csc_array((np.ones(used.sum()), entries), (len(names), len(kept)))
    unassigned = (np.bincount(read.clones.cell, minlength=len(place)) == 0) & (place >= 0)
    seen = counts.sum(1) > 0
    _enforce_limits(counts, study.design, len(contrasts), options.min_cells, table.source)
    return CloneSizes(
        names[seen],
        kept,
        counts.tocsr()[seen].tocsc(),
        np.bincount(place[unassigned], minlength=len(kept)),
        study.design,
        contrasts,
        notes + data.notes,
        data.warnings,
    )


def _describe_samples(
    read: CloneCells,
    sample: pd.Series,
    headers: list[str],
    sheet: SampleSheet | None,
    chosen: list[Condition],
    options: ExpansionOptions,
) -> SampleData:
    """The composition's reader joins and checks the covariates. Two totals stand in for its cell types."""
    table_options = options.table_options.model_copy(update={"cell_type_column": _ONE_TYPE})
    wanted = options.model_options.columns
    beside_cells = [name for name in wanted if sheet is None or sheet.table.find(name) is None]
    table = replace(read.table, frame=read.table.frame.assign(**{_ONE_TYPE: "cell"}).astype({_ONE_TYPE: TEXT}))
    if sheet is None:
        for name in wanted:
            read.table.require("the formula", name)
    tabulated = tabulate(
        tally(table, headers, _ONE_TYPE, table_options, beside_cells), table_options, beside_cells, [], []
    )
    clones = pd.Series(read.clones.clone).groupby(sample.to_numpy(object)[read.clones.cell])
    totals = pd.DataFrame({"cells": clones.size(), "clones": clones.nunique()})
    empty = tabulated.counts.index.difference(totals.index)
    if len(totals) < 2:
        raise UserError(f"{table.source}: fewer than two samples have cells in clones, so there is nothing to compare.")
    notes = (
        [f"{table.source}: no cell has a clone in the samples {examples(empty)}. They were left out."]
        if len(empty)
        else []
    )
    return join_samples(replace(tabulated, counts=totals, notes=notes), sheet, wanted, chosen, table_options)


def _enforce_limits(counts: sparse.csc_array, design: Design, contrasts: int, min_cells: int, source: str) -> None:
    size = counts.sum(1)
    limits.enforce("samples of clones", counts.shape[1], source, "Merge samples, or choose some with subset.")
    limits.enforce(
        "clone and sample combinations", (size >= min_cells).sum() * counts.shape[1], source, "Raise min_cells."
    )
    limits.enforce("clone and contrast combinations", (size > 0).sum() * contrasts, "contrasts", "List fewer.")
    limits.enforce("coefficients of clone sizes", design.matrix.shape[1], "formula", "Write donors as (1 | donor).")
