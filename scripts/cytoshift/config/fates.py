"""The `fates` section."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from cytoshift.config.base import Calling, File, Label, Labels, OneOrMore
from cytoshift.config.calling import CallingInputs, TableCallingJob
from cytoshift.config.clone_inputs import CloneLabelOptions, Kind
from cytoshift.config.clones import Clones
from cytoshift.config.composition_inputs import Selection

_SHARED_KEYS = ("cell_column", "clone_column", "real_labels", "controls", "kind", "alterations")


class CloneCellOptions(CloneLabelOptions, Selection):
    cell_column: Label = "cell"
    """Column that names the cell, by its cell barcode, in `cells` and `assignments`."""


class CloneCellFiles(CallingInputs, CloneCellOptions):
    cells: Annotated[list[File], OneOrMore] = []
    """Table with a row for each cell, or an `.h5ad`; or one for each sample. Or that of the section with the clones."""
    assignments: File | Annotated[dict[Label, File], Field(min_length=1)] | None = None
    """Table of cell and clone, or one for each sample, by its name. Otherwise from `clones`, or a column of `cells`."""

    @model_validator(mode="after")
    def _calling_keys_have_counts(self) -> Self:
        if not self.has_raw_counts and (idle := self.changed("min_umis", "guide_names")):
            raise ValueError(f"{idle[0]} does nothing without barcodes or guide_counts. Put it beside them.")
        return self

    @property
    def sample_columns(self) -> list[str]:
        """Empty where the usual headers name the samples."""
        return []

    @property
    def calling_job(self) -> TableCallingJob:
        return TableCallingJob(**self.only(TableCallingJob), sample_columns=self.sample_columns)

    def beside(self, giver: "CloneGiver | None") -> tuple[Self, "CloneGiver | None"]:
        """This section, with what it takes over from `giver`; and that section, if the clones come from it."""
        if giver is None:
            return self, None
        cells = self.cells or _cell_files(giver)
        if not self.has_raw_counts and (self.assignments or "clone_column" in self.model_fields_set):
            return self.model_copy(update={"cells": cells}), None
        unset = type(self).model_fields.keys() - self.model_fields_set
        taken = {key: getattr(giver, key) for key in _SHARED_KEYS if key in unset and hasattr(giver, key)}
        if isinstance(giver, Clones) and giver.by and "cell_type_column" in unset:
            taken["cell_type_column"] = giver.by
        return self.model_copy(update=taken | {"cells": cells}), giver


# The section whose clones the others use: `clones`, or else the one that gives raw counts.
CloneGiver = Clones | CloneCellFiles


def _cell_files(giver: CloneGiver) -> list[Path]:
    if not isinstance(giver, Clones):
        return giver.cells
    if giver.cells:
        return [giver.cells]
    return [path for path in giver.matrix_paths if path.suffix.lower() == ".h5ad" and len(giver.matrix_paths) == 1]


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
