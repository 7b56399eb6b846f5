"""The `power` section."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from cytoshift.config.base import Files, Label, Labels, OneOrMore, Section
from cytoshift.config.simulation import Cells, LogFold, MatrixParameters, Population, SizeRange, Spread


def _distinct(values: list[float]) -> list[float]:
    return sorted(set(values))


Grid = (OneOrMore, Field(min_length=1, max_length=30), AfterValidator(_distinct))


class ClonePower(MatrixParameters):
    lfc: Annotated[list[LogFold], *Grid] = [-2, -1, 1, 2]
    """Log2 fold changes to try."""
    clone_size: SizeRange | None = None
    """Cells in the smallest and in the largest clone or target. Otherwise the study's own, or 5 to 20."""
    n_clones: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """Number of clones, or of a screen's targets. Otherwise the study's own, or 100."""
    min_mu: NonNegativeFloat = 1
    """Power is that of the genes with at least this mean count, except in the table by expression."""
    real_share: Annotated[float, Field(ge=0, le=1)] | None = None
    """The share of tested pairs that really change. Otherwise as many as the study found, or 0.002."""
    genes_per_lfc: PositiveInt | None = None
    """In place of `real_share`: the genes that each clone changes by each `lfc`. 20 if only `null_genes` is given."""
    null_genes: NonNegativeInt | None = None
    """The unchanged genes that each clone is tested for. Otherwise the study's own, or all genes; but 100 if
    `genes_per_lfc` is given."""
    clone_sd: Spread | None = None
    """SD of the differences in log expression that clones inherit. Otherwise the study's own, or none."""
    relative_depths: Annotated[list[Annotated[float, Field(gt=0, le=100)]], *Grid] = [0.5, 1, 2]
    """Sequencing depths to try, as multiples of the matrix's or of `depth`."""
    sequencing_share: float = Field(default=0.5, gt=0, lt=1)
    """The share of a cell's cost that is sequencing, at the present depth."""
    moi: Annotated[float, Field(ge=0.01, le=100)] | None = None
    """For a screen: the multiplicity of infection, before cells are selected. Otherwise the study's own."""

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if not any(self.lfc):
            raise ValueError("lfc needs at least one effect that is not zero.")
        return self

    @model_validator(mode="after")
    def _one_share_of_real_pairs(self) -> Self:
        if self.real_share is not None and self.genes_per_lfc:
            raise ValueError("real_share and genes_per_lfc each say how many pairs are real. Give only one of them.")
        return self


class ClonePowerSection(ClonePower):
    matrix: Files | None = None
    """A matrix to plan with, where there are no clones yet. Otherwise the study of the `clones` section."""


class CompositionPower(Population):
    paired: bool | None = None
    """Whether every donor gives a sample to each group. Otherwise as in the pilot, or not."""
    samples: Annotated[list[Annotated[int, Field(ge=2, le=1000)]], *Grid] | None = None
    """Numbers of samples a group for the table. Otherwise 3, 5, 8, 12, 20, 32 and the pilot's own."""
    cells: Annotated[list[Cells], *Grid] | None = None
    """Numbers of cells a sample to try. Otherwise the pilot's median, or 1,000 and 5,000."""
    lfc: Annotated[list[LogFold], *Grid] = [-2, -1, 1, 2]
    """Log2 fold changes to try, in one cell type at a time."""
    cell_types: Labels = []
    """Types to change. Otherwise each of them."""
    group: Label | None = None
    """The pilot's group in which they change. Otherwise, for each type, the one in which it varies most."""
    sample_cost: NonNegativeFloat = 2000
    """What a further sample costs apart from its cells, as the number of cells that cost the same."""
    replicates: Annotated[int, Field(ge=10, le=100_000)] | None = None
    """Simulated studies of each size. Otherwise 100 of the smallest, and down to 40 of larger ones."""
    pilot: Label | None = None
    """The named analysis to take proportions and variability from. Otherwise the first, if there is one."""


class Power(Section):
    clones: ClonePowerSection | None = None
    """Power for gene expression: that of the `clones` section's study, if there is one."""
    composition: CompositionPower | None = None
    """Power for cell-type abundance: that of the `composition` section's study, if there is one."""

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
