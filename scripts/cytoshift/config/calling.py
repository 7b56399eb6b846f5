"""The keys that say how guides or clones are called from raw UMIs."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from cytoshift.config.base import File, Files, Label, Section
from cytoshift.config.clone_inputs import CellIdentity, CloneLabelOptions, LayerOption, MatrixInputs

FilesByLibrary = Annotated[dict[Label, File], Field(min_length=1)] | Files


class Threshold(Section):
    min_umis: PositiveInt | None = None
    """A fixed number of UMIs from which a guide or barcode counts. Otherwise stray UMIs are modelled."""


class GuideOptions(Threshold):
    guide_names: Literal["name", "id"] = "name"
    """Which column of a 10x or Parse list of features names the guides."""


class BarcodeOptions(Threshold):
    barcode_column: Label = "barcode"
    """Column of `barcodes` that holds the lineage barcode."""
    umi_column: Label = "umis"
    """Column of `barcodes` that holds the number of UMIs, or each UMI's sequence."""


class CallingInputs(BarcodeOptions, GuideOptions):
    guide_counts: FilesByLibrary | None = None
    """In place of `assignments`: a matrix of guide UMIs, or one for each library."""
    barcodes: FilesByLibrary | None = None
    """In place of `assignments`: a table or matrix of lineage barcodes' UMIs, or one for each library."""
    whitelist: File | None = None
    """List of the lineage barcodes that the library holds. Others are misreads, or are left out."""

    @property
    def has_raw_counts(self) -> bool:
        return bool(self.guide_counts or self.barcodes)

    @model_validator(mode="after")
    def _one_source_of_clones(self) -> Self:
        sources = [key for key in ("assignments", "guide_counts", "barcodes") if getattr(self, key, None)]
        if len(sources) > 1:
            raise ValueError(f"{' and '.join(sources)} each say which cell is in which clone. Give only one of them.")
        idle = [] if self.barcodes else self.changed("whitelist", "barcode_column", "umi_column")
        if idle:
            raise ValueError(f"{idle[0]} does nothing without barcodes. Remove it, or give barcodes.")
        if sources == ["assignments"] and self.min_umis:
            raise ValueError("min_umis does nothing with assignments, which are not called again. Remove it.")
        if sources in (["assignments"], ["barcodes"]) and self.changed("guide_names"):
            raise ValueError("guide_names does nothing, as no guides are called. Remove it.")
        return self


class CallingSettings(CallingInputs, CloneLabelOptions, CellIdentity):
    pass


class CallingJob(CallingSettings, MatrixInputs):
    """For the cells of a matrix."""

    cells: File | None = None


class TableCallingJob(CallingSettings):
    """For the cells of a table, where the study has no matrix."""

    cells: Files
    sample_columns: list[Label]
    """Empty where the usual headers name the samples."""


class GuidesCall(GuideOptions, CellIdentity, LayerOption):
    pass


class BarcodesCall(BarcodeOptions, CellIdentity, LayerOption):
    pass
