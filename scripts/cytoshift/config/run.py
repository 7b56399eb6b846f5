"""The whole config."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from cytoshift.config.base import Calling, File, Label, Section
from cytoshift.config.calling import TableCallingJob
from cytoshift.config.clones import Clones
from cytoshift.config.composition import Analysis, NamedAnalyses
from cytoshift.config.expansion import Expansion
from cytoshift.config.fates import CloneGiver, Fates
from cytoshift.config.power import Power
from cytoshift.config.simulation import MatrixParameters, Population
from cytoshift.errors import examples

UNNAMED = ""


def _kind(section: Any) -> str:
    return (
        "named"
        if isinstance(section, NamedAnalyses) or (isinstance(section, dict) and "analyses" in section)
        else "single"
    )


Composition = Annotated[
    Annotated[Analysis, Tag("single")] | Annotated[NamedAnalyses, Tag("named")], Discriminator(_kind)
]


class Report(Section):
    title: Label = "cytoshift report"
    """The project's title."""
    facility: Label = ""
    """The facility's name."""


class Config(Calling):
    outdir: Path = Path("results")
    """Folder for the results."""
    cmdstan: File | None = None
    """An installed CmdStan, 2.37 or later. Otherwise the `CMDSTAN` variable, or else one is fetched."""
    report: Report = Field(default_factory=Report)
    """What the report is headed with."""
    composition: Composition | None = None
    """Which cell types changed in abundance?"""
    clones: Clones | None = None
    """Which genes changed in a clone?"""
    fates: Fates | None = None
    """Which clones or guides favour a cell type?"""
    expansion: Expansion | None = None
    """Which clones grew or shrank between conditions?"""
    power: Power | None = None
    """How many samples, cells and reads are needed?"""

    @property
    def analyses(self) -> dict[str, Analysis]:
        if isinstance(self.composition, NamedAnalyses):
            return self.composition.analyses
        return {UNNAMED: self.composition} if self.composition else {}

    @property
    def with_raw_counts(self) -> list[Fates | Expansion]:
        """The sections that give raw counts of guides or barcodes, in place of a `clones` section."""
        return [section for section in (self.fates, self.expansion) if section and section.has_raw_counts]

    @property
    def clone_giver(self) -> CloneGiver | None:
        return self.clones or next(iter(self.with_raw_counts), None)

    @property
    def table_calling(self) -> TableCallingJob | None:
        return next((section.calling_job for section in self.with_raw_counts), None)

    @property
    def pilot(self) -> str | None:
        """The analysis whose fit the composition power analysis starts from."""
        power = self.power and self.power.composition
        if not power or (power.proportions and power.pilot is None):
            return None
        return power.pilot or next(iter(self.analyses), None)

    @property
    def unused_power_keys(self) -> dict[str, set[str]]:
        """By the power analysis's section: the parameters whose place is taken by data."""
        unused = {}
        if self.power and self.power.clones and (self.clones or self.power.clones.matrix):
            unused["clones"] = set(MatrixParameters.model_fields)
        if self.pilot is not None:
            unused["composition"] = set(Population.model_fields)
        return unused

    @model_validator(mode="before")
    @classmethod
    def _matrix_alone_is_for_planning(cls, values: Any) -> Any:
        clones, power = (values.get(key) if isinstance(values, dict) else None for key in ("clones", "power"))
        if isinstance(clones, dict) and set(clones) == {"matrix"} and isinstance(power, dict) and "clones" in power:
            section = clones | power["clones"] if isinstance(power["clones"], dict) else power["clones"] or clones
            return values | {"clones": None, "power": power | {"clones": section}}
        return values

    @field_validator("outdir")
    @classmethod
    def _usable_in_rules(cls, outdir: Path) -> Path:
        if set("{}\n") & set(str(outdir)):
            raise ValueError("Snakemake cannot write to a path with braces. Choose another folder.")
        return outdir.expanduser()

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not (self.composition or self.clones or self.fates or self.expansion or self.power):
            raise ValueError("there is nothing to run. Add a composition, clones, fates, expansion or power section.")
        for name, section in (("fates", self.fates), ("expansion", self.expansion)):
            if section and not section.beside(self.clone_giver)[0].cells:
                raise ValueError(f"{name}.cells: this key is required. Name a table with a row for each cell.")
        if self.pilot is not None and self.pilot not in self.analyses:
            raise ValueError(
                f"power.composition.pilot: {self.pilot!r} is none of the analyses ({examples(self.analyses)})."
            )
        if self.pilot is not None and self.analyses[self.pilot].model == "multinomial":
            raise ValueError(
                "power.composition: the multinomial model estimates no variation between samples, so it cannot "
                "be the pilot. Use the default model, or give proportions and sd."
            )
        return self

    @model_validator(mode="after")
    def _calls_once(self) -> Self:
        if self.clones and self.with_raw_counts:
            raise ValueError(
                "beside a clones section, raw barcodes or guide_counts belong in that section, and fates and "
                "expansion take its calls. Move them there, or analyse them with a config of their own."
            )
        jobs = [own.beside(self.clone_giver)[0].only(TableCallingJob) for own in self.with_raw_counts]
        if differing := [key for job in jobs for key in job if job[key] != jobs[0][key]]:
            raise ValueError(
                f"fates and expansion both give raw counts, but differ in {differing[0]}, and a run calls its clones "
                "once. Give the counts in one section, which the other then follows, or use two configs."
            )
        return self
