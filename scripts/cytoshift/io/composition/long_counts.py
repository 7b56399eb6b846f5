"""Counts from a row for each sample and cell type, or for each cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cytoshift.config.composition_inputs import TableOptions
from cytoshift.errors import Problems, UserError, examples
from cytoshift.io.composition.counts import CellCounts, enforce_size, missing_note, whole_numbers
from cytoshift.io.composition.sample_names import name_samples
from cytoshift.io.composition.selection import Condition, passing
from cytoshift.io.files import name_of_several
from cytoshift.io.tables.covariates import names_individuals
from cytoshift.io.tables.labels import is_missing
from cytoshift.io.tables.table import ROW_NAMES, TEXT, Table

COUNT_HEADERS = ("count", "counts", "n", "freq", "n_cells")
# As flowWorkspace heads its tables of gates.
GATE_HEADERS, TUBE_HEADERS = ("population", "pop"), ("name", "sampleName")


@dataclass(frozen=True)
class Tally:
    """A row for each combination of labels, under the names that the config uses, with its number of cells."""

    table: Table
    cells: np.ndarray


def long_headers(table: Table, options: TableOptions) -> tuple[list[str], str] | None:
    """The headers of the sample and the cell type, if the table has both."""
    gate = table.find(*options.usual("cell_type_column", GATE_HEADERS))
    if gate and not table.find(options.cell_type_column) and table.find("count"):
        samples = [table.find(name, *TUBE_HEADERS) for name in options.sample_columns]
        cell_type: str | None = gate
    else:
        samples = [table.find(name) for name in options.sample_columns]
        cell_type = table.find(options.cell_type_column)
    found = [header for header in samples if header]
    return (found, cell_type) if cell_type and len(found) == len(samples) else None


def tally_long(table: Table, samples: list[str], cell_type: str, options: TableOptions, wanted: Sequence[str]) -> Tally:
    key = "count_column (or, for a row per cell, give it under cells)"
    count = table.require(key, options.count_column, *options.usual("count_column", COUNT_HEADERS))
    table.refuse_shared_columns(sample_column=samples[0], cell_type_column=cell_type, count_column=count)
    cells = whole_numbers(table, [count])[:, 0]
    if 2 * cells[-1] == cells.sum() and (table.frame[[*samples, cell_type]].iloc[-1] == "").any():
        table, cells = table.where(np.arange(len(cells)) < len(cells) - 1), cells[:-1]  # a spreadsheet's grand total
    table.filled(cell_type, "cell type")
    for header in samples:
        table.filled(header, "sample")
    # Rows may share a sample and a type only when another label, such as a finer type, tells them apart.
    words = [name for name in table.frame if name and table.frame[name].str.contains("[A-DF-Za-df-z]").any()]
    labels = {*samples, cell_type, *words, *filter(None, map(table.find, wanted))} - {count}
    repeated = table.frame.duplicated(list(labels), keep=False).to_numpy()
    table.refuse(repeated, cell_type, "more than once for one sample. Remove the duplicate rows, or add them up.")
    if table.find("ParentCount") and (parent := table.find("Parent")):
        table = replace(table, frame=table.frame.assign(**{cell_type: _full_paths(table, cell_type, parent)}))
    return tally(table, samples, cell_type, options, wanted, cells)


def _full_paths(table: Table, gate: str, parent: str) -> pd.Series:
    """flowWorkspace may give each gate's own name alone, with its parent's beside it."""
    parents = dict(zip(table.frame[gate], table.frame[parent], strict=True))
    paths = {}
    for name in parents:
        chain = [name]
        while not chain[0].startswith("/") and parents.get(chain[0], "root") not in ("root", *chain):
            chain.insert(0, parents[chain[0]])
        paths[name] = "/" + "/".join([chain[0].strip("/"), *(own.rpartition("/")[2] for own in chain[1:])])
    return table.frame[gate].map(paths).astype(TEXT)


def tally(
    table: Table,
    samples: list[str],
    cell_type: str,
    options: TableOptions,
    wanted: Sequence[str],
    cells: np.ndarray | None = None,
) -> Tally:
    """Without `cells`, each row is one cell. All later steps work on this far smaller table."""
    headers = dict(zip(options.sample_columns, samples, strict=True)) | {options.cell_type_column: cell_type}
    headers |= {name: header for name in wanted if name not in headers and (header := table.find(name))}
    headers |= {own: own for own in table.frame if names_individuals(own) and own not in headers.values()}
    group = table.frame.groupby(list(dict.fromkeys(headers.values())), sort=False).ngroup().to_numpy()
    first = np.flatnonzero(np.diff(np.maximum.accumulate(group), prepend=-1))
    frame = table.frame[list(headers.values())].iloc[first].set_axis(list(headers), axis=1)
    return Tally(replace(table, frame=frame), np.bincount(group, cells).astype(np.int64))


def join_tallies(tallies: Sequence[Tally]) -> Tally:
    frame = pd.concat([own.table.frame for own in tallies]).fillna("").astype(TEXT)
    source = name_of_several([own.table.source for own in tallies])
    return Tally(replace(tallies[0].table, frame=frame, source=source), np.concatenate([own.cells for own in tallies]))


def tabulate(
    tallied: Tally, options: TableOptions, covariates: Sequence[str], chosen: list[Condition], lineages: Sequence[str]
) -> CellCounts:
    """Samples x cell types, of the rows that meet the `chosen` conditions."""
    table, cells, notes = tallied.table, tallied.cells, []
    labels = table.frame[[*options.sample_columns, options.cell_type_column]]
    enforce_size(labels.iloc[:, 0].nunique(), labels.iloc[:, -1].nunique(), table.source)
    sample, cell_type = name_samples(table, options.sample_columns), table.labels(options.cell_type_column, "cell type")
    labelled = ((sample != "") & (cell_type != "")).to_numpy(bool)
    if not labelled.any():
        raise UserError(f"{table.source}: no cell has all of {examples(labels.columns)}. Check these columns.")
    kept = passing(chosen, lambda name: table.frame[name], len(cells))
    if not kept.all():
        notes.append(f"{table.source}: subset and exclude keep {cells[kept].sum():,} of {cells.sum():,} cells.")
    if (kept & ~labelled).any():
        found = pd.Series(labels[kept & ~labelled].to_numpy().ravel())
        words = list(found[is_missing(found, table.real_labels)].unique())
        notes.append(missing_note(table.source, cells[kept & ~labelled].sum(), words))
    kept &= labelled

    rows, samples = pd.factorize(sample[kept].astype(object))
    columns, types = pd.factorize(cell_type[kept].astype(object))
    enforce_size(len(samples), len(types), table.source)
    counts = np.zeros((len(samples), len(types)), np.int64)
    np.add.at(counts, (rows, columns), cells[kept])
    table = replace(table, frame=table.frame.assign(**{ROW_NAMES: sample})[kept])
    return CellCounts(
        pd.DataFrame(counts, samples, types),
        table.source,
        _sample_covariates(table, options, covariates),
        notes,
        _ancestors(table, options.cell_type_column, lineages),
        deselected=tuple(sorted(set(sample[labelled].unique()) - set(samples))),
    )


def _varying(table: Table, within: str, column: str) -> pd.DataFrame:
    """The differing rows of the first label under `within` that has more than one value of `column`."""
    distinct = table.frame[[within, column]].drop_duplicates()
    repeated = distinct[within][distinct[within].duplicated().to_numpy()]
    return distinct[distinct[within].isin(repeated.iloc[:1]).to_numpy(bool)]


def _sample_covariates(table: Table, options: TableOptions, covariates: Sequence[str]) -> Table:
    constant, problems = [ROW_NAMES], Problems()
    for name in table.frame.columns.drop(ROW_NAMES):
        varying = _varying(table, ROW_NAMES, name)
        if varying.empty:
            constant.append(name)
        elif name in covariates:
            problems.add(
                f"{table.place(varying.index, name)}: it varies within sample {varying[ROW_NAMES].iloc[0]!r} "
                f"({examples(varying[name])}). A covariate has one value for each sample: correct it or, if each "
                f"part is a sample of its own, set sample_column: [{', '.join([*options.sample_columns, name])}]."
            )
    problems.raise_any()
    return replace(table, frame=table.frame[constant].drop_duplicates(ROW_NAMES))


def _ancestors(table: Table, cell_type: str, lineages: Sequence[str]) -> dict[str, tuple[str, ...]]:
    coarser = [header for name in lineages if (header := table.require("tree", name)) != cell_type]
    if not coarser:
        return {}
    table = replace(table, frame=table.frame.assign(**{name: table.labels(name, "lineage") for name in coarser}))
    for name in coarser:
        if len(varying := _varying(table, cell_type, name)):
            raise UserError(
                f"{table.place(varying.index, name)}: cell type {varying[cell_type].iloc[0]!r} lies in "
                f"{examples(varying[name])}. In a tree it has one parent: correct it, or take {name!r} out of tree."
            )
    rows = table.frame[[cell_type, *coarser]].drop_duplicates().to_numpy()
    return {own: tuple(filter(None, above)) for own, *above in rows}
