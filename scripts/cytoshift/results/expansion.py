"""The results of comparing clone sizes between conditions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

from cytoshift.results.bundle import Bundle
from cytoshift.results.fates import CHECK_COLUMNS, TEST_COLUMNS
from cytoshift.results.tables import LOWER, STATUS, UPPER, Column, ResultTable

if TYPE_CHECKING:
    import pandas as pd

REDRAW_CHECK, SPLIT_CHECK = "cells shuffled between samples", "replicates against each other"
REPLICATES, COUNTING_ONLY = "replicates", "counting noise only"
COUNTING_ONLY_WARNING = (
    "There are no replicates, so only counting noise is allowed for. A significant clone differs between these very "
    "samples, but two repeats of one condition might differ as much. It does not show that the condition is the cause."
)

CLONE = Column("Clone", "The clone.")
SAMPLE = Column("Sample", "The sample.")

EFFECTS = ResultTable(
    "effects.tsv",
    "Each clone's change in each comparison.",
    {
        "term": Column("Term", "The term of the formula."),
        "level": Column("Level", "The group of interest, or the unit of a number."),
        "baseline": Column("Compared with", "The group that it is compared with."),
        "within": Column("Within", "The levels at which interacting covariates are held."),
        "clone": CLONE,
        "cells": Column("Cells", "The clone's cells in all samples."),
        "share_in_level": Column("Share", "Its share of the cells in clones, in the group of interest."),
        "share_in_baseline": Column("Share in the baseline", "The same, in the group that it is compared with."),
        "log2_fold_change": Column(
            "log2 fold change",
            "Against the typical clone: 1 is a doubling. With no cell on one side, what half a cell would give.",
        ),
        "lower": LOWER,
        "upper": UPPER,
        **TEST_COLUMNS,
        "status": STATUS,
        "noise": Column(
            "Judged against",
            f"`{REPLICATES}`, or `{COUNTING_ONLY}`: the samples differ, but a repeat might differ as much.",
        ),
    },
)
SIZES = ResultTable(
    "sizes.tsv",
    "Each clone's cells in each sample where it has any.",
    {
        "clone": CLONE,
        "sample": SAMPLE,
        "cells": Column("Cells", "The clone's cells in this sample."),
        "share": Column("Share", "Of the sample's cells in clones."),
    },
)
DIVERSITY = ResultTable(
    "diversity.tsv",
    "Each sample's clonal diversity. Samples with fewer cells than the common depth have no value at that depth.",
    {
        "sample": SAMPLE,
        "cells": Column("Cells in clones", "A cell in two clones counts twice."),
        "cells_without_clone": Column("Cells in no clone", "They take no part."),
        "clones": Column("Clones seen", "This rises with the number of cells, so do not compare it between samples."),
        "largest_share": Column("Largest clone", "Its share of the cells in clones."),
        "clones_at_depth": Column("Clones at equal depth", "The clones expected among equally many cells."),
        "effective_clones": Column(
            "Effective clones", "How many equal clones would be as diverse (e to Shannon's index), at equal depth."
        ),
        "same_clone_chance": Column("Clonality", "The chance that two cells are of one clone (Simpson's index)."),
    },
)
OVERLAP = ResultTable(
    "overlap.tsv",
    "The clones that each two samples share.",
    {
        "sample": SAMPLE,
        "other_sample": Column("Other sample", "The other sample."),
        "shared_clones": Column("Shared clones", "The clones that are seen in both."),
        "shared_at_depth": Column("Shared at equal depth", "Those expected with equally many cells from each."),
        "jaccard_at_depth": Column("Overlap", "Their share of the clones expected in either (Jaccard's index)."),
    },
)
NULL_CHECKS = ResultTable("null_checks.tsv", "Tests where nothing should be found.", CHECK_COLUMNS)

EXPANSION_TABLES = (EFFECTS, SIZES, DIVERSITY, OVERLAP, NULL_CHECKS)


class ExpansionFacts(TypedDict):
    formula: str
    fdr: float
    min_cells: int
    clones: int
    depth: int  # the cells at which diversity and overlap are compared
    dispersion: float | None  # the typical clone's, where there are replicates
    # For each comparison, the log2 change in the typical clone's share of the cells; None where none was tested.
    typical_changes: list[float | None]
    notes: list[str]
    warnings: list[str]  # those of the notes that cast doubt on the analysis


@dataclass(frozen=True, repr=False)
class ExpansionAnalysis(Bundle):
    effects: pd.DataFrame
    sizes: pd.DataFrame
    samples: pd.DataFrame  # the formula's covariates, indexed by sample in the order to show them
    diversity: pd.DataFrame
    overlap: pd.DataFrame
    null_checks: pd.DataFrame
    facts: ExpansionFacts
