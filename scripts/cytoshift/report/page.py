"""Puts the page together, with everything inlined."""

import base64
from pathlib import Path

import jinja2
import matplotlib as mpl
import yaml

from cytoshift.report.drawing import STYLE, Plot, as_svg
from cytoshift.report.findings.summary import answers
from cytoshift.report.methods import REFERENCES, methods_text
from cytoshift.report.sections import sections
from cytoshift.results.run import RunResults


def build_page(results: RunResults) -> tuple[str, dict[str, str]]:
    """The HTML, and each figure's SVG by name."""
    with mpl.rc_context(STYLE):
        shown = list(sections(results))
    plots = {
        f"{section.key}.{item.name}": item
        for section in shown
        for items in section.parts.values()
        for item in items
        if isinstance(item, Plot)
    }
    figures = {name: as_svg(plot.figure) for name, plot in plots.items()}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    record = results.provenance
    html = environment.get_template("report.html").render(
        heading=record["config"]["report"],
        answers=answers(results),
        sections=shown,
        images={name: base64.b64encode(svg.encode()).decode() for name, svg in figures.items()},
        methods=methods_text(results),
        references=REFERENCES,
        record=record,
        config=yaml.safe_dump(record["config"], sort_keys=False, allow_unicode=True),
    )
    return html, figures
