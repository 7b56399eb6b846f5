"""Everything that one run found."""

from dataclasses import dataclass
from typing import Any

from cytoshift.results.clones import CloneResult, NullChecks, TypeResult
from cytoshift.results.composition import CompositionResult
from cytoshift.results.power import PowerResult


@dataclass(frozen=True, repr=False)
class RunResults:
    provenance: dict[str, Any]
    composition: dict[str, CompositionResult]  # a single unnamed analysis is under ""
    clones: CloneResult | None
    checks: NullChecks | None
    power: dict[str, PowerResult]
    cell_types: TypeResult | None = None
