"""The keys of the `clones` section that name its files and their columns."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from cytoshift.config.base import File, Files, Label, Labels, RealLabels, Section

Kind = Literal["clones", "guides"]


class LayerOption(Section):
    layer: Label | None = None
    """Where an `.h5ad` keeps its counts: `X`, `raw` or a layer's name. Otherwise the place that has counts."""
    feature_type: Label = "Gene Expression"
    """The rows to test, such as `Antibody Capture`; or a modality of an `.h5mu`."""


class MatrixInputs(LayerOption):
    matrix: Annotated[dict[Label, File], Field(min_length=1)] | Files
    """A counting tool's folder, or a `.h5`, `.h5ad`, `.h5mu` or `.zarr`; or several, listed or by name."""
    genome: Label | None = None
    """The genome to read from a matrix that holds the genes of several."""

    @property
    def matrix_paths(self) -> list[Path]:
        return list(self.matrix.values()) if isinstance(self.matrix, dict) else self.matrix


class CellIdentity(RealLabels):
    cell_column: Label = "cell"
    """Column that names the cell, by its cell barcode, in `assignments` and `cells`."""
    library_column: Label | None = None
    """Column that names each cell's library. Otherwise it is told from the files, barcodes and usual columns."""


class CellOptions(CellIdentity):
    covariates: Labels = []
    """Columns of `cells`, or of the `.h5ad`, to adjust for. `library` may be listed without being a column."""
    by_library: bool = True
    """Compare clones within their libraries, if those differ in expression."""
    categorical: Labels = []
    """Covariates that are numbers but name categories."""
    depth_column: Label | None = None
    """Column that holds each cell's depth, for targeted panels. Otherwise its total count."""
    by: Label | None = None
    """Column of cell types. Pairs are then also tested within each type, and across types adjusted for type."""


class CellInputs(CellOptions):
    cells: File | None = None
    """Table with a row per cell that holds the covariates or the depth."""


class GeneColumn(Section):
    gene_column: Label = "gene"
    """Column that names the gene, by ID or by symbol."""


class CloneLabelOptions(RealLabels):
    clone_column: Label = "clone"
    """Column that names the clone, in every table; or a matrix of 0 and 1 in `obsm`."""
    clone_separator: Annotated[Label, Field(min_length=1)] = "auto"
    """What joins several clones or guides in one label, such as `"|"`; or `none`, to keep labels whole."""
    clone_ids: Literal["auto", "shared", "per_library"] = "auto"
    """Whether an ID names the same clone in every library. Under `auto` it does, except for numbered clonotypes."""


class PairOptions(CloneLabelOptions, GeneColumn):
    kind: Kind | None = None
    """`guides` for a CRISPR screen, where a target's cells are pooled. That is the default for guide calls."""
    controls: Labels = []
    """Clones, guides or targets whose cells are the comparison; `*` matches any text. Otherwise all other cells."""


class PairInputs(PairOptions):
    assignments: File | Annotated[dict[Label, File], Field(min_length=1)] | None = None
    """Table of cell and clone, or one for each library, by its name. Otherwise from the `.h5ad`, or from raw UMIs."""
    pairs: Literal["all"] | File | None = None
    """Table of clone (or guide, or target) and gene, or the word `all`."""
    sites: File | None = None
    """In place of `pairs`: a BED file of alteration sites, with the clone in its name field."""
    annotation: File | None = None
    """The GTF file that goes with `sites`."""
    window: PositiveInt = 250_000
    """Genes that start within this many bases of a site are tested."""
    positive_controls: File | None = None
    """Table of clone and gene pairs that are known to change."""
    alterations: File | None = None
    """Table of `clone` and `alteration`, to test with clones as the replicates; or of `guide` and `target`."""
