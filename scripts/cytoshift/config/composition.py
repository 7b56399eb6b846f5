"""The `composition` section. Keys are grouped by the step that reads them, so reruns can be exact."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from cytoshift.config.base import Calling, File, Label, Labels, Section, as_list
from cytoshift.config.composition_inputs import CompositionInputs, TableOptions
from cytoshift.config.formula import parse_formula
from cytoshift.errors import UserError


class ModelOptions(Section):
    formula: str
    """What the mix of cell types may depend on, such as `~ group` or `~ group * time + (1 + time | donor)`."""
    model: Literal["overdispersed", "multinomial"] = "overdispersed"
    """`multinomial` is the published model. It ignores variation between samples, and so gives false findings."""
    categorical: Labels = []
    """Columns of numbers to treat as categories."""

    @field_validator("formula")
    @classmethod
    def _parses(cls, formula: str) -> str:
        parse_formula(formula)
        return formula

    @property
    def columns(self) -> list[str]:
        return parse_formula(self.formula).columns


class SamplerOptions(Section):
    chains: int = Field(default=4, ge=2, le=64)
    """Independent runs of the fit (Markov chains), which must agree. Each is a job."""
    draws: Literal["auto"] | Annotated[int, Field(ge=20, le=100_000)] = "auto"
    """Draws kept from each chain. `auto` is 600 to 1,000, by the size of the study."""
    max_attempts: int = Field(default=3, ge=1, le=5)
    """How often to sample until the chains converge. Each attempt ends with twice the draws of the one before."""


class NamedContrast(Section):
    term: Label
    """A categorical covariate."""
    level: Labels = Field(min_length=1)
    """The level of interest, or a list of levels to average."""
    baseline: Labels = Field(min_length=1)
    """The level that it is compared with, or a list of levels to average."""
    within: dict[Label, Label] = {}
    """Levels at which other covariates are held, such as `{sex: Female}`."""


class ContrastOptions(Section):
    baseline: dict[Label, Label] = {}
    """Each covariate's level to compare with. Otherwise its first level."""
    levels: dict[Label, Labels] = {}
    """Order of a covariate's levels in tables and figures. Otherwise alphabetical."""
    contrasts: Literal["baseline", "pairwise", "rest"] | list[NamedContrast] = "baseline"
    """Each level against its baseline, all pairs of levels, each against the mean of the rest, or a list."""
    adjust_for: Labels = []
    """Terms of the formula to allow for but not report, such as `[batch]`."""
    per: dict[Label, PositiveFloat] = {}
    """Unit of a numeric covariate's effect, such as `{age: 10}`. Otherwise 1."""


class CompositionOptions(ContrastOptions, SamplerOptions, ModelOptions):
    pass


class CompositionCall(CompositionOptions, TableOptions, Calling):
    cmdstan: File | None = None


class Analysis(CompositionOptions, CompositionInputs):
    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.counts is None) == (self.cells is None):
            raise ValueError("give either counts or cells, and only one of them.")
        return self


class NamedAnalyses(Section):
    analyses: dict[Label, Analysis] = Field(min_length=1, max_length=100)
    """Several analyses by name. Each takes any key above, and inherits those that stand beside `analyses`."""

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, values: Any) -> Any:
        if not isinstance(values["analyses"], dict):
            return {"analyses": values["analyses"]}
        shared = {key: value for key, value in values.items() if key != "analyses"}
        analyses = {name: _inherited(shared, own) for name, own in values["analyses"].items()}
        # One analysis's covariate in a wide table must not pass for a cell type in another.
        wide = [own for own in analyses.values() if isinstance(own, dict) and not own.get("samples")]
        for own in wide:
            others = {name for other in wide if other.get("counts") == own.get("counts") for name in _columns(other)}
            if own.get("counts") and (unused := sorted(others - _columns(own))):
                own["ignore_columns"] = [*as_list(own.get("ignore_columns", [])), *unused]
        return {"analyses": analyses}

    @model_validator(mode="after")
    def _names_make_folders(self) -> Self:
        for name in self.analyses:
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", name):
                raise ValueError(f"the name {name!r} becomes a folder. Use only letters, digits, _ and -.")
        if len({name.casefold() for name in self.analyses}) < len(self.analyses):
            raise ValueError("two analyses' names differ only in case. Rename one.")
        return self


def _inherited(shared: dict[str, Any], own: Any) -> Any:
    if not isinstance(own, dict):
        return dict(shared) if own is None else own
    inherited = dict(shared)
    if "counts" in own or "cells" in own:
        inherited.update(counts=None, cells=None)
    if own.get("cells"):
        inherited.update(ignore_columns=[], count_column=None)
    # A shared setting about a covariate passes only to the analyses whose formula has that covariate.
    if "formula" in own:
        used = _columns(own)
        for key in ("baseline", "levels", "per"):
            if isinstance(setting := shared.get(key), dict):
                inherited[key] = {name: value for name, value in setting.items() if str(name).casefold() in used}
        for key in ("categorical", "numeric", "adjust_for"):
            terms = as_list(shared.get(key, []))
            inherited[key] = [term for term in terms if set(str(term).casefold().split(":")) <= used]
    return inherited | own


def _columns(analysis: dict[str, Any]) -> set[str]:
    try:
        return {name.casefold() for name in parse_formula(str(analysis.get("formula"))).columns}
    except UserError:
        return set()  # reported when the analysis itself is checked
