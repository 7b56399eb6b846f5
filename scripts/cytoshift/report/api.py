"""The report's figures, from Python."""

from typing import Any

from cytoshift.errors import UserError
from cytoshift.results.clones import CloneAnalysis
from cytoshift.results.composition import CompositionResult
from cytoshift.results.expansion import ExpansionAnalysis
from cytoshift.results.fates import FateAnalysis
from cytoshift.results.power import PowerResult
from cytoshift.results.run import RunResults


def figures(result: Any) -> dict[str, Any]:
    """The report's figures by name, as matplotlib figures.

    `result` is what `load_results`, `compare_composition`, an `analyse_` function or a power function returned.
    """
    from cytoshift.report.charts.still import as_figure
    from cytoshift.report.clones.section import clone_parts
    from cytoshift.report.composition.samples import type_colours
    from cytoshift.report.composition.section import composition_parts
    from cytoshift.report.contents import sections
    from cytoshift.report.fates.bias import fates_section
    from cytoshift.report.fates.expansion import expansion_section
    from cytoshift.report.power.section import power_part
    from cytoshift.report.section import charts_by_name, charts_in

    if isinstance(result, RunResults):
        return {name: as_figure(chart) for name, chart in charts_by_name(sections(result)).items()}
    if isinstance(result, CompositionResult):
        parts = composition_parts(result, type_colours([result]))
    elif isinstance(result, PowerResult):
        parts = [power_part(result)]
    elif isinstance(result, CloneAnalysis):
        parts = clone_parts(result.summary, result.checks, result.types)
    elif isinstance(result, FateAnalysis):
        parts = list(fates_section(result).parts)
    elif isinstance(result, ExpansionAnalysis):
        parts = list(expansion_section(result).parts)
    else:
        raise UserError(
            f"figures: cannot draw a {type(result).__name__}. For clones, pass what analyse_clones returns, or "
            "analyse_fates or analyse_clone_sizes."
        )
    return {chart.name: as_figure(chart) for chart in charts_in(parts)}
