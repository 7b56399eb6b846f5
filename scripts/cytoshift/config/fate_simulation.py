"""Parameters of simulated lineage studies."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from cytoshift.config.base import Label, OneOrMore, Section
from cytoshift.config.simulation import EIGHT_TYPES, LogFold, SizeRange, Spread

Share = Annotated[float, Field(ge=0, le=1)]
CloneCount = Annotated[int, Field(ge=1, le=1_000_000)]


class FateParameters(Section):
    n_clones: CloneCount = 300
    """Number of clones. Each lives in one sample."""
    clone_size: SizeRange = [3, 40]
    """Cells in the smallest and in the largest clone."""
    samples: int = Field(default=3, ge=1, le=1000)
    """Number of samples."""
    proportions: dict[Label, PositiveFloat] = Field(default=EIGHT_TYPES, min_length=2)
    """The cell types, with their typical shares."""
    sample_sd: Spread = 0.7
    """SD of a type's log share between samples."""
    inheritance: float = Field(default=0, ge=0, lt=1)
    """Correlation between the fates of sister cells, which gives every clone a bias of its own."""
    clones_per_alteration: CloneCount = 1
    """Clones that share each alteration."""
    control_clones: NonNegativeInt = 0
    """Further clones, called `control1` and so on, that carry no alteration."""
    biased: Share = 0.1
    """Share of the alterations that favour one cell type."""
    log2_odds_ratio: LogFold = 4
    """How strongly they favour it."""


class ExpansionParameters(Section):
    n_clones: CloneCount = 1000
    """Number of clones."""
    replicates: int = Field(default=3, ge=1, le=500)
    """Samples in each of the two conditions, `before` and `after`."""
    cells_per_clone: float = Field(default=25, gt=0, le=1e6)
    """The median clone's cells in a sample, before any change."""
    size_sd: Spread = 1
    """SD of log size between clones."""
    sd: Spread = 0.4
    """SD of a clone's log size between replicates, beyond counting noise."""
    donor_sd: Spread = 0
    """SD of a clone's log size between donors. Above 0, each donor gives a sample in both conditions."""
    changing: Share = 0.1
    """Share of the clones that change."""
    lfc: Annotated[list[LogFold], OneOrMore, Field(min_length=1)] = [-3, 3]
    """Their true log2 fold changes."""

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if 2 * self.replicates * self.n_clones * max(self.cells_per_clone, 1) > 2e7:
            raise ValueError("that is over 20 million cells. Lower n_clones, replicates or cells_per_clone.")
        return self
