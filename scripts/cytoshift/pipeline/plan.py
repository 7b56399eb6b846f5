"""The steps of one run, each with the recipe that names its folder.

A recipe is a digest of all that a step's outputs depend on: its settings, the content of the files that it reads, its
code, and the recipes of the steps before it. Outputs lie in a folder of that name, so a change of any of these is a
missing file to Snakemake. Its own records would not do: they go by modification times, do not see library code, and
belong to the working directory, not to the results.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from cytoshift.config.run import Config
from cytoshift.pipeline.checksums import Checksums, contents
from cytoshift.pipeline.code import code_fingerprint
from cytoshift.pipeline.paths import RunPaths
from cytoshift.results.files import bundle_file
from cytoshift.results.tables import ResultTable

# The outputs of a step that go on to the results folder.
TABLES, RESULT = "tables", "result.zip"


class Tables(NamedTuple):
    """Says that a step has a `tables` output, and where that goes."""

    folder: str
    known: Sequence[ResultTable]  # those that it is sure to hold


def tables_in(folder: str, section: object, *tables: ResultTable) -> Tables:
    return Tables(folder, [table for table in tables if table.asked_by(section) and not table.depends_on_data])


@dataclass(frozen=True)
class Step:
    rule: str
    analysis: str
    recipe: str
    folder: Path
    settings: dict[str, Any]  # the keyword-only arguments of the step's command
    files: Sequence[Path]
    after: Sequence["Step"]
    tables: Tables | None
    bundle: str | None  # the name under which `load_results` finds its `result.zip`

    @property
    def settings_file(self) -> Path:
        return self.folder / "settings.json"

    def published(self) -> dict[str, Path]:
        """The outputs that go to the results folder, by their place there."""
        outputs = {}
        if self.tables:
            outputs[self.tables.folder] = self.folder / TABLES
        if self.bundle:
            outputs[bundle_file(self.bundle)] = self.folder / RESULT
        return outputs

    def known_results(self) -> dict[str, Path]:
        """The results that can be named before it has run, each with the output that will hold it."""
        results = {}
        if self.tables:
            results = {Path(self.tables.folder, own.file).as_posix(): self.folder / TABLES for own in self.tables.known}
        if self.bundle:
            results[bundle_file(self.bundle)] = self.folder / RESULT
        return results


class Plan:
    def __init__(self, config: Config, checksums: Checksums) -> None:
        self.config, self.checksums = config, checksums
        self.paths = RunPaths(config.outdir)
        self.version = version("cytoshift")
        self.steps: list[Step] = []

    def add(
        self,
        rule: str,
        settings: dict[str, Any],
        *,
        analysis: str = "",
        files: Sequence[Path] = (),
        after: Sequence[Step] = (),
        data_files: Iterable[Path] = (),
        tables: Tables | None = None,
        bundle: str | None = None,
    ) -> Step:
        """`files` are the user's, and `data_files` are those of our own that the step uses besides Python code."""
        ingredients = [
            self.version,
            code_fingerprint(rule, *data_files),
            settings,
            contents(self.checksums_of(files)),
            [step.recipe for step in after],
        ]
        digest = hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()[:12]
        recipe = f"{analysis}-{digest}" if analysis else digest
        step = Step(rule, analysis, recipe, self.paths.step(rule, recipe), settings, files, after, tables, bundle)
        self.steps.append(step)
        return step

    def checksums_of(self, files: Sequence[Path]) -> Checksums:
        return {name: self.checksums[name] for name in map(str, files) if name in self.checksums}

    def of_rule(self, rule: str) -> list[Step]:
        return [step for step in self.steps if step.rule == rule]

    def step(self, rule: str, analysis: str = "") -> Step:
        (step,) = (step for step in self.of_rule(rule) if step.analysis == analysis)
        return step
