"""Finished results, as the analyses hand them to users and to the report."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import pandas as pd

from cytoshift.io.output import read_json, write_json, write_parquet


class Bundle:
    """A dataclass of tables and facts that one job saves and a later one loads, with types intact."""

    def save(self, facts_file: Path) -> None:
        """The tables go beside `facts_file`, which is written last and so vouches for them."""
        values = {own.name: getattr(self, own.name) for own in fields(self) if own.compare}  # type: ignore[arg-type]
        tables = [name for name, value in values.items() if isinstance(value, pd.DataFrame)]
        for name in tables:
            write_parquet(facts_file.with_suffix(f".{name}.parquet"), values.pop(name))
        write_json(facts_file, {"tables": tables, "values": values})

    @classmethod
    def load(cls, facts_file: Path) -> Self:
        saved = read_json(facts_file)
        tables = {name: pd.read_parquet(facts_file.with_suffix(f".{name}.parquet")) for name in saved["tables"]}
        return cls(**saved["values"], **tables)


@dataclass(frozen=True)
class Diagnosis(Bundle):
    table: pd.DataFrame
    divergences: int
    geweke_limit: float
    failures: list[str]
    attempt: int


@dataclass(frozen=True, repr=False)
class CompositionResult(Bundle):
    counts: pd.DataFrame
    samples: pd.DataFrame
    effects: pd.DataFrame
    proportions: pd.DataFrame
    groups: pd.DataFrame
    curves: pd.DataFrame
    variability: pd.DataFrame
    outliers: pd.DataFrame
    diagnostics: pd.DataFrame
    traces: pd.DataFrame
    facts: dict[str, Any]
    posterior: Any = field(default=None, compare=False)  # an xarray.DataTree, as ArviZ reads it

    @property
    def converged(self) -> bool:
        return not self.facts["failures"]

    def __repr__(self) -> str:
        return (
            f"<CompositionResult: {len(self.counts)} samples x {self.counts.shape[1]} cell types, "
            f"{self.effects['significant'].sum()} of {len(self.effects)} effects significant, "
            f"{'converged' if self.converged else 'NOT converged'}>"
        )


@dataclass(frozen=True, repr=False)
class CloneResult(Bundle):
    """What is worth showing of a clone analysis, whose full table may hold millions of rows."""

    top: pd.DataFrame  # the tested pairs with the smallest p-values
    background: pd.DataFrame  # a sample of the other tested pairs
    clones: pd.DataFrame
    dispersion: pd.DataFrame
    hit_cells: pd.DataFrame
    hit_model: pd.DataFrame
    alterations: pd.DataFrame
    positives: pd.DataFrame
    errors: pd.DataFrame  # of lfc, for each true effect; empty without `expected_lfc`
    facts: dict[str, Any]


@dataclass(frozen=True, repr=False)
class NullChecks(Bundle):
    verdicts: pd.DataFrame
    pairs: pd.DataFrame


@dataclass(frozen=True, repr=False)
class CloneAnalysis:
    results: pd.DataFrame
    alterations: pd.DataFrame
    checks: NullChecks
    summary: CloneResult


@dataclass(frozen=True, repr=False)
class PowerResult:
    tables: dict[str, pd.DataFrame]
    statements: list[str]

    def save(self, facts_file: Path) -> None:
        tables = {name: table.to_dict("list") for name, table in self.tables.items()}
        write_json(facts_file, {"tables": tables, "statements": self.statements})

    @classmethod
    def load(cls, facts_file: Path) -> Self:
        saved = read_json(facts_file)
        return cls({name: pd.DataFrame(table) for name, table in saved["tables"].items()}, saved["statements"])

    def __repr__(self) -> str:
        return "\n".join(self.statements)


@dataclass(frozen=True, repr=False)
class RunResults:
    """Everything that one run found."""

    provenance: dict[str, Any]
    composition: dict[str, CompositionResult]  # a single unnamed analysis is under ""
    clones: CloneResult | None
    checks: NullChecks | None
    power: dict[str, PowerResult]
