"""The report's figures, from Python."""

from typing import Any

from cytoshift.errors import UserError
from cytoshift.results.clones import CloneAnalysis
from cytoshift.results.composition import CompositionResult
from cytoshift.results.power import PowerResult
from cytoshift.results.run import RunResults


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
