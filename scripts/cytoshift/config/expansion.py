"""The `expansion` section."""

from typing import Annotated

from pydantic import Field, PositiveInt, field_validator

from cytoshift.config.base import Calling, File, Label, Labels
from cytoshift.config.composition import ContrastOptions, ModelOptions
from cytoshift.config.composition_inputs import TableOptions
from cytoshift.config.fates import CloneCellFiles, CloneCellOptions
from cytoshift.config.formula import parse_formula


class ExpansionOptions(ContrastOptions, CloneCellOptions):
    formula: str
    """Covariates, interactions and pairing, as for the composition: `~ day + (1 | donor)`."""
    sample_column: Label | Annotated[list[Label], Field(min_length=1)] = "sample"
    """Column that names the sample, or several that do so together."""
    categorical: Labels = []
    """Columns of numbers to treat as categories, such as `[day]`. Otherwise they get a slope."""
    numeric: Labels = []
    """Columns of whole numbers to fit as slopes, though they look like identifiers."""
    min_cells: PositiveInt = 5
    """Skip clones with fewer cells in all samples together."""

    @field_validator("formula")
    @classmethod
    def _compares_something(cls, formula: str) -> str:
        parsed = parse_formula(formula)
        if not parsed.terms:
            raise ValueError("it compares nothing. Name a column, as in ~ day.")
        if parsed.slopes:
            raise ValueError(
                "clone sizes take no random slope. Write (1 | donor), and make each donor's cells of one condition "
                "a single sample, as in sample_column: [donor, day]."
            )
        return formula

    @property
    def model_options(self) -> ModelOptions:
        return ModelOptions(formula=self.formula, categorical=self.categorical)

    @property
    def table_options(self) -> TableOptions:
        return TableOptions(sample_column=self.sample_column, numeric=self.numeric, real_labels=self.real_labels)


class ExpansionCall(ExpansionOptions, Calling):
    pass


class Expansion(ExpansionOptions, CloneCellFiles):
    samples: File | None = None
    """Table of covariates, one row per sample. Optional where they stand in `cells`."""

    @property
    def sample_columns(self) -> list[str]:
        return self.table_options.sample_columns
