"""The results of testing clones against cell types."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

from cytoshift.results.bundle import Bundle
from cytoshift.results.tables import LOWER, P_ADJUSTED, P_VALUE, SIGNIFICANT, STATUS, UPPER, Column, ResultTable

if TYPE_CHECKING:
    import pandas as pd

SHUFFLE_CHECK, CONTROL_CHECK = "shuffled cell types", "controls against each other"

CLONE = Column("Clone", "The clone or guide.")
CELLS = Column("Cells", "Its cells that have a type, in samples where there are cells to compare them with.")
TEST_COLUMNS = {"pvalue": P_VALUE, "p_adjusted": P_ADJUSTED, "significant": SIGNIFICANT}
EFFECT_COLUMNS = {
    "cell_type": Column("Cell type", "The cell type."),
    "n1": CELLS,
    "observed": Column("Of this type", "How many of those cells are of this type."),
    "expected": Column("Expected", "How many would be, if they were like the cells that they are compared with."),
    "log2_odds_ratio": Column(
        "log2 odds ratio",
        "Above 0, the type is favoured; 1 doubles its odds. With none or all of the cells, only a bound is known.",
    ),
    "lower": LOWER,
    "upper": UPPER,
    **TEST_COLUMNS,
    "status": STATUS,
}
CHECK_COLUMNS = {
    "check": Column("Check", "Which check this is."),
    "verdict": Column("Verdict", "`passed`, `too few tests`, or `inflated`, which is a real problem."),
    "tests": Column("Tests", "The number of tests that it made."),
    "share_below_0.05": Column("Share below 0.05", "Of their p-values. At most 5% is expected."),
    "share_below_0.001": Column("Share below 0.001", "Of their p-values. At most 0.1% is expected."),
}

EFFECTS = ResultTable("effects.tsv", "Each clone and cell type.", {"clone": CLONE} | EFFECT_COLUMNS)
CLONES = ResultTable(
    "clones.tsv",
    "One test for each clone: does its mix of cell types differ at all?",
    {
        "clone": CLONE,
        "control": Column("Control", "Whether it is one of the controls."),
        "n1": CELLS,
        "n0": Column("Cells compared with", "The number of cells that they are compared with."),
        "favoured_type": Column("Favours", "For a significant clone, the type that is most clearly in excess."),
        **TEST_COLUMNS,
        "status": STATUS,
    },
)
ALTERATIONS = ResultTable(
    "alterations.tsv",
    "Each alteration and cell type, with clones as the replicates. The cells of a target's guides are pooled.",
    {
        "alteration": Column("Alteration", "What the clones share, or the guides' target."),
        "n_clones": Column("Clones", "The clones or guides that carry it."),
    }
    | EFFECT_COLUMNS,
    asked_by=lambda fates: fates.alterations,
)
COUPLING = ResultTable(
    "coupling.tsv",
    "Which cell types arise from the same clones. It has no rows for guides.",
    {
        "cell_type": Column("Cell type", "One of the two types."),
        "other_type": Column("Other type", "The other."),
        "shared_clones": Column("Clones with both", "The clones that have cells of both types."),
        "expected_clones": Column("Expected", "That number, if clones of these sizes drew their types by chance."),
        "log2_ratio": Column("log2 ratio", "Of the two numbers, each plus a half. Above 0, the types go together."),
        **TEST_COLUMNS,
    },
)
NULL_CHECKS = ResultTable("null_checks.tsv", "Tests where nothing should be found.", CHECK_COLUMNS)

FATE_TABLES = (EFFECTS, CLONES, ALTERATIONS, COUPLING, NULL_CHECKS)


class FateFacts(TypedDict):
    kind: str
    against: str
    covariates: list[str]
    fdr: float
    min_cells: int
    cells: int
    without_type: int
    without_clone: int  # among the cells that have a type
    set_aside: int  # cells of plainly biased clones, which no clone was compared with
    types: list[str]
    notes: list[str]


@dataclass(frozen=True, repr=False)
class FateAnalysis(Bundle):
    effects: pd.DataFrame
    clones: pd.DataFrame
    alterations: pd.DataFrame | None
    coupling: pd.DataFrame
    null_checks: pd.DataFrame
    facts: FateFacts
