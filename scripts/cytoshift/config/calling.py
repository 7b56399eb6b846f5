"""The keys of the `clones` section that say how guides or clones are called from raw UMIs."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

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
    """In place of `assignments`: a matrix of guide UMIs, or one for each library. Otherwise those of `matrix`."""
    barcodes: FilesByLibrary | None = None
    """In place of `assignments`: a table or matrix of lineage barcodes' UMIs, or one for each library."""
    whitelist: File | None = None
    """List of the lineage barcodes that the library holds. Others are misreads, or are left out."""


class CallingJob(CallingInputs, CloneLabelOptions, CellIdentity, MatrixInputs):
    cells: File | None = None


class GuidesCall(GuideOptions, CellIdentity, LayerOption):
    pass


class BarcodesCall(BarcodeOptions, CellIdentity, LayerOption):
    pass
