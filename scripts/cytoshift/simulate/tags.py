"""Raw UMI counts of guides and of lineage barcodes, with the truth behind them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from cytoshift.config.tag_simulation import GuideParameters, LineageParameters, TagParameters

_BASES = np.frombuffer(b"ACGT", np.uint8)


class Carried(NamedTuple):
    """A row for each tag of each cell."""

    cell: np.ndarray
    tag: np.ndarray


class BarcodeCounts(NamedTuple):
    umis: pd.DataFrame  # cell (by number), barcode and umis
    doublet: np.ndarray
    seen: np.ndarray  # whether the cell shows any barcode that it holds


def draw_guides(n_cells: int, parameters: GuideParameters, rng: np.random.Generator) -> Carried:
    """Cells were selected for carrying a guide, but some that carry none slip through."""
    number = 1 + rng.poisson(parameters.guides_per_cell - 1, n_cells)
    number[rng.random(n_cells) < parameters.untagged] = 0
    cell = np.repeat(np.arange(n_cells), number)
    guide = _from_library(parameters.n_guides, parameters.library_spread, len(cell), rng)
    return _distinct(cell, guide, parameters.n_guides)


def count_umis(
    carried: Carried, shape: tuple[int, int], parameters: TagParameters, rng: np.random.Generator
) -> sparse.csr_array:
    """Cells x tags: the UMIs of the carried tags, and stray ones."""
    n_cells, n_tags = shape
    depth, strength = (_log_normal(spread, n, rng) for spread, n in ((0.5, n_cells), (0.5, n_tags)))
    theta = parameters.umi_theta
    mean = parameters.umis * depth[carried.cell] * strength[carried.tag]
    umis = rng.poisson(mean * rng.gamma(theta, 1 / theta, len(mean)))

    cell_total, tag_total = np.bincount(carried.cell, umis, n_cells), np.bincount(carried.tag, umis, n_tags)
    ambient = cell_total.mean() * _log_normal(parameters.stray_spread, n_cells, rng)
    stray_mean = parameters.stray / (1 - parameters.stray) * (ambient + cell_total) / 2
    stray_cell = np.repeat(np.arange(n_cells), rng.poisson(stray_mean / parameters.burst))
    soup = (tag_total + 1e-9) * _log_normal(parameters.stray_spread, n_tags, rng)
    stray_tag = rng.choice(n_tags, len(stray_cell), p=soup / soup.sum())
    stray_umis = rng.geometric(1 / parameters.burst, len(stray_cell))

    places = np.r_[carried.cell, stray_cell].astype(np.int32), np.r_[carried.tag, stray_tag].astype(np.int32)
    counts = sparse.csr_array((np.r_[umis, stray_umis].astype(np.int32), places), shape=shape)
    counts.eliminate_zeros()
    return counts


def draw_lineages(n_cells: int, parameters: LineageParameters, rng: np.random.Generator) -> np.ndarray:
    """Each cell's clone. Clones differ widely in size."""
    return _from_library(parameters.n_clones, parameters.size_spread, n_cells, rng)


def count_barcodes(clone: np.ndarray, parameters: LineageParameters, rng: np.random.Generator) -> BarcodeCounts:
    n_cells, n_clones = len(clone), clone.max() + 1
    owner = np.repeat(np.arange(n_clones), 1 + rng.poisson(parameters.barcodes_per_clone - 1, n_clones))
    n_library = parameters.library_size or 20 * len(owner)
    used, barcode = np.unique(_from_library(n_library, parameters.library_spread, len(owner), rng), return_inverse=True)
    barcodes_of = sparse.csr_array((np.ones(len(owner)), (owner, barcode)))

    doublet = rng.random(n_cells) < parameters.doublets
    droplet = np.r_[np.arange(n_cells), np.flatnonzero(doublet)]
    inside = np.r_[clone, rng.choice(clone, doublet.sum())]
    held = barcodes_of[inside].tocoo()
    caught = rng.random(held.nnz) >= parameters.dropout
    carried = Carried(droplet[held.row[caught]], held.col[caught])
    by_cell = count_umis(carried, (n_cells, len(used)), parameters, rng)
    counts, counts_of_carried = by_cell.tocoo(), by_cell[carried.cell, carried.tag]

    sequences = rng.integers(4, size=(len(used), parameters.barcode_length), dtype=np.uint8)
    misread_umis = rng.binomial(counts.data, parameters.misreads)
    source = np.repeat(np.arange(counts.nnz), misread_umis)
    misread = sequences[counts.col[source]]
    position = np.arange(len(source)), rng.integers(parameters.barcode_length, size=len(source))
    misread[position] = (misread[position] + rng.integers(1, 4, len(source))) % 4
    codes, names = pd.factorize(np.r_[_spelt(sequences), _spelt(misread)])
    places = np.r_[counts.row, counts.row[source]], np.r_[codes[counts.col], codes[len(used) :]]
    read = sparse.csr_array((np.r_[counts.data - misread_umis, np.ones(len(source), int)], places))
    read.eliminate_zeros()
    rows = read.tocoo()
    table = pd.DataFrame({"cell": rows.row, "barcode": names[rows.col], "umis": rows.data})
    return BarcodeCounts(table, doublet, np.bincount(carried.cell, counts_of_carried, n_cells) > 0)


def _spelt(sequences: np.ndarray) -> np.ndarray:
    return _BASES[sequences].view(f"S{sequences.shape[1]}").ravel().astype(str).astype(object)


def _log_normal(spread: float, size: int, rng: np.random.Generator) -> np.ndarray:
    """With a mean of one."""
    return rng.lognormal(-(spread**2) / 2, spread, size)


def _from_library(n_members: int, spread: float, draws: int, rng: np.random.Generator) -> np.ndarray:
    abundance = _log_normal(spread, n_members, rng)
    return rng.choice(n_members, draws, p=abundance / abundance.sum())


def _distinct(cell: np.ndarray, tag: np.ndarray, n_tags: int) -> Carried:
    return Carried(*np.divmod(np.unique(cell * n_tags + tag), n_tags))
