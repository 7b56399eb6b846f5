"""Everything that one run found."""

from dataclasses import dataclass
from typing import Any

from cytoshift.results.calling import CallingResult
from cytoshift.results.clones import CloneResult, NullChecks, TypeResult
from cytoshift.results.composition import CompositionResult
from cytoshift.results.expansion import ExpansionAnalysis
from cytoshift.results.fates import FateAnalysis
from cytoshift.results.power import PowerResult


@dataclass(frozen=True, repr=False)
class RunResults:
    provenance: dict[str, Any]
    composition: dict[str, CompositionResult]  # a single unnamed analysis is under ""
    clones: CloneResult | None
    checks: NullChecks | None
    power: dict[str, PowerResult]
    fates: FateAnalysis | None = None
    expansion: ExpansionAnalysis | None = None
    cell_types: TypeResult | None = None
    calling: CallingResult | None = None
