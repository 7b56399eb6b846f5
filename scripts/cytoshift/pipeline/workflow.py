"""What the Snakefile asks of the library. Nothing here writes a file."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from snakemake.utils import update_config

from cytoshift.config.file import read_config
from cytoshift.config.run import Config
from cytoshift.errors import UserError
from cytoshift.io.output import read_json
from cytoshift.locations import PACKAGE, cache_folder
from cytoshift.pipeline.checksums import Checksums, checksums
from cytoshift.pipeline.inputs import input_files
from cytoshift.pipeline.outdir.ownership import is_foreign, vouched_files
from cytoshift.pipeline.paths import RunPaths
from cytoshift.pipeline.plan import Step
from cytoshift.pipeline.processes import RUN_VARIABLE
from cytoshift.pipeline.steps import plan_run
from cytoshift.results.files import MANIFEST

# What a program that runs the workflow in its own process wants done just before the first job.
on_start: list[Callable[[], None]] = []


class Run:
    def __init__(self, values: Mapping[str, Any], workflow: Any) -> None:
        """Made whenever the Snakefile is read: in the main process, and again in each job that a cluster runs."""
        self._is_module = not workflow.modifier.is_main_snakefile()
        deployment = {method.name for method in workflow.deployment_settings.deployment_method}
        with exit_on_user_error():
            if "APPTAINER" in deployment:
                raise UserError(
                    "cytoshift's rules have no container, so they cannot be deployed with apptainer. Leave that "
                    "option out, or run cytoshift itself inside a container."
                )
            self.config = self._read(values, workflow)
        self.plan = plan_run(self.config, self._input_checksums(workflow))
        self.paths = self.plan.paths

        self._python = "python" if "CONDA" in deployment else sys.executable
        os.environ[RUN_VARIABLE] = str(os.getpid())

        self.manifest = self.plan.step("publish").folder / "manifest.json"
        self.published = self._published()

    def command(self, wildcards: Any) -> str:
        """`cytoshift` by its path, so that it also runs in a conda environment that holds only the dependencies."""
        return shlex.join([self._python, "-P", str(PACKAGE / "__main__.py")])

    def _read(self, values: Mapping[str, Any], workflow: Any) -> Config:
        files = list(map(Path, workflow.configfiles))
        if files and not self._is_module:
            values = {}  # Snakemake's own reading turns a label such as 010 into 8
            for path in files:
                update_config(values, read_config(path))
            update_config(values, workflow.config_settings.config)
        return Config.parse(values, ", ".join(map(str, files)) or "config")

    def _input_checksums(self, workflow: Any) -> Checksums:
        checks = (RunPaths(self.config.outdir).work / "check_inputs").glob("*/settings.json")
        latest = max(checks, key=lambda path: path.stat().st_mtime_ns, default=None)
        known: Checksums = read_json(latest)["files"] if latest else {}
        if self._is_module and not workflow.is_main_process:
            return known  # other rules may have made the inputs since the run was planned
        return checksums(input_files(self.config), known)

    def new_settings(self, steps: list[Step]) -> dict[str, Any]:
        """By their paths. Those that exist have no rule, so a step waits for the check only when it is new."""
        return {
            str(step.settings_file): {
                "settings": step.settings,
                "files": self.plan.checksums_of(step.files),
                "files_may_change": self._is_module,
                "cache": str(cache_folder()),  # a scheduler need not pass on the environment
            }
            for step in steps
            if not step.settings_file.exists()
        }

    def _published(self) -> dict[str, Path]:
        """If the results folder holds this very run: its files, each with the output that it is a copy of."""
        if not self.manifest.exists():
            return {}
        outputs = [output for step in self.plan.steps for output in step.published().values()]
        origins = read_json(self.manifest)["origins"]
        return {name: outputs[origin] for name, origin in origins.items()} | {MANIFEST: self.manifest}

    def result_sources(self) -> dict[str, Path]:
        """The result files that a rule may make. Snakemake deletes a job's outputs, so a user's file is none."""
        sources = {name: output for step in self.plan.steps for name, output in step.known_results().items()}
        sources |= self.published
        vouched = vouched_files(self.paths)
        return {name: output for name, output in sources.items() if not is_foreign(self.paths.root, name, vouched)}


def any_of(names: Mapping[str, object]) -> str:
    """A wildcard's constraint."""
    return "|".join(map(re.escape, names)) or "(?!)"


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """Snakemake would bury the message under a traceback."""
    try:
        yield
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
