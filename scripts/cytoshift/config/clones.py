"""The `clones` section. Keys are grouped by the step that reads them, so reruns can be exact."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from cytoshift.config.base import Calling, File, Section
from cytoshift.config.calling import CallingInputs
from cytoshift.config.clone_inputs import (
    CellInputs,
    CellOptions,
    GeneColumn,
    LayerOption,
    MatrixInputs,
    PairInputs,
    PairOptions,
)

DECAL_MIN_X = 1.0


class ThetaInput(Section):
    theta: PositiveFloat | File | None = None
    """How steady counts are (negative-binomial theta): a number, or a table of `gene` and `theta`. Or estimated."""


class TestOptions(Section):
    test: Literal["calibrated", "decal"] = "calibrated"
    """`decal` is the published Wald test, which misses knock-outs and gives false hits on real counts."""
    alternative: Literal["two-sided", "less", "greater"] = "two-sided"
    """The direction of change that is tested."""
    min_mu: NonNegativeFloat = 0.05
    """Skip genes whose mean count per cell is below this."""
    min_n: PositiveInt = 2
    """Skip clones with fewer cells."""
    min_x: NonNegativeFloat = 0
    """Skip pairs whose mean count is below this both in the clone and outside it. 1 under `test: decal`."""

    @property
    def published(self) -> bool:
        return self.test == "decal"

    @model_validator(mode="before")
    @classmethod
    def _published_filter(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("test") == "decal":
            return values | {"min_x": DECAL_MIN_X} if values.get("min_x") is None else values
        return values


class AdjustOption(Section):
    adjust: Literal["BH", "BY", "holm", "hochberg", "bonferroni", "none"] = "BH"
    """How p-values are adjusted, over all pairs together."""


class Testing(AdjustOption, TestOptions):
    pass


class Reporting(Testing, Calling):
    pass


class ClonesCall(Reporting, PairOptions, CellOptions, LayerOption):
    theta: PositiveFloat | None = None


class CellsJob(CellInputs, MatrixInputs):
    pass


class PairsJob(PairInputs, CellsJob):
    pass


class DispersionJob(ThetaInput, GeneColumn, CellsJob):
    pass


class Clones(Testing, ThetaInput, CallingInputs, PairsJob):
    shards: Literal["auto"] | Annotated[int, Field(ge=1, le=2000)] = "auto"
    """Number of jobs that share the tests. Results do not depend on it."""

    @model_validator(mode="before")
    @classmethod
    def _raw_counts_need_no_matrix_elsewhere(cls, values: Any) -> Any:
        if isinstance(values, dict) and not values.get("matrix") and values.keys() & {"barcodes", "guide_counts"}:
            raise ValueError(
                "this section tests genes, so it needs a matrix. Without one, delete the section, and give the raw "
                "counts under fates or expansion."
            )
        return values

    @model_validator(mode="after")
    def _one_source_of_pairs(self) -> Self:
        if (self.pairs is None) == (self.sites is None):
            raise ValueError("give either pairs (a table, or the word all) or sites, and only one of them.")
        if (self.sites is None) != (self.annotation is None):
            raise ValueError("sites and annotation go together. Give both.")
        return self
