"""Cell Ranger's matrices: folders of every version, and .h5 files."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import h5py
import pandas as pd
from scipy.io import mmread
from threadpoolctl import threadpool_limits

from cytoshift.errors import UserError, examples
from cytoshift.io.files import open_bytes, reading
from cytoshift.io.matrices.entries import Entries, compressed_slabs
from cytoshift.io.matrices.library import Library, enforce_shape, feature_table
from cytoshift.io.matrices.tenx_files import folder_files
from cytoshift.io.tables.text import read_text

_CHUNK_BYTES = 24_000_000


def open_folder(folder: Path) -> Library:
    matrix, barcode_file, feature_file = folder_files(folder)
    with reading(matrix, "a Matrix Market file"), open_bytes(matrix) as stream:
        rows, columns, _ = _size_line(stream, matrix)
    enforce_shape(columns, min(rows, columns), str(matrix))
    barcodes, features = _fields(barcode_file, "\t"), _fields(feature_file, "\t;, ")
    by_gene = (rows, columns) == (len(features), len(barcodes))
    if not by_gene and (columns, rows) != (len(features), len(barcodes)):
        raise UserError(
            f"{matrix}: it has {rows:,} rows and {columns:,} columns, but {feature_file.name} has {len(features):,} "
            f"lines and {barcode_file.name} {len(barcodes):,}. One file is truncated, has a header, or is from "
            "another run. Copy all three again."
        )

    def slabs() -> Iterator[Entries]:
        for slab in _market_slabs(matrix):
            yield slab if by_gene else Entries(slab.gene, slab.cell, slab.value)

    table = feature_table(features[0], features.get(1), features.get(2))
    return Library(str(matrix), pd.Index(barcodes[0], dtype=object), table, slabs)


def _fields(path: Path, separators: str) -> pd.DataFrame:
    with reading(path, "a list of barcodes or features"):
        lines = [line for line in read_text(path).splitlines() if line.strip(" \t;,")]
        separator = next((own for own in separators if all(own in line.strip() for line in lines)), "\t")
        rows = (line.split(None, 2) if separator == " " else line.split(separator) for line in lines)
        fields = pd.DataFrame([[field.strip().strip('"') for field in row] for row in rows], dtype=object)
    if fields.empty or fields.iloc[:, :3].isna().any(axis=None):
        raise UserError(f"{path}: it is empty, or some lines lack a field, so it may be truncated. Copy it again.")
    return fields


def _size_line(stream: BinaryIO, path: Path) -> tuple[int, int, int]:
    banner = stream.readline(1000).decode("utf-8-sig").lower().split()
    if banner[:3] + banner[4:] != ["%%matrixmarket", "matrix", "coordinate", "general"] or banner[3] == "pattern":
        raise UserError(
            f"{path}, line 1: expected '%%MatrixMarket matrix coordinate integer general'. Export it again."
        )
    while (line := stream.readline()).startswith(b"%") or line.isspace():
        pass
    rows, columns, entries = map(int, line.split())
    return rows, columns, entries


def _market_slabs(path: Path) -> Iterator[Entries]:
    """SciPy reads only whole files, so each run of lines is given a header of its own."""
    with reading(path, "a Matrix Market file"), open_bytes(path) as stream, threadpool_limits(1):
        rows, columns, promised = _size_line(stream, path)
        found = 0
        while chunk := (stream.read(_CHUNK_BYTES) + stream.readline()).strip():
            lines = chunk.count(b"\n") + 1
            header = f"%%MatrixMarket matrix coordinate real general\n{rows} {columns} {lines}\n"
            part = mmread(io.BytesIO(b"".join([header.encode(), chunk, b"\n"])), spmatrix=False)
            found += lines
            yield Entries(part.col, part.row, part.data)
        if found != promised:
            raise UserError(
                f"{path}: its header promises {promised:,} entries but it holds {found:,}, so it is truncated "
                "or damaged. Copy it again."
            )


def open_h5(path: Path, genome: str | None) -> Library:
    with reading(path, "a 10x .h5 file"), h5py.File(path) as file:
        groups = [name for name, group in file.items() if isinstance(group, h5py.Group) and "barcodes" in group]
        if not groups:
            raise UserError(f"{path}: it holds no Cell Ranger matrix. If it is an AnnData file, name it .h5ad.")
        if len(groups) > 1 and genome not in groups:
            raise UserError(f"{path}: it holds several genomes, {examples(groups)}. Set genome to one of them.")
        name = genome if len(groups) > 1 else groups[0]
        group = file[name]
        enforce_shape(len(group["barcodes"]), int(group["shape"][0]), str(path))
        keys = (
            ("features/id", "features/name", "features/feature_type")
            if "features" in group
            else ("genes", "gene_names")
        )
        features = feature_table(*(group[key].asstr("utf-8")[:] for key in keys))
        barcodes = pd.Index(group["barcodes"].asstr("utf-8")[:], dtype=object)

    def slabs() -> Iterator[Entries]:
        with reading(path, "a 10x .h5 file"), h5py.File(path) as file:
            own = file[name]
            yield from compressed_slabs(own["indptr"], own["indices"], own["data"], by_cell=True)

    return Library(str(path), barcodes, features, slabs)
