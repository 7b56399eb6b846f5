"""What the calling of guides or lineage clones hands over, and its tables."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cytoshift.results.bundle import Bundle, load_parts
from cytoshift.results.tables import Column, ResultTable

if TYPE_CHECKING:
    import pandas as pd

GUIDE_ID = "guide_id"
# A guide's status.
GUIDE_OK, GUIDE_MISSING, GUIDE_FAILED, GUIDE_WEAK = "ok", "missing", "failed", "weak"
NO_SIGNAL = "no usable signal"


def _table(file: str, about: str, **columns: Column) -> ResultTable:
    """Without `assignments`, only the matrix can tell whether its obs has the clones."""
    return ResultTable(file, about, columns, depends_on_data=True)


_CELL = Column("Cell", "The cell's barcode, as in the matrix, or in `cells` where there is none.")
_MATRIX = Column("Library", "The cell's matrix, if there are several; or its sample, if the names in `cells` repeat.")

ASSIGNMENTS = _table(
    "assignments.tsv",
    "When cytoshift called them: a row for each cell and guide, or for each cell in a clone. A later run can take it "
    "as `assignments`.",
    cell=_CELL,
    clone=Column("Guide or clone", "The guide's name, or the clone's. Clones are numbered from the largest."),
    umis=Column("UMIs", "The cell's UMIs of that guide, or of that clone's barcodes."),
    probability=Column("Probability", "That the cell carries the guide, or is a single cell of the clone."),
    guide_id=Column("Guide ID", "For guides: the ID in the list of features. It marks the table as one of guides."),
    library=_MATRIX,
)
CALLED_CELLS = _table(
    "calling_cells.tsv",
    "Every cell, with what was found in it.",
    cell=_CELL,
    calls=Column("Guides or barcodes", "How many the cell was found to carry."),
    umis=Column("Their UMIs", "The UMIs of those."),
    stray_umis=Column("Other UMIs", "The cell's other guide or barcode UMIs."),
    outcome=Column("Outcome", "What the cell was given, or why it was given nothing."),
    library=_MATRIX,
)
CALLED_LIBRARIES = _table(
    "calling_libraries.tsv",
    "Signal and noise in each sequencing library.",
    library=Column("Library", "The sequencing library."),
    cells=Column("Cells", "Its cells."),
    with_none=Column("With none", "The share of cells with no guide, or no barcode."),
    with_one=Column("With one", "The share with one."),
    with_several=Column("With several", "The share with more than one."),
    median_umis=Column("Typical UMIs", "The median UMIs of a guide or barcode in a cell that carries it."),
    fewest_umis=Column("Fewest UMIs", "The smallest count that was accepted."),
    stray_share=Column("Stray UMIs", "The share of all UMIs that were not accepted."),
    expected_false=Column("Expected wrong", "The share of the accepted counts that the model expects to be stray."),
    status=Column("Status", f"`ok`, or `{NO_SIGNAL}`, in which case its cells were given nothing."),
)
CALLED_GUIDES = _table(
    "calling_guides.tsv",
    "For guides: each one's cells and UMIs.",
    guide=Column("Guide", "Its name."),
    cells=Column("Cells", "The cells that carry it."),
    cells_alone=Column("Cells with no other", "Those of them that carry no other guide."),
    median_umis=Column("Typical UMIs", "Its median UMIs in its cells."),
    stray_umis=Column("Stray UMIs", "Its UMIs in all other cells."),
    status=Column(
        "Status",
        "`missing`: it has no UMI. `failed`: it has UMIs, but no cell could be given it. `weak`: its typical UMIs are "
        "under a quarter of other guides', so some of its cells are likely missed. Otherwise `ok`.",
    ),
)
CALLED_CLONES = _table(
    "calling_clones.tsv",
    "For lineage barcodes: each clone's cells and barcodes.",
    clone=Column("Clone", "Its name."),
    cells=Column("Cells", "Its cells."),
    libraries=Column("Libraries", "The number of libraries that they come from."),
    n_barcodes=Column("Barcodes", "How many it holds. A clone with one could be two that drew the same barcode."),
    barcodes=Column("Sequences", "Its barcodes, separated by spaces, the most often seen first."),
)
CALLED_UMIS = _table(
    "calling_umis.tsv",
    "Signal against noise: how many counts of each size were accepted, over all cells and guides or barcodes.",
    umis_from=Column("UMIs, from", "The smallest count of the row."),
    umis_to=Column("UMIs, to", "The largest."),
    accepted=Column("Accepted", "Counts of that size that were taken as carried by the cell."),
    stray=Column("Stray", "Those that were not."),
)
LEFT_OUT = _table(
    "calling_left_out.tsv",
    "What was left out or corrected, and why.",
    number=Column("Number", "How many."),
    what=Column("Of", "Cells or UMIs."),
    reason=Column("Why", "The reason."),
)
CALLING_TABLES = [ASSIGNMENTS, CALLED_CELLS, CALLED_LIBRARIES, CALLED_GUIDES, CALLED_CLONES, CALLED_UMIS, LEFT_OUT]


@dataclass(frozen=True, repr=False)
class CallingResult(Bundle):
    kind: Literal["guides", "clones"]
    min_umis: int | None
    cells_with: list[int]  # 0, 1, 2, ... guides or barcodes
    assigned_cells: int
    median_umis: float
    stray_share: float
    expected_false: float  # the share of the assignments
    libraries: pd.DataFrame
    groups: pd.DataFrame  # a row for each guide, or for each clone
    umis: pd.DataFrame
    left_out: pd.DataFrame

    @classmethod
    def load(cls, path: Path) -> Any:
        """None for an empty bundle, which says that the matrix's obs had the clones."""
        parts = load_parts(path)
        return cls(**parts) if parts else None
