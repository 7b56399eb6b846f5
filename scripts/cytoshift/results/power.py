"""The results of the power analyses."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cytoshift.results.bundle import load_parts, save_parts
from cytoshift.results.tables import Column, ResultTable

if TYPE_CHECKING:
    import pandas as pd

_LFC = {"lfc": Column("log2 fold change", "The true change that was simulated.")}
_POWER = {
    "power": Column("Power", "The chance that such a change is found."),
    "tests": Column("Simulated tests", "The number of simulated changes behind that figure."),
    "lower": Column("95% range, from", "The least that the power may be, given the simulation's and a pilot's limits."),
    "upper": Column("95% range, to", "The most that the power may be."),
}
_CLONE_SIZE = {"clone_size": Column("Cells", "The cells of the clone or target.")}
_DEPTH = {"relative_depth": Column("Depth", "As a multiple of the present depth.")}
_CELL_TYPE = {
    "cell_type": Column("Cell type", "The type that changes."),
    "proportion": Column("Share", "Its share of the cells."),
}
_CELLS = {"cells": Column("Cells a sample", "The cells in a typical sample.")}
_RANGE = {
    "fewest": Column("95% range, from", "The fewest that may be enough."),
    "most": Column("95% range, to", "The most that may be needed."),
}

# Each of these is the entry of `PowerResult.tables` that has its name.
CLONE_POWER_TABLES = (
    ResultTable(
        "clones.tsv",
        "Power by the size of the clone.",
        _LFC | _CLONE_SIZE | _POWER,
    ),
    ResultTable(
        "clones_by_depth.tsv",
        "Power by sequencing depth.",
        _LFC | _DEPTH | _POWER,
    ),
    ResultTable(
        "clones_by_expression.tsv",
        "Power by the gene's expression.",
        _LFC | {"mean_count": Column("Mean count", "The gene's mean count in a cell.")} | _POWER,
    ),
    ResultTable(
        "clones_needed.tsv",
        "The cells that give an 80% chance to find each change. Empty where no number of cells does.",
        {
            **_LFC,
            "power_now": Column("Power as planned", "At the sizes that the study has, or that were given."),
            "clone_size": Column("Cells needed", "In each clone or target."),
            **_RANGE,
            "total_cells": Column("Cells in all", "For a screen: the cells to sequence, for a mean power of 80%."),
        },
    ),
    ResultTable(
        "clones_by_carriers.tsv",
        "Where alterations are tested with clones as replicates: power by the number of clones that carry one.",
        _LFC | {"n_clones": Column("Clones", "The clones that carry the alteration.")} | _POWER,
        depends_on_data=True,
    ),
    ResultTable(
        "clones_budget.tsv",
        "Power for the hardest change, when the same money goes to more cells or to more reads.",
        _LFC | _DEPTH | _CLONE_SIZE | _POWER,
    ),
    ResultTable(
        "clones_false_calls.tsv",
        "The calls to expect of the whole experiment.",
        {
            "calls": Column("Calls", "Significant pairs."),
            "false_calls": Column("False calls", "Those with no real change."),
            "observed_fdr": Column("Observed FDR", "False calls over all calls."),
        },
    ),
)
COMPOSITION_POWER_TABLES = (
    ResultTable(
        "composition.tsv",
        "Power to find a change in one cell type.",
        {
            **_CELL_TYPE,
            "sd": Column("SD between samples", "Of its natural-log abundance, over both groups."),
            **_LFC,
            **_CELLS,
            "samples": Column("Samples a group", "The samples in each group."),
            **_POWER,
        },
    ),
    ResultTable(
        "composition_needed.tsv",
        "The samples that give an 80% chance to find a change in one cell type. Empty where 100,000 would not.",
        {
            **_CELL_TYPE,
            "comparison": Column(
                "Comparison", "The groups that this size is for: those in which the type varies most."
            ),
            **_LFC,
            **_CELLS,
            "samples": Column("Samples needed", "In each group."),
            **_RANGE,
        },
    ),
    ResultTable(
        "composition_budget.tsv",
        "What twice the money finds, when it goes to more samples or to more cells.",
        {
            "samples": Column("Samples a group", "The samples in each group."),
            **_CELLS,
            **_CELL_TYPE,
            "detectable_log2_fold_change": Column(
                "Detectable change (log2)", "About the smallest rise that has an 80% chance to be found."
            ),
        },
    ),
)


@dataclass(frozen=True, repr=False)
class PowerResult:
    tables: dict[str, pd.DataFrame]
    statements: list[str]
    problems: list[str] = field(default_factory=list)  # why there is no statement

    @classmethod
    def withheld(cls, tables: Iterable[ResultTable], problem: str) -> Self:
        import pandas as pd

        empty = {table.name: pd.DataFrame(columns=list(table.columns)) for table in tables if not table.depends_on_data}
        return cls(empty, [], [problem])

    def save(self, path: Path) -> None:
        save_parts(path, {"statements": self.statements, "problems": self.problems, **self.tables})

    @classmethod
    def load(cls, path: Path) -> Self:
        parts = load_parts(path)
        statements, problems = parts.pop("statements"), parts.pop("problems")
        return cls(parts, statements, problems)

    @classmethod
    def from_format_1(cls, parts: dict[str, Any]) -> Self:
        return cls(parts["tables"], parts["statements"])

    def __repr__(self) -> str:
        return "\n".join([*self.problems, *self.statements])
