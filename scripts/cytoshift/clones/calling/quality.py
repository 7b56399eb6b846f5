"""The tables that say how well the calling went."""

import numpy as np
import pandas as pd

from cytoshift.clones.calling.calls import Calls, cell_of_entries, cell_table, clone_names
from cytoshift.clones.calling.lineages import Lineages, Outcome
from cytoshift.results import calling as declared
from cytoshift.results.calling import CallingResult

_WEAK_SHARE = 1 / 4
_FEWEST_CELLS_TO_BE_WEAK = 3
_IN_UNUSABLE_LIBRARY = "in a library with no usable counts"
_GUIDE_OUTCOMES = ["no guide UMI", "only stray UMIs", "one guide", "several guides"]
_LINEAGE_OUTCOMES = {
    Outcome.IN_CLONE: "in a clone",
    Outcome.NO_BARCODE: "no barcode above the noise",
    Outcome.ALONE: "the only cell of its clone",
    Outcome.DOUBLET: "barcodes of two clones, as in a doublet",
    Outcome.UNCERTAIN: "too little evidence for one clone",
    Outcome.COMMON_BARCODE: "only a barcode that several clones share",
}
_ASSIGNED = (*_GUIDE_OUTCOMES[2:], _LINEAGE_OUTCOMES[Outcome.IN_CLONE])


def describe_calls(calls: Calls, foreign_cells: int = 0) -> tuple[CallingResult, pd.DataFrame]:
    """Also gives the table of cells. `foreign_cells` had counts, but are not among the study's."""
    umis, accepted = calls.counts.umis.data, calls.judgement.accepted
    cell = cell_of_entries(calls.counts)
    cells = _cells(calls, cell)
    kept = pd.DataFrame(
        {
            "library": calls.libraries.of_cell[cell[accepted]],
            "tag": calls.counts.umis.indices[accepted],
            "umis": umis[accepted],
            "false": 1 - calls.judgement.real[accepted].astype(float),
            "alone": cells["calls"].to_numpy()[cell[accepted]] == 1,
        }
    )
    result = CallingResult(
        kind="clones" if calls.lineages else "guides",
        min_umis=calls.min_umis,
        cells_with=np.bincount(cells["calls"], minlength=3).tolist(),
        assigned_cells=int(cells["outcome"].isin(_ASSIGNED).sum()),
        median_umis=float(kept["umis"].median()),
        stray_share=float(1 - kept["umis"].sum() / umis.sum()),
        expected_false=float(1 - calls.assignments["probability"].mean()),
        libraries=_libraries(calls, cells, kept),
        groups=_clones(calls, calls.lineages) if calls.lineages else _guides(calls, kept),
        umis=_umi_sizes(umis, accepted),
        left_out=_left_out(calls, cells, foreign_cells),
    )
    return result, cells


def _cells(calls: Calls, cell: np.ndarray) -> pd.DataFrame:
    umis, accepted = calls.counts.umis, calls.judgement.accepted
    n_calls = np.bincount(cell[accepted], minlength=umis.shape[0])
    own_umis, all_umis = np.bincount(cell[accepted], umis.data[accepted], umis.shape[0]).astype(int), umis.sum(axis=1)
    if calls.lineages:
        outcomes, outcome = [_LINEAGE_OUTCOMES[own] for own in Outcome], calls.lineages.outcome
    else:
        outcomes, outcome = _GUIDE_OUTCOMES, (all_umis > 0) + np.minimum(n_calls, 2)
    outcome = np.where(calls.judgement.usable[calls.libraries.of_cell], outcome, len(outcomes))
    columns = {
        "calls": n_calls,
        "umis": own_umis,
        "stray_umis": all_umis - own_umis,
        "outcome": pd.Index([*outcomes, _IN_UNUSABLE_LIBRARY])[outcome],
    }
    return cell_table(calls.counts, np.arange(umis.shape[0]), columns)


