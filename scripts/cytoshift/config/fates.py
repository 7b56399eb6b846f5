"""The `fates` section."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PositiveInt

from cytoshift.config.base import Calling, File, Label, Labels, OneOrMore
from cytoshift.config.clone_inputs import CloneLabelOptions, Kind
from cytoshift.config.clones import Clones
from cytoshift.config.composition_inputs import Selection

_SHARED_WITH_CLONES = ("cell_column", "clone_column", "real_labels", "controls", "kind", "alterations")


class CloneCellOptions(CloneLabelOptions, Selection):
    cell_column: Label = "cell"
    """Column that names the cell, by its cell barcode, in `cells` and `assignments`."""


class CloneCellFiles(CloneCellOptions):
    cells: Annotated[list[File], OneOrMore] = []
    """Table with a row for each cell, or an `.h5ad`; or one for each sample. Required, unless `clones` has it."""
    assignments: File | Annotated[dict[Label, File], Field(min_length=1)] | None = None
    """Table of cell and clone, or one for each sample, by its name. Otherwise from `clones`, or a column of `cells`."""

    def beside(self, clones: Clones | None) -> tuple[Self, Clones | None]:
        """This section, with what it takes over from `clones`; and that section, if the assignments come from it."""
        if clones is None:
            return self, None
        cells = self.cells or _cell_files(clones)
        if self.assignments or "clone_column" in self.model_fields_set:
            return self.model_copy(update={"cells": cells}), None
        shared = [key for key in _SHARED_WITH_CLONES if key in type(self).model_fields]
        taken = {key: getattr(clones, key) for key in shared if key not in self.model_fields_set}
        if clones.by and "cell_type_column" in type(self).model_fields.keys() - self.model_fields_set:
            taken["cell_type_column"] = clones.by
        return self.model_copy(update=taken | {"cells": cells}), clones


def _cell_files(clones: Clones) -> list[Path]:
    if clones.cells:
        return [clones.cells]
    return [path for path in clones.matrix_paths if path.suffix.lower() == ".h5ad" and len(clones.matrix_paths) == 1]


class FateOptions(CloneCellOptions):
    cell_type_column: Label = "cell_type"
    """Column of `cells` that names the cell type."""
    covariates: Labels | None = None
    """Compare only cells that agree in these columns. Otherwise those that name samples, batches or donors."""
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
