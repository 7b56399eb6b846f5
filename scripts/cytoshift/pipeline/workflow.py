"""What the Snakefiles ask of the library: the checked config, paths and commands."""

import shlex
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cytoshift.config.base import Section
from cytoshift.config.composition import DRAWS_OF_LARGE_STUDIES
from cytoshift.config.run import Config
from cytoshift.errors import UserError
from cytoshift.layout import COMPOSITION_TABLES, Layout
from cytoshift.locations import PACKAGE
from cytoshift.pipeline.outdir import claim_outdir
from cytoshift.pipeline.steps import all_input_files, input_files, shard_count
from cytoshift.results.bundle import load_values

LARGEST_TSV_ROWS = 1_000_000


class Run:
    def __init__(self, config: Config, own_environments: bool = False) -> None:
        self.config, self.out = config, Layout(config.outdir)
        self.python = "python" if own_environments else sys.executable
        # A single unnamed analysis has no folder of its own, and so no wildcard.
        self.analysis = "{analysis}" if any(config.analyses) else ""
        self.shards = range(shard_count(config.clones) if config.clones else 0)

    def job(self, name: str) -> Callable[[Any], str]:
        return lambda wildcards: shlex.join([self.python, "-P", str(PACKAGE / "jobs" / "launch.py"), name])

    def files(self, section: Section | None = None, kind: type[Section] | None = None) -> list[str]:
        paths = input_files(section, *kind.model_fields) if section and kind else all_input_files(self.config)
        return list(map(str, paths))

    def chains(self, wildcards: Any, attempt: int | None = None) -> list[Path]:
        name = wildcards.get("analysis", "")
        count = self.config.analyses[name].chains
        return [self.out.chain(name, attempt or wildcards.round, chain) for chain in range(1, count + 1)]

    def chain_length(self, wildcards: Any) -> float:
        """In thousands of draws."""
        draws = self.config.analyses[wildcards.get("analysis", "")].draws
        return int(wildcards.round) * (DRAWS_OF_LARGE_STUDIES if draws == "auto" else draws) / 1000

    def accepted_fit(self, wildcards: Any, checkpoints: Any) -> list[Path]:
        """The diagnosis and chains of the first attempt that converged, or else of the last one allowed."""
        last = self.config.analyses[wildcards.get("analysis", "")].max_attempts
        for attempt in range(1, last + 1):
            diagnosis = Path(checkpoints.diagnose_chains.get(**dict(wildcards.items()), round=attempt).output[0])
            if not _saved(diagnosis)["failures"]:
                break
        return [diagnosis, *self.chains(wildcards, attempt)]

    def clone_tables(self, checkpoints: Any) -> list[Path]:
        if not self.config.clones:
            return []
        pairs = _saved(Path(checkpoints.gather_shards.get().output.bundle))["facts"]["pairs"]
        return [self.out.clones("results.tsv")] * (pairs <= LARGEST_TSV_ROWS)

    def targets(self) -> list[Path]:
        """Every result that is known in advance, so that a deleted one is made again."""
        out, power = self.out, self.config.power
        names = ["counts.tsv", "posterior.nc", *(f"{table}.tsv" for table in COMPOSITION_TABLES)]
        paths = [out.composition(analysis, name) for analysis in self.config.analyses for name in names]
        if self.config.clones:
            paths += map(out.clones, ("results.parquet", "significant.tsv", "dispersion.tsv", "null_checks.tsv"))
        paths += [out.power(kind) for kind in ("clones", "composition") if power and getattr(power, kind)]
        return [*paths, out.root / "report.html", out.root / "provenance.json", out.work / "finished"]

    def bundles(self) -> list[Path]:
        config, power = self.config, self.config.power
        names = ["clones", "null_checks"] * bool(config.clones)
        names += [f"{kind}_power" for kind in ("clones", "composition") if power and getattr(power, kind)]
        return [self.out.bundle("composition", name) for name in config.analyses] + [
            self.out.bundle(name) for name in names
        ]


def _saved(bundle: Path) -> Any:
    return load_values(bundle)


def start(values: Mapping[str, Any], workflow: Any) -> Run:
    """Called once from the Snakefile, in the main process and again in each job that a cluster runs."""
    source = ", ".join(map(str, workflow.configfiles)) or "config"
    methods = {method.name for method in workflow.deployment_settings.deployment_method}
    try:
        run = Run(Config.parse(values, source), own_environments="CONDA" in methods)
        if workflow.is_main_process:
            claim_outdir(run.config)
    except UserError as error:
        print(f"Error: {error}", file=sys.__stderr__)
        raise SystemExit(1) from None
    return run
