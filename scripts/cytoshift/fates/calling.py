"""Calls guides or clones for the cells of a table, in a study that has no matrix."""

from dataclasses import replace

import numpy as np

from cytoshift.clones.calling.calls import Calls
from cytoshift.clones.calling.sources import RawCounts, call_raw_counts, read_raw_counts
from cytoshift.config.calling import TableCallingJob
from cytoshift.config.fates import CloneCellOptions
from cytoshift.fates.cells import SAMPLE_HEADERS, DistinctCells, distinct_cells, read_cell_files
from cytoshift.io.clones.libraries import LIBRARY_HEADERS, ListedCells, could_be_libraries, find_libraries


def call_for_table(settings: TableCallingJob) -> tuple[Calls, RawCounts]:
    cells = _read_cells(settings)
    names_repeat = not cells.listed().barcodes.is_unique
    listed = (cells if names_repeat else _named_as_the_files(cells, settings)).listed()
    raw = read_raw_counts(listed, settings)

    libraries = find_libraries(replace(listed, names=[name or "unnamed" for name in listed.names]))
    for header in filter(None, map(cells.table.find, LIBRARY_HEADERS)):
        if could_be_libraries(labels := cells.table.labels(header, "library name")):
            libraries = libraries.split(labels, header)
    if not names_repeat:
        # The calls then need not name the samples, which each section may tell apart in its own way.
        as_one = ListedCells(listed.barcodes, np.zeros(len(listed.barcodes), int), ["1"], raw.counts.cells.source)
        raw = raw._replace(counts=replace(raw.counts, cells=as_one))
    return call_raw_counts(raw.counts, libraries, settings), raw


def _read_cells(settings: TableCallingJob) -> DistinctCells:
    options, wanted = CloneCellOptions(**settings.only(CloneCellOptions)), settings.sample_columns
    table = read_cell_files(settings.cells, options, wanted, (wanted or SAMPLE_HEADERS)[0])
    samples = [table.require("sample_column", name) for name in wanted]
    if not samples and (usual := table.find(*SAMPLE_HEADERS)):
        samples = [usual]
    return distinct_cells(table, samples, [], options, need_names=True)


def _named_as_the_files(cells: DistinctCells, settings: TableCallingJob) -> DistinctCells:
    """Hashed samples share a library, and then the files of counts bear the names in another column."""
    files = settings.barcodes or settings.guide_counts
    if isinstance(files, dict):
        headers = filter(None, map(cells.table.find, SAMPLE_HEADERS))
        for names in (cells.sample, *(cells.table.frame[header] for header in headers)):
            if set(files) <= set(names.unique()):
                return replace(cells, sample=names)
    return cells
