"""The `power` section."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from cytoshift.config.base import Files, Label, Labels, OneOrMore, Section
from cytoshift.config.simulation import Cells, CloneParameters, CompositionParameters, LogFold, MatrixParameters


def _distinct(values: list[float]) -> list[float]:
    return sorted(set(values))


Grid = (OneOrMore, Field(min_length=1, max_length=30), AfterValidator(_distinct))


class ClonePower(CloneParameters, MatrixParameters):
    relative_depths: Annotated[list[Annotated[float, Field(gt=0, le=100)]], *Grid] = [0.5, 1, 2]
    """Sequencing depths to try, as multiples of the matrix's or of `depth`."""

    @property
    def scenarios(self) -> list[tuple[float, bool]]:
        """A relative depth, and whether genes of every expression level take part. Each is a job."""
        return [(depth, False) for depth in sorted({1.0, *self.relative_depths})] + [(1.0, True)]

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if not any(self.lfc):
            raise ValueError("lfc needs at least one effect that is not zero.")
        return self


class ClonePowerSection(ClonePower):
    matrix: Files | None = None
    """A matrix to model, where there are no clones yet. Otherwise `clones.matrix`, if there is one."""


class CompositionPower(CompositionParameters):
    samples: Annotated[list[Annotated[int, Field(ge=2, le=1000)]], *Grid] = [3, 5, 8, 12, 20, 32]
    """Numbers of samples a group to try."""
    cells: Annotated[list[Cells], *Grid] = [1000, 5000]
    """Numbers of cells a sample to try."""
    lfc: Annotated[list[LogFold], *Grid] = [1, 2]
    """Log2 fold changes to try, in one cell type at a time."""
    cell_types: Labels = []
    """Types to change. Otherwise a rare, a middling and a common one."""
    replicates: int = Field(default=200, ge=10, le=100_000)
    """Simulated studies for each combination."""
    pilot: Label | None = None
    """The named analysis to take proportions and variability from. Otherwise the first, if there is one."""


class Power(Section):
    clones: ClonePowerSection | None = None
    """Power of the clone test, simulated from `clones.matrix` if there is one."""
    composition: CompositionPower | None = None
    """Power of the composition model, simulated from the `composition` fit if there is one."""

    @model_validator(mode="before")
    @classmethod
    def _empty_sections_count(cls, values: object) -> object:
        if isinstance(values, dict):
            return {key: {} if section is None else section for key, section in values.items()}
        return values

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.clones or self.composition):
            raise ValueError("it needs a clones or a composition section.")
        return self
