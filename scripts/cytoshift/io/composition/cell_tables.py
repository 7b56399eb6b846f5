"""Reads tables with a row for each cell, and refuses cells that would count twice."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.config.composition_inputs import TableOptions
from cytoshift.errors import Problems, UserError, examples
from cytoshift.io.composition.counts import enforce_samples
from cytoshift.io.composition.long_counts import Tally, join_tallies, tally
from cytoshift.io.files import distinguishing_names
from cytoshift.io.tables.covariates import names_individuals
from cytoshift.io.tables.labels import is_missing
from cytoshift.io.tables.read_table import read_cell_table
from cytoshift.io.tables.table import ROW_NAMES, TEXT, Table, is_chosen

_BARCODE_HEADERS = ("cell", "barcode", "cell_barcode", "cell_id", ROW_NAMES)
_BARCODES_OF_A_KIT = 737_280  # the smallest of 10x's lists


def needed_columns(options: TableOptions, wanted: Sequence[str]) -> Callable[[str], bool]:
    names = [*options.sample_columns, options.cell_type_column, *wanted, *_BARCODE_HEADERS]
    return lambda header: is_chosen(header, names) or names_individuals(header)


def tally_cell_files(paths: Sequence[Path], by_file: bool, options: TableOptions, wanted: Sequence[str]) -> Tally:
    """With `by_file`, each of several files that lacks the sample column is one sample."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise UserError(f"composition.cells: a file is listed twice among {examples(paths)}. List each once.")
    expected = [*options.sample_columns, options.cell_type_column, *wanted, *_BARCODE_HEADERS]
    tallies, identities, problems = [], [], Problems()
    for path, own_name in zip(paths, distinguishing_names(paths), strict=True):
        with problems.collect():
            table = read_cell_table(path, expected, needed_columns(options, wanted))
            if by_file and len(paths) > 1 and not table.find(options.sample_columns[0]):
                table.frame[options.sample_columns[0]] = pd.Series(own_name, table.frame.index, TEXT)
            tallies.append(tally_cells(table, options, wanted))
            if len(paths) > 1:
                identities.append(_identities(table, options))
    problems.raise_any()
    joined = join_tallies(tallies)
    limits.enforce("cells", int(joined.cells.sum()), joined.table.source, "Give a table of counts instead.")
    if identities:
        _refuse_repeated_samples(tallies, options)
        _refuse_repeated_cells(identities, paths)
    return joined


def tally_cells(table: Table, options: TableOptions, wanted: Sequence[str]) -> Tally:
    table = table.keeping(options.real_labels)
    limits.enforce("cells", len(table.frame), table.source, "Give a table of counts instead.")
    cell_type = table.require("cell_type_column", options.cell_type_column)
    samples = [table.require("sample_column", name) for name in options.sample_columns]
    for header in samples:
        table.refuse_shared_columns(sample_column=header, cell_type_column=cell_type)
    enforce_samples(table.frame.groupby(samples).ngroups, f"{table.source}, column {examples(samples)}")
    barcode = table.find(*_BARCODE_HEADERS)
    if barcode is not None and barcode not in (*samples, cell_type):
        _refuse_repeated_barcodes(table, samples, barcode)
    return tally(table, samples, cell_type, options, wanted)


def _refuse_repeated_barcodes(table: Table, samples: list[str], barcode: str) -> None:
    """Sample by sample, which is far faster on millions of cells than all at once."""
    for rows in table.frame.groupby(samples).indices.values():
        if table.frame[barcode].iloc[rows].nunique() < len(rows):
            own = replace(table, frame=table.frame.iloc[rows])
            unnamed = np.any([is_missing(own.frame[name], table.real_labels) for name in (*samples, barcode)], axis=0)
            repeated = own.frame[barcode].duplicated().to_numpy() & ~unnamed
            own.refuse(repeated, barcode, "more than once in one sample. Remove the duplicate cells.")


def _refuse_repeated_samples(tallies: list[Tally], options: TableOptions) -> None:
    """The same counts of a sample in two files are the same cells, whatever their barcodes."""
    first_file: dict[object, str] = {}
    for own in tallies:
        frame = own.table.frame
        counts = pd.Series(own.cells, frame.index)
        for sample, rows in frame.groupby(options.sample_columns).indices.items():
            by_type = counts.iloc[rows].groupby(frame[options.cell_type_column].to_numpy()[rows]).sum()
            other = first_file.setdefault((sample, tuple(by_type.items())), own.table.source)
            if other != own.table.source and len(by_type) > 1 and by_type.sum() >= 20:
                raise UserError(
                    f"{own.table.source}: sample {sample!r} has the same cells as in {other}, so they would count "
                    "twice. Keep them in one file."
                )


def _identities(table: Table, options: TableOptions) -> pd.DataFrame:
    """The `sample`, `type` and `barcode` of each cell that has a barcode. Row numbers are none."""
    samples = [table.frame[table.require("sample_column", name)] for name in options.sample_columns]
    header = table.find(*_BARCODE_HEADERS)
    columns = {
        "sample": samples[0].str.cat(samples[1:], sep="\t") if samples[1:] else samples[0],
        "type": table.frame[table.require("cell_type_column", options.cell_type_column)],
        "barcode": pd.Series("", table.frame.index, TEXT) if header is None else table.frame[header],
    }
    return pd.DataFrame(columns)[~columns["barcode"].str.fullmatch(r"\d*").to_numpy(bool)]


def _refuse_repeated_cells(identities: list[pd.DataFrame], paths: Sequence[Path]) -> None:
    cells = pd.concat(identities, keys=range(len(paths)), names=["file", "line"]).reset_index("file")
    again = cells[cells.duplicated(["barcode", "type"], keep=False).to_numpy()]
    if again.empty:
        return
    # Two libraries of one sample share a few barcodes by chance.
    sizes = cells.groupby(["sample", "file"]).size()
    by_chance = (sizes.groupby("sample").sum() ** 2 - (sizes**2).groupby("sample").sum()).sum() / 2 / _BARCODES_OF_A_KIT
    same = again[again.duplicated(["sample", "barcode", "type"]).to_numpy()]
    if len(same) > by_chance + 5 * np.sqrt(by_chance):
        raise UserError(
            f"{paths[same['file'].iloc[0]]}: {len(same):,} cells also stand in an earlier file, such as "
            f"{examples(same['barcode'], 2)}, so they would count twice. Keep each cell in one file."
        )
    # A copy of a file may go by another sample's name, but no two libraries share most of their barcodes.
    again = again[again["barcode"].str.contains("[ACGT]{12}").to_numpy(bool)]
    first = again.groupby(["barcode", "type"])["file"].transform("min").to_numpy()
    shared = np.zeros((len(paths), len(paths)), int)
    np.add.at(shared, (first.astype(int), again["file"].to_numpy()), 1)
    for earlier, later in combinations(range(len(paths)), 2):
        if shared[earlier, later] > 0.8 * min(len(identities[earlier]), len(identities[later])):
            raise UserError(
                f"{paths[later]}: it has the same cells as {paths[earlier]}, so they would count twice. List only one."
            )
