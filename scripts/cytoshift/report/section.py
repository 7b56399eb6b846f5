"""The shape of a section of the report."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cytoshift.report.charts.shapes import Chart
from cytoshift.report.tables.table import Table


class Part(NamedTuple):
    title: str
    items: Sequence[Chart | Table]


class Section(NamedTuple):
    key: str  # its figures are figures/KEY.NAME.svg
    title: str
    parts: Sequence[Part]  # those with no items are left out
    # Paragraphs that are ready to paste. A work of `references` that they cite is listed after them.
    methods: Sequence[str] = ()


def charts_in(parts: Sequence[Part]) -> list[Chart]:
    return [item for part in parts for item in part.items if isinstance(item, Chart)]


def charts_by_name(sections: Iterable[Section]) -> dict[str, Chart]:
    return {f"{section.key}.{chart.name}": chart for section in sections for chart in charts_in(section.parts)}
