"""Opens a results folder, whichever release wrote it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from cytoshift.errors import UserError
from cytoshift.io.output import read_json
from cytoshift.results import format_1
from cytoshift.results.calling import CallingResult
from cytoshift.results.clones import CloneResult, NullChecks, TypeResult
from cytoshift.results.composition import CompositionResult
from cytoshift.results.expansion import ExpansionAnalysis
from cytoshift.results.fates import FateAnalysis
from cytoshift.results.files import FORMAT_VERSION, PROVENANCE, UNFINISHED, bundle_file, bundle_name
from cytoshift.results.power import PowerResult
from cytoshift.results.run import RunResults

Loader = Callable[[Any, str], Any]  # takes a result's class and its bundle's name


def load_results(outdir: str | Path) -> RunResults:
    """Opens the output folder of a finished run."""
    root = Path(outdir)
    if (root / UNFINISHED).exists():
        raise UserError(f"{outdir}: its run is unfinished. Run the same command again, or wait for it to end.")
    if not (root / PROVENANCE.file).is_file():
        raise UserError(f"{outdir}: it has no {PROVENANCE.file}, so it is not the outdir of a finished run.")
    record = read_json(root / PROVENANCE.file)
    if record["format_version"] > FORMAT_VERSION:
        raise UserError(f"{outdir}: it was written by a later cytoshift. Upgrade to open it.")
    try:
        if record["format_version"] == 1:
            return assemble_results(record, lambda kind, name: kind.from_format_1(format_1.load_parts(root, name)))
        return assemble_results(record, lambda kind, name: kind.load(root / bundle_file(name)))
    except FileNotFoundError as error:
        raise UserError(f"{error.filename}: it is missing. Run the config again, which brings it back.") from None


def assemble_results(record: dict[str, Any], load: Loader) -> RunResults:
    """Loads what the recorded config asks for."""
    config = record["config"]
    analyses = config["composition"].get("analyses", [""]) if "composition" in config else []
    return RunResults(
        provenance=record,
        composition={name: load(CompositionResult, bundle_name("composition", name)) for name in analyses},
        clones=load(CloneResult, "clones") if "clones" in config else None,
        checks=load(NullChecks, "null_checks") if "clones" in config else None,
        cell_types=load(TypeResult, "cell_types") if config.get("clones", {}).get("by") else None,
        calling=load(CallingResult, "calling") if _may_have_called(config) and record["format_version"] > 1 else None,
        fates=load(FateAnalysis, "fates") if "fates" in config else None,
        expansion=load(ExpansionAnalysis, "expansion") if "expansion" in config else None,
        power={kind: load(PowerResult, f"{kind}_power") for kind in config.get("power", {})},
    )


def _may_have_called(config: dict[str, Any]) -> bool:
    if "clones" in config:
        return "assignments" not in config["clones"]
    return any(key in config.get(name, {}) for name in ("fates", "expansion") for key in ("barcodes", "guide_counts"))
