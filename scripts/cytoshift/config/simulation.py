"""Parameters of simulated studies."""

from collections.abc import Collection, Iterable
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from cytoshift.config.base import Label, Labels, OneOrMore, Section
from cytoshift.errors import UserError, examples


def require_types(known: Collection[str], names: Iterable[str], key: str) -> None:
    if unknown := [name for name in names if name not in known]:
        raise UserError(f"{key}: {examples(unknown)} is no cell type. The types are {examples(known, 20)}.")


def _ascending(sizes: list[int]) -> list[int]:
    return [min(sizes), max(sizes)]


LogFold = Annotated[float, Field(ge=-30, le=10)]
Cells = Annotated[int, Field(ge=1, le=20_000_000)]
SizeRange = Annotated[list[Cells], OneOrMore, Field(min_length=1, max_length=2), AfterValidator(_ascending)]
EIGHT_TYPES = {"A": 0.35, "B": 0.25, "C": 0.15, "D": 0.1, "E": 0.07, "F": 0.05, "G": 0.02, "H": 0.01}
Spread = Annotated[float, Field(ge=0, le=5)]


class MatrixParameters(Section):
    cells: Annotated[int, Field(ge=10, le=20_000_000)] = 5000
    """Cells, where there is no matrix to model."""
    genes: int = Field(default=5000, ge=2, le=100_000)
    """Genes, where there is no matrix."""
    depth: float = Field(default=8000, gt=0, le=1e6)
    """A cell's median total count, where there is no matrix."""
    depth_sd: Spread = 0.45
    """SD of the log of that total."""
    share_sd: Spread = 1.9
    """SD of the log of the genes' shares of it."""
    theta: PositiveFloat = 8
    """The genes' median negative-binomial theta, where there is no matrix."""
    theta_sd: Spread = 0.7
    """SD of log theta."""


class CloneParameters(Section):
    n_clones: int = Field(default=100, ge=1, le=100_000)
    """Number of clones."""
    clone_size: SizeRange = [5, 20]
    """Cells in the smallest and in the largest clone."""
    lfc: Annotated[list[LogFold], OneOrMore] = [-2, -1, 1, 2]
    """True log2 fold changes."""
    genes_per_lfc: int = Field(default=20, ge=1)
    """Genes that each clone changes by each `lfc`."""
    null_genes: NonNegativeInt = 100
    """Unchanged genes that each clone is paired with."""
    min_mu: NonNegativeFloat = 1
    """Only genes with at least this mean count are paired."""
    clone_sd: Spread = 0
    """SD of the differences in log expression that clones inherit, in every gene."""


class ExperimentParameters(CloneParameters, MatrixParameters):
    clone_sizes: Annotated[list[Cells], OneOrMore] = []
    """Each clone's size, in place of `n_clones` and `clone_size`."""
    batches: int = Field(default=1, ge=1, le=1000)
    """Number of batches. Each clone lives in one of them."""
    batch_sd: Spread = 0.3
    """SD of a batch's effect on log expression."""


class Population(Section):
    proportions: Annotated[dict[Label, PositiveFloat], Field(min_length=2)] | None = None
    """Each cell type's typical share, in place of a fitted study. Without either, eight types from 35% to 1%."""
    sd: Spread = 0.3
    """SD of log abundance between samples, where there is no fitted study."""
    donor_sd: Spread = 0
    """SD of log abundance between donors, where there is no fitted study."""


class StudyParameters(Population):
    paired: bool = False
    """Whether every donor gives one sample to each group."""
    groups: Annotated[Labels, Field(min_length=1)] = ["control", "treated"]
    """Names of the groups."""
    samples: Annotated[list[Annotated[int, Field(ge=1, le=10_000)]], OneOrMore, Field(min_length=1)] = [6]
    """Samples in a group: one number, or one for each group."""
    cells: Cells = 3000
    """Cells in a typical sample."""
    lfc: dict[Label, LogFold] = {}
    """True log2 fold changes by cell type, in the last group."""
    sd_ratio: PositiveFloat = 1
    """How many times more variable the last group's samples are."""

    @model_validator(mode="after")
    def _sizes_fit_groups(self) -> Self:
        if len(self.samples) not in (1, len(self.groups)) or (self.paired and len(set(self.samples)) > 1):
            raise ValueError("samples takes one number, or one for each group of an unpaired study.")
        return self
