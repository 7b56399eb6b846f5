"""The `fates` section."""

from typing import Annotated

from pydantic import Field, PositiveInt

from cytoshift.config.base import Calling, File, Files, Label, Labels, Section
from cytoshift.config.clone_inputs import CloneLabelOptions, Kind
from cytoshift.config.composition_inputs import Selection


class CloneCellOptions(CloneLabelOptions, Selection):
    cell_column: Label = "cell"
    """Column of barcodes, in `cells` and `assignments`."""


class CloneCellFiles(Section):
    cells: Files
    """Table with a row for each cell, or an `.h5ad`; or a list of them, one for each sample."""
    assignments: File | Annotated[dict[Label, File], Field(min_length=1)] | None = None
    """Table of cell and clone, or one for each sample, by its name. Otherwise `clones`' own, or a column of `cells`."""


class FateOptions(CloneCellOptions):
    cell_type_column: Label = "cell_type"
    """Column of `cells` that names the cell type."""
    covariates: Labels | None = None
    """Columns within whose values cells are compared. Otherwise `sample`, `library`, `batch` and `orig.ident`."""
    controls: Labels = []
    """Clones, guides or targets whose cells are the comparison; `*` matches any text. Otherwise all other cells."""
    kind: Kind | None = None
    """`guides` for a CRISPR screen, where a target's cells are pooled. That is the default for guide calls."""
    min_cells: PositiveInt = 2
    """Skip clones with fewer cells."""


class FatesCall(FateOptions, Calling):
    pass


class Fates(FateOptions, CloneCellFiles):
    alterations: File | None = None
    """Table of `clone` and `alteration`, to test with clones as the replicates; or of `guide` and `target`."""
