"""Calls guides or clones for the cells of a table, in a study that has no matrix."""

from dataclasses import replace

import numpy as np

from cytoshift.clones.calling.calls import Calls
from cytoshift.clones.calling.sources import RawCounts, call_raw_counts, read_raw_counts
from cytoshift.config.calling import TableCallingJob
from cytoshift.config.fates import CloneCellOptions
from cytoshift.fates.cells import SAMPLE_HEADERS, distinct_cells, read_cell_files
from cytoshift.io.clones.libraries import LIBRARY_HEADERS, ListedCells, could_be_libraries, find_libraries


def call_for_table(settings: TableCallingJob) -> tuple[Calls, RawCounts]:
    options = CloneCellOptions(**settings.only(CloneCellOptions))
    wanted = settings.sample_columns
    table = read_cell_files(settings.cells, options, wanted, (wanted or SAMPLE_HEADERS)[0])
    samples = [table.require("sample_column", name) for name in wanted]
    if not samples and (usual := table.find(*SAMPLE_HEADERS)):
        samples = [usual]
    cells = distinct_cells(table, samples, [], options, need_names=True)
    listed = cells.listed()
    raw = read_raw_counts(listed, settings)

    libraries = find_libraries(listed)
    for header in filter(None, map(table.find, LIBRARY_HEADERS)):
        if could_be_libraries(labels := cells.table.labels(header, "library name")):
            libraries = libraries.split(labels, header)
    if listed.barcodes.is_unique:
        # Then the calls need not name the samples, which each section may tell apart in its own way.
        as_one = ListedCells(listed.barcodes, np.zeros(len(listed.barcodes), int), ["1"], raw.counts.cells.source)
        raw = raw._replace(counts=replace(raw.counts, cells=as_one))
    return call_raw_counts(raw.counts, libraries, settings), raw
