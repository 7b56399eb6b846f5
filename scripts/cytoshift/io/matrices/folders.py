"""Matrices in Matrix Market files, with their lists of barcodes and features."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cytoshift.errors import UserError
from cytoshift.io.files import reading
from cytoshift.io.matrices.entries import Entries
from cytoshift.io.matrices.features import GENE_EXPRESSION, GUIDE_CAPTURE, feature_table, usual_type
from cytoshift.io.matrices.folder_files import MatrixFiles, folder_files
from cytoshift.io.matrices.library import Library, enforce_shape
from cytoshift.io.matrices.market import market_shape, market_slabs
from cytoshift.io.tables.read_table import read_table
from cytoshift.io.tables.table import TEXT
from cytoshift.io.tables.text import read_text


def open_folder(folder: Path, feature_type: str) -> Library:
    found = folder_files(folder)
    library = _open(found[-1] if usual_type(feature_type) == GUIDE_CAPTURE else found[0])
    return replace(library, types_apart=(GENE_EXPRESSION, GUIDE_CAPTURE)) if len(found) > 1 else library


def _open(files: MatrixFiles) -> Library:
    rows, columns = market_shape(files.matrix)
    enforce_shape(max(rows, columns), min(rows, columns), str(files.matrix))
    features, cells = _features(files), None
    if files.barcodes is None:
        barcodes = pd.RangeIndex(1, rows + 1).astype(str)
    elif files.platform == "parse":
        cells = read_table(files.barcodes, ["bc_wells", "cell_barcode", "sample"])
        barcodes = cells.frame[cells.require("the header", "bc_wells", "cell_barcode")]
    else:
        barcodes = _fields(files.barcodes, "\t")[0]

    # Where both would fit, the platform decides.
    fits_by_gene, fits_by_cell = (
        (len(features), len(barcodes)) == shape for shape in ((rows, columns), (columns, rows))
    )
    by_gene = fits_by_gene and (files.platform == "10x" or not fits_by_cell)
    if not (fits_by_gene or fits_by_cell):
        raise UserError(
            f"{files.matrix}: it has {rows:,} rows and {columns:,} columns, but {files.features.name} has "
            f"{len(features):,} lines and there are {len(barcodes):,} barcodes. One file is truncated, has a header, "
            "or is from another run. Copy all three again."
        )

    def slabs() -> Iterator[Entries]:
        for slab in market_slabs(files.matrix):
            yield slab if by_gene else Entries(slab.gene, slab.cell, slab.value)

    obs = None if cells is None else lambda _: cells
    note = (
        "" if files.barcodes else f"{files.matrix}: without cell_metadata.csv, its cells are named 1, 2, 3 and so on."
    )
    return Library(str(files.matrix), pd.Index(barcodes, dtype=object), features, slabs, obs, note)


def _features(files: MatrixFiles) -> pd.DataFrame:
    if files.platform == "kallisto":
        ids = _fields(files.features, "\t")[0]
        with reading(files.symbols or files.features, "a list of genes"):
            # A gene without a symbol has an empty line.
            symbols = read_text(files.symbols).removesuffix("\n").split("\n") if files.symbols else ids
            return feature_table(ids, [symbol or own for symbol, own in zip(symbols, ids, strict=True)])
    if files.platform == "10x":
        fields = _fields(files.features, "\t;, ")
        return feature_table(fields[0], fields.get(1), fields.get(2, GENE_EXPRESSION))
    table = read_table(files.features, ["gene_id", "gene_name", "genome"])
    ids, names = (table.frame[table.require("the header", name)] for name in ("gene_id", "gene_name"))
    if files.holds_guides:  # whose IDs are only a running number
        return feature_table(names, names, GUIDE_CAPTURE, aliases=ids)
    return feature_table(ids, names, genomes=table.frame.get("genome"))


def _fields(path: Path, separators: str) -> pd.DataFrame:
    """The first three fields of each line, or as many as there are."""
    with reading(path, "a list of barcodes or features"):
        lines = pc.split_pattern(pa.array([read_text(path)], pa.large_string()), "\n").flatten()
        lines = pc.utf8_trim_whitespace(lines.filter(pc.not_equal(pc.utf8_trim(lines, " \t;,"), "")))
        enforce_shape(len(lines), 0, str(path))
        separator = next((own for own in separators if pc.all(pc.match_substring(lines, own)).as_py()), "\t")
        rows = pc.utf8_split_whitespace(lines, max_splits=2) if separator == " " else pc.split_pattern(lines, separator)
        widths = np.minimum(pc.list_value_length(rows), 3)
        if not len(widths) or widths.min() < widths.max():
            raise UserError(f"{path}: it is empty, or some lines lack a field, so it may be truncated. Copy it again.")
        fields = (pc.utf8_trim(pc.list_element(rows, place), ' \t"') for place in range(widths[0]))
        return pd.DataFrame({place: pd.array(own, TEXT) for place, own in enumerate(fields)})
