"""A run's results and figures, from Python."""

from pathlib import Path
from typing import Any

from cytoshift.errors import UserError
from cytoshift.io.output import read_json
from cytoshift.layout import FORMAT_VERSION, Layout
from cytoshift.results.clones import CloneAnalysis, CloneResult, NullChecks
from cytoshift.results.composition import CompositionResult
from cytoshift.results.power import PowerResult
from cytoshift.results.run import RunResults


def load_results(outdir: str | Path) -> RunResults:
    """Opens the output folder of a finished run."""
    path = Path(outdir) / "provenance.json"
    if not path.is_file():
        raise UserError(f"{outdir}: it has no provenance.json, so it is not the outdir of a finished run.")
    record = read_json(path)
    if record["format_version"] > FORMAT_VERSION:
        raise UserError(f"{outdir}: it was written by a later cytoshift. Upgrade to open it.")
    return read_results(Layout(Path(outdir)), record)


def read_results(out: Layout, record: dict[str, Any]) -> RunResults:
    """Only what the recorded config asks for, whatever else earlier runs left in the folder."""
    config = record["config"]
    names = list(config["composition"].get("analyses", [""])) if "composition" in config else []
    return RunResults(
        provenance=record,
        composition={name: CompositionResult.load(out.bundle("composition", name)) for name in names},
        clones=CloneResult.load(out.bundle("clones")) if "clones" in config else None,
        checks=NullChecks.load(out.bundle("null_checks")) if "clones" in config else None,
        power={kind: PowerResult.load(out.bundle(f"{kind}_power")) for kind in config.get("power", {})},
    )


def figures(result: Any) -> dict[str, Any]:
    """The report's figures by name, as matplotlib figures.

    `result` is what `load_results`, `compare_composition`, `analyse_clones` or a power function returned.
    """
    import matplotlib as mpl

    from cytoshift.report import sections
    from cytoshift.report.drawing import STYLE, Plot

    with mpl.rc_context(STYLE):
        if isinstance(result, RunResults):
            by_prefix = {f"{section.key}.": section.parts for section in sections.sections(result)}
        elif isinstance(result, CompositionResult):
            by_prefix = {"": sections.composition_parts(result, sections.type_colours([result]))}
        elif isinstance(result, PowerResult):
            by_prefix = {"": {"": sections.power_parts(result)}}
        elif isinstance(result, CloneAnalysis):
            by_prefix = {"": sections.clone_parts(result.summary, result.checks)}
        else:
            raise UserError(
                f"figures: cannot draw a {type(result).__name__}. For clones, pass what analyse_clones returns."
            )
    return {
        prefix + item.name: item.figure
        for prefix, parts in by_prefix.items()
        for items in parts.values()
        for item in items
        if isinstance(item, Plot)
    }
