"""The keys of the `composition` section that name its files and their columns."""

from cytoshift.config.base import File, Files, Label, Labels, Section


class CompositionInputs(Section):
    counts: File | None = None
    """Table of samples x cell types, wide or long."""
    cells: Files | None = None
    """In place of `counts`: a table with one row per cell, or an `.h5ad`; or a list of such files."""
    samples: File | None = None
    """Table of covariates, one row per sample. Optional where they stand in `counts` or `cells`."""
    sample_column: Label = "sample"
    """Column that names the sample."""
    cell_type_column: Label = "cell_type"
    """Column that names the cell type, in `cells` or in long `counts`."""
    count_column: Label = "count"
    """Column of counts, in long `counts`."""
    ignore_columns: Labels = []
    """Columns of numbers in wide `counts` that are neither cell types nor in the formula."""
