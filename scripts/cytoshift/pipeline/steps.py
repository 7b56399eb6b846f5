"""The settings that each step of the workflow depends on.

Each step reads its settings from a file, which is rewritten only when they change. A changed key therefore
reruns exactly the steps that read it, wherever the run is started from.
"""

import hashlib
import math
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cytoshift.config.base import Section
from cytoshift.config.clone_inputs import MatrixInputs
from cytoshift.config.clones import CellsJob, Clones, DispersionJob, PairsJob, Testing, TestOptions
from cytoshift.config.composition import Analysis, ContrastOptions, ModelOptions
from cytoshift.config.composition_inputs import CompositionInputs
from cytoshift.config.power import ClonePower
from cytoshift.config.run import Config
from cytoshift.io.matrices.tenx_files import matrix_files
from cytoshift.locations import PACKAGE, SHIPPED

Settings = dict[tuple[str, str], dict[str, Any]]  # by step and analysis

# A gzipped matrix of this size, with all pairs, makes two shards. Beyond it, shards grow in both number and length.
_MEGABYTES_OF_TWO_SHARDS = 200


def input_files(section: Section, *keys: str) -> list[Path]:
    """The files that these keys of a section name, or that any of its keys does."""
    files = []
    for key in keys or type(section).model_fields:
        value = getattr(section, key)
        paths = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
        for path in paths:
            if isinstance(path, Path):
                files += matrix_files(path) if key == "matrix" else [path]
    return files


def all_input_files(config: Config) -> list[Path]:
    sections = [*config.analyses.values(), *filter(None, [config.clones, config.power and config.power.clones])]
    return list(dict.fromkeys(path for section in sections for path in input_files(section)))


def megabytes(files: list[Path]) -> float:
    return sum(path.stat().st_size for path in files if path.is_file()) / 1e6


def shard_count(clones: Clones) -> int:
    if clones.shards != "auto":
        return clones.shards
    size = megabytes(input_files(clones, "matrix")) / (1 if clones.pairs == "all" else 4)
    return 1 if size < 5 else min(2 * math.ceil(math.sqrt(size / _MEGABYTES_OF_TWO_SHARDS)), 64)


def step_settings(config: Config) -> Settings:
    calling = {"seed": config.seed, "fdr": config.fdr}
    resolved = config.model_dump(mode="json", exclude_none=True)
    checked = config.model_dump(mode="json", include={"composition", "clones", "power", "cmdstan"}, exclude_unset=True)
    steps: Settings = {
        ("check", ""): {"config": checked, "files": _stamps(all_input_files(config))},
        ("report", ""): {"config": resolved, "analyses": list(config.analyses), "snakemake": version("snakemake")},
    }
    for name, analysis in config.analyses.items():
        steps |= {(step, name): own | {"analysis": name} for step, own in _composition(config, analysis).items()}
    if config.analyses:
        model = (SHIPPED / "stan" / "composition.stan").read_bytes()
        steps["compile", ""] = {
            "cmdstan": config.cmdstan and str(config.cmdstan),
            "model": hashlib.sha256(model).hexdigest(),
        }
    if clones := config.clones:
        test, shards = clones.only(TestOptions), shard_count(clones)
        steps["store", ""] = _reading(clones, MatrixInputs)
        steps["dispersion", ""] = _reading(clones, DispersionJob)
        steps["pairs", ""] = _reading(clones, PairsJob) | {"published": clones.published}
        steps["shard", ""] = {"options": test, "shards": shards}
        steps["gather", ""] = {"options": clones.only(Testing), "shards": shards} | calling
        steps["null_checks", ""] = {"options": test, "seed": config.seed}
    if config.power and (by_clones := config.power.clones):
        power = {"power": by_clones.only(ClonePower)}
        source: dict[str, Any] = {"matrix": _reading(clones, CellsJob)} if clones else {"seed": config.seed} | power
        if by_clones.matrix:
            source = {"own": list(map(str, by_clones.matrix)), "files": _stamps(input_files(by_clones, "matrix"))}
        steps["clone_power_model", ""] = source
        steps["clone_power", ""] = {
            "options": clones.only(Testing) if clones else {},
            "seed": config.seed,
        } | power
        steps["clone_power_summary", ""] = {"fdr": config.fdr} | power
    if config.power and (by_samples := config.power.composition):
        shared = by_samples.model_dump(mode="json", exclude={"samples"})
        steps["composition_power", ""] = {"power": shared, "pilot": config.pilot, "seed": config.seed}
        steps["composition_power_summary", ""] = {
            "samples": by_samples.samples,
            "paired": by_samples.paired,
            "fdr": config.fdr,
        }
    code = _code_fingerprint()
    return {key: settings | {"code": code} for key, settings in steps.items()}


def _composition(config: Config, analysis: Analysis) -> dict[str, dict[str, Any]]:
    # Only the published model's priors depend on the baseline.
    baseline = analysis.baseline if analysis.model == "multinomial" else {}
    return {
        "aggregate": _reading(analysis, CompositionInputs)
        | {"model": analysis.only(ModelOptions), "baseline": baseline},
        "chain": {"seed": config.seed, "draws": analysis.draws},
        "diagnose": {"chains": analysis.chains},
        "summarise": {
            "options": analysis.only(ContrastOptions),
            "chains": analysis.chains,
            "max_attempts": analysis.max_attempts,
            "seed": config.seed,
            "fdr": config.fdr,
        },
    }


def _reading(section: Section, kind: type[Section]) -> dict[str, Any]:
    return {"inputs": section.only(kind), "files": _stamps(input_files(section, *kind.model_fields))}


def _stamps(files: list[Path]) -> dict[str, list[int] | None]:
    """Snakemake alone would miss a file that was replaced by an older one."""
    return {str(path): [path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else None for path in files}


def _code_fingerprint() -> str:
    sources = sorted([*PACKAGE.rglob("*.py"), *PACKAGE.glob("report/templates/*")])
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    return f"{version('cytoshift')}+{digest}"