def _libraries(calls: Calls, cells: pd.DataFrame, kept: pd.DataFrame) -> pd.DataFrame:
    of_cell, by_library = calls.libraries.of_cell, kept.groupby("library")
    totals = cells[["umis", "stray_umis"]].groupby(of_cell).sum()
    return pd.DataFrame(
        {
            "library": pd.Series(calls.libraries.names),
            "cells": pd.Series(np.bincount(of_cell, minlength=len(calls.libraries.names))),
            "with_none": (cells["calls"] == 0).groupby(of_cell).mean(),
            "with_one": (cells["calls"] == 1).groupby(of_cell).mean(),
            "with_several": (cells["calls"] > 1).groupby(of_cell).mean(),
            "median_umis": by_library["umis"].median(),
            "fewest_umis": by_library["umis"].min(),
            "stray_share": totals["stray_umis"] / totals.sum(axis=1),
            "expected_false": by_library["false"].mean(),
            "status": pd.Series(np.where(calls.judgement.usable, "ok", declared.NO_SIGNAL)),
        }
    ).reset_index(drop=True)


def _guides(calls: Calls, kept: pd.DataFrame) -> pd.DataFrame:
    n_guides = len(calls.counts.tags)
    cells, alone, own_umis = (
        np.bincount(kept["tag"], weights, n_guides).astype(int) for weights in (None, kept["alone"], kept["umis"])
    )
    median = kept.groupby("tag")["umis"].median().reindex(range(n_guides)).to_numpy()
    all_umis = calls.counts.umis.sum(axis=0)
    weak = (cells >= _FEWEST_CELLS_TO_BE_WEAK) & (median < _WEAK_SHARE * np.nanmedian(median))
    status = np.select(
        [all_umis == 0, cells == 0, weak],
        [declared.GUIDE_MISSING, declared.GUIDE_FAILED, declared.GUIDE_WEAK],
        declared.GUIDE_OK,
    )
    return pd.DataFrame(
        {
            "guide": calls.counts.tags,
            "cells": cells,
            "cells_alone": alone,
            "median_umis": median,
            "stray_umis": all_umis - own_umis,
            "status": status,
        }
    )


def _clones(calls: Calls, lineages: Lineages) -> pd.DataFrame:
    held, inside = lineages.held.tocoo(), lineages.clone >= 0
    names = calls.counts.tags[held.col[np.lexsort((-held.data, held.row))]].to_numpy(object)
    libraries = pd.Series(calls.libraries.of_cell[inside]).groupby(lineages.clone[inside])
    return pd.DataFrame(
        {
            "clone": clone_names(held.shape[0]),
            "cells": libraries.size().to_numpy(),
            "libraries": libraries.nunique().to_numpy(),
            "n_barcodes": np.diff(lineages.held.indptr),
            "barcodes": [" ".join(own) for own in np.split(names, lineages.held.indptr[1:-1])],
        }
    )


def _umi_sizes(umis: np.ndarray, accepted: np.ndarray) -> pd.DataFrame:
    """In bins that are whole numbers wide, and about three to each doubling."""
    edges = np.unique(np.round(2 ** (np.arange(3 * np.log2(umis.max() + 1) + 2) / 3))).astype(int)
    edges = edges[: np.searchsorted(edges, umis.max(), side="right") + 1]
    kept, stray = (np.histogram(umis[own], edges - 0.5)[0] for own in (accepted, ~accepted))
    return pd.DataFrame({"umis_from": edges[:-1], "umis_to": edges[1:] - 1, "accepted": kept, "stray": stray})


def _left_out(calls: Calls, cells: pd.DataFrame, foreign_cells: int) -> pd.DataFrame:
    unassigned = cells["outcome"][~cells["outcome"].isin(_ASSIGNED)].value_counts()
    rows = [(number, "cells", reason) for reason, number in unassigned.items()]
    rows.append((foreign_cells, "cells", "counted, but not among the study's cells"))
    rows += [(number, "UMIs", reason) for reason, number in calls.umis_changed.items()]
    rows.append((cells["stray_umis"].sum(), "UMIs", "stray, or too few to be sure of"))
    table = pd.DataFrame(rows, columns=list(declared.LEFT_OUT.columns))
    return table[table["number"] > 0].reset_index(drop=True)
