"""Puts the page together, with everything inlined."""

import base64
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from pathlib import Path, PurePath
from typing import Any

import jinja2
import yaml

from cytoshift.report.charts.live import as_plotly, live_height
from cytoshift.report.charts.shapes import Chart, Points
from cytoshift.report.charts.still import as_svg
from cytoshift.report.contents import sections
from cytoshift.report.embedding import packed, packed_json, shipped_file
from cytoshift.report.findings import words
from cytoshift.report.findings.summary import answers
from cytoshift.report.references import cited
from cytoshift.report.section import charts_by_name
from cytoshift.report.tables.packing import pack_table
from cytoshift.results.run import RunResults


def build_page(results: RunResults, clone_tables: Sequence[Path] = ()) -> tuple[str, dict[str, str]]:
    """The HTML, and each figure's SVG by name. `clone_tables` are the folders of the clone analysis's tables."""
    record = results.provenance
    shown = list(sections(results, clone_tables))
    figures = {name: as_svg(chart) for name, chart in charts_by_name(shown).items()}
    version = record["versions"]["cytoshift"].partition("+")[0]
    methods = [f"The analysis used cytoshift {version}, with seed {record['seed']}."]
    methods += [paragraph for section in shown for paragraph in section.methods]
    without_folders = _folder_remover(record)

    environment = _environment()
    environment.filters["without_folders"] = without_folders
    html = environment.get_template("report.html").render(
        heading=record["config"]["report"],
        today=date.today(),
        answers=answers(results),
        sections=shown,
        images={name: base64.b64encode(svg.encode()).decode() for name, svg in figures.items()},
        methods=methods,
        references=cited(methods),
        record=record,
        config=yaml.safe_dump(_with_texts(record["config"], without_folders), sort_keys=False, allow_unicode=True),
        libraries={
            "plotly": packed(shipped_file("plotly", "package_data/plotly.min.js")),
            "datatables": packed(shipped_file("itables", "html/dt_bundle.js")),
            "datatables-style": packed(shipped_file("itables", "html/dt_bundle.css")),
        },
    )
    return html, figures


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals["words"] = words
    environment.tests["chart"] = lambda item: isinstance(item, Chart)
    environment.filters |= {
        "packed_chart": lambda chart: packed_json([as_plotly(panel) for panel in chart.panels]),
        "live_height": live_height,
        "packed_table": lambda table: packed_json(pack_table(table)),
        "shape": lambda mark: mark.symbol if isinstance(mark, Points) else type(mark).__name__.lower(),
    }
    return environment


def _folder_remover(record: dict[str, Any]) -> Callable[[str], str]:
    """The page travels, so it names the run's files without saying where the facility keeps them."""
    paths = [PurePath(text) for text in (*_texts(record["config"]), *record["inputs"])]
    names = {str(path): path.name for path in paths if path.is_absolute() and path.name}
    pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    return lambda text: pattern.sub(lambda found: names[found[0]], text) if names else text


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for own in value.values() if isinstance(value, dict) else value:
            yield from _texts(own)


def _with_texts(value: object, change: Callable[[str], str]) -> object:
    if isinstance(value, dict):
        return {key: _with_texts(own, change) for key, own in value.items()}
    if isinstance(value, list):
        return [_with_texts(own, change) for own in value]
    return change(value) if isinstance(value, str) else value
