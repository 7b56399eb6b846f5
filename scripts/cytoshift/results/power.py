"""The results of the power analyses."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cytoshift.results.bundle import load_parts, save_parts
from cytoshift.results.tables import LOWER, UPPER, Column, ResultTable

if TYPE_CHECKING:
    import pandas as pd

_LFC = {"lfc": Column("log2 fold change", "The true change that was simulated.")}
_POWER = {
    "power": Column("Power", "The chance that such a change is found."),
    "tests": Column("Simulated tests", "The number of simulated changes behind that figure."),
    "lower": LOWER,
    "upper": UPPER,
}

# Each of these is the entry of `PowerResult.tables` that has its name.
CLONE_POWER_TABLES = (
    ResultTable(
        "clones.tsv",
        "Power by the size of the clone.",
        _LFC | {"clone_size": Column("Cells", "The clone's cells.")} | _POWER,
    ),
    ResultTable(
        "clones_by_depth.tsv",
        "Power by sequencing depth.",
        _LFC | {"relative_depth": Column("Depth", "As a multiple of the present depth.")} | _POWER,
    ),
    ResultTable(
        "clones_by_expression.tsv",
        "Power by the gene's expression.",
        _LFC | {"mean_count": Column("Mean count", "The gene's mean count in a cell.")} | _POWER,
    ),
    ResultTable(
        "clones_false_calls.tsv",
        "The simulated experiment's false calls.",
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
            "cell_type": Column("Cell type", "The type that changes."),
            "proportion": Column("Share", "Its share of the cells."),
            "sd": Column("SD between samples", "Of its natural-log abundance."),
            **_LFC,
            "cells": Column("Cells a sample", "The cells in a typical sample."),
            "samples": Column("Samples a group", "The samples in each of two groups."),
            **_POWER,
        },
    ),
)


@dataclass(frozen=True, repr=False)
class PowerResult:
    tables: dict[str, pd.DataFrame]
    statements: list[str]

    def save(self, path: Path) -> None:
        save_parts(path, {"statements": self.statements, **self.tables})

    @classmethod
    def load(cls, path: Path) -> Self:
        parts = load_parts(path)
        statements = parts.pop("statements")
        return cls(parts, statements)

    @classmethod
    def from_format_1(cls, parts: dict[str, Any]) -> Self:
        return cls(parts["tables"], parts["statements"])

    def __repr__(self) -> str:
        return "\n".join(self.statements)
