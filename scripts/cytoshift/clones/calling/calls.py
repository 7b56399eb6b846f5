"""Calls guides or lineage clones: the one path that the workflow and the Python functions share."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cytoshift.clones.calling.judge import Judgement, judge_entries
from cytoshift.clones.calling.lineages import Lineages, find_lineages
from cytoshift.clones.calling.misreads import merge_misreads
from cytoshift.errors import UserError, examples
from cytoshift.io.clones.libraries import LIBRARY, Libraries
from cytoshift.io.clones.tag_counts import TagCounts
from cytoshift.results.calling import GUIDE_ID

_NEARLY_CERTAIN = 0.999


@dataclass(frozen=True)
class Calls:
    counts: TagCounts  # for barcodes, after their correction
    libraries: Libraries
    min_umis: int | None
    judgement: Judgement
    assignments: pd.DataFrame
    lineages: Lineages | None = None
    umis_changed: dict[str, int] = field(default_factory=dict)  # by the reason

    @property
    def unusable_libraries(self) -> list[str]:
        return [name for name, usable in zip(self.libraries.names, self.judgement.usable, strict=True) if not usable]


def cell_of_entries(counts: TagCounts) -> np.ndarray:
    return np.repeat(np.arange(counts.umis.shape[0], dtype=np.int32), np.diff(counts.umis.indptr))


def cell_table(counts: TagCounts, cell: np.ndarray, columns: dict[str, object]) -> pd.DataFrame:
    """Names the cells so that the table can be matched to the matrices again."""
    table = pd.DataFrame({"cell": counts.cells.barcodes[cell]} | columns)
    if len(counts.cells.names) > 1:
        table[LIBRARY] = pd.Index(counts.cells.names)[counts.cells.library[cell]]
    return table


def clone_names(count: int) -> pd.Index:
    return pd.Index([f"clone_{number}" for number in range(1, count + 1)])


def guide_calls(counts: TagCounts, libraries: Libraries, min_umis: int | None) -> Calls:
    judgement = judge_entries(counts.umis, libraries, min_umis, "guide", counts.cells.source)
    entry = np.flatnonzero(judgement.accepted)
    guide = counts.umis.indices[entry]
    columns = {
        "clone": counts.tags[guide],
        "umis": counts.umis.data[entry],
        "probability": judgement.real[entry].astype(float).round(4),
        GUIDE_ID: counts.tag_ids[guide],
    }
    return Calls(counts, libraries, min_umis, judgement, cell_table(counts, cell_of_entries(counts)[entry], columns))


def clone_calls(counts: TagCounts, libraries: Libraries, min_umis: int | None, whitelist: pd.Index | None) -> Calls:
    counts, umis_changed = _corrected(counts, whitelist)
    judgement = judge_entries(counts.umis, libraries, min_umis, "barcode", counts.cells.source)
    entry_cell = cell_of_entries(counts)
    if min_umis:
        real, singles = judgement.accepted * _NEARLY_CERTAIN, np.zeros(counts.umis.nnz, bool)
    else:
        real, singles = judgement.real, (counts.umis.data == 1) & judgement.usable[libraries.of_cell][entry_cell]
    lineages = find_lineages(counts.umis, real, singles)
    cell = np.flatnonzero(lineages.clone >= 0)
    if not len(cell):
        raise UserError(
            f"{counts.cells.source}: no two cells share their barcodes, so there are no clones. Check that the cells "
            "had time to divide after they were barcoded, and that the barcodes are not UMIs or cell barcodes."
        )
    entry = np.flatnonzero(lineages.clone[entry_cell] >= 0)
    held = lineages.held[lineages.clone[entry_cell[entry]], counts.umis.indices[entry]] > 0
    umis = np.bincount(entry_cell[entry], counts.umis.data[entry] * held, len(lineages.clone))
    columns = {
        "clone": clone_names(lineages.held.shape[0])[lineages.clone[cell]],
        "umis": umis[cell].astype(int),
        "probability": lineages.probability[cell].round(4),
    }
    return Calls(counts, libraries, min_umis, judgement, cell_table(counts, cell, columns), lineages, umis_changed)


def _corrected(counts: TagCounts, whitelist: pd.Index | None) -> tuple[TagCounts, dict[str, int]]:
    if not counts.umis.nnz:
        return counts, {}
    listed = None if whitelist is None else counts.tags.astype(whitelist.dtype).isin(whitelist)
    umis = merge_misreads(counts.umis, counts.tags, listed)
    moved = int(abs(umis - counts.umis).sum()) // 2
    changed = {"had a misread barcode, and were given to the right one": moved}
    if whitelist is not None and listed is not None:
        unlisted = ~listed[umis.indices]
        lost = int(umis.data[unlisted].sum())
        if 2 * lost > umis.data.sum():
            commonest = counts.tags[np.argsort(-umis.sum(axis=0) * ~listed)[:2]]
            raise UserError(
                f"whitelist: it lacks the barcodes of most UMIs of {counts.cells.source}, such as "
                f"{examples(commonest)}; it has {examples(whitelist[-2:])}. Give the list of this library, spelt on "
                "the same strand, or remove whitelist."
            )
        changed["had a barcode that is not on the whitelist"] = lost
        umis.data[unlisted] = 0
        umis.eliminate_zeros()
    return replace(counts, umis=umis), changed
