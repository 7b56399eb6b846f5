"""The keys of the `composition` section that name its files and their columns, and choose what is analysed."""

from typing import Annotated

from pydantic import Field

from cytoshift.config.base import File, Files, Label, Labels, RealLabels


class Selection(RealLabels):
    subset: dict[Label, Labels] = {}
    """Keep only the samples or cells with these values, such as `{tissue: [blood, marrow]}` or `{lineage: T}`."""
    exclude: dict[Label, Labels] = {}
    """Leave out the samples or cells with these values, such as `{cell_type: Doublet}` or `{sample: S3}`."""


class TableOptions(Selection):
    sample_column: Label | Annotated[list[Label], Field(min_length=1)] = "sample"
    """Column that names the sample, or several that do so together."""
    cell_type_column: Label = "cell_type"
    """Column that names the cell type, in `cells` or in long `counts`."""
    count_column: Label = "count"
    """Column of counts, in long `counts`."""
    ignore_columns: Labels = []
    """Columns of numbers in wide `counts` that are neither cell types nor in the formula."""
    numeric: Labels = []
    """Columns of whole numbers to fit as slopes, though they look like identifiers."""

    @property
    def sample_columns(self) -> list[str]:
        return [self.sample_column] if isinstance(self.sample_column, str) else self.sample_column


class CompositionInputs(TableOptions):
    counts: File | None = None
    """Table of samples x cell types, wide or long."""
    cells: Files | None = None
    """In place of `counts`: a table with one row per cell, or an `.h5ad`, `.h5mu` or `.zarr`; or a list of them."""
    samples: File | None = None
    """Table of covariates, one row per sample. Optional where they stand in `counts` or `cells`."""
    tree: list[Label] | File | None = None
    """Lineages to test: a table with columns from coarse to fine, ending in the cell type; or columns of `cells`."""
