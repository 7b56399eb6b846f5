"""The options of the simulators of guide and barcode UMIs."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from cytoshift.config.base import Section
from cytoshift.config.simulation import Cells, LogFold, MatrixParameters, Spread

Share = Annotated[float, Field(ge=0, lt=1)]
AtLeastOne = Annotated[float, Field(ge=1, le=1000)]


class TagParameters(Section):
    cells: Cells = 5000
    """Cells."""
    umis: Annotated[float, Field(gt=0, le=100_000)] = 30
    """Mean UMIs of a guide or barcode in a cell that carries it."""
    umi_theta: PositiveFloat = 4
    """Negative-binomial dispersion of those UMIs, beyond the differences between cells and between tags."""
    stray: Annotated[float, Field(ge=0, le=0.99)] = 0.1
    """Share of all UMIs that are stray: half ambient, and half chimeras that follow the cell's own total."""
    stray_spread: Spread = 0
    """Standard deviation of the log of ambient UMIs, between cells and between tags."""
    burst: AtLeastOne = 1
    """Mean UMIs that one stray molecule gives."""


class GuideParameters(TagParameters):
    n_guides: Annotated[int, Field(ge=1, le=1_000_000)] = 100
    """Guides in the library."""
    guides_per_cell: AtLeastOne = 1.1
    """Mean number of guides in a cell that has any."""
    untagged: Share = 0.05
    """Share of cells with no guide."""
    library_spread: Spread = 0.5
    """Standard deviation of the log of the guides' abundance."""


class LineageParameters(TagParameters):
    n_clones: Annotated[int, Field(ge=1, le=1_000_000)] = 300
    """Clones that the cells are drawn from."""
    size_spread: Spread = 1.2
    """Standard deviation of the log of the clones' sizes."""
    barcodes_per_clone: AtLeastOne = 2.5
    """Mean number of barcodes that a clone holds."""
    library_size: Annotated[int, Field(ge=1, le=100_000_000)] | None = None
    """Barcodes in the library. Otherwise twenty for each one that the clones hold."""
    library_spread: Spread = 1.5
    """Standard deviation of the log of the barcodes' abundance. The wider, the more unrelated clones share."""
    barcode_length: Annotated[int, Field(ge=4, le=200)] = 16
    """Bases in a barcode."""
    dropout: Share = 0.15
    """Chance that a cell shows no UMI of a barcode that it holds."""
    misreads: Share = 0.02
    """Share of UMIs with a wrong base in their barcode."""
    doublets: Share = 0.04
    """Share of droplets that hold a second cell."""


class _Expression(MatrixParameters):
    genes: int = Field(default=500, ge=2, le=100_000)
    """Genes."""
    lfc: LogFold = -2
    """True log2 fold change of each guide's target, or of one gene in each of the largest clones."""


class Screen(GuideParameters, _Expression):
    pass


class LineageExperiment(LineageParameters, _Expression):
    pass
