"""Signal against noise, the cells of each guide or clone, and what was left out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cytoshift.report.charts.axes import log_axis, names_across
from cytoshift.report.charts.colours import PLAIN, colour
from cytoshift.report.charts.shapes import Axis, Boxes, Chart, Line, Panel
from cytoshift.report.section import Part, Section
from cytoshift.report.tables.table import Table
from cytoshift.results import calling as declared
from cytoshift.results.calling import CallingResult
from cytoshift.results.tables import ResultTable

_MOST_BARS = 12
_MOST_ROWS = 20_000
_RANKS_DRAWN = 300


def calling_section(calling: CallingResult) -> Section:
    guides = calling.kind == "guides"
    tag, group = ("guide", "guide") if guides else ("barcode", "clone")
    if guides:
        troubled_first = calling.groups.assign(ok=calling.groups["status"] == declared.GUIDE_OK)
        rows = troubled_first.sort_values(["ok", "cells"], kind="stable").drop(columns="ok")
        groups = _table(
            declared.CALLED_GUIDES, "Each guide", "Those with a problem or with few cells come first.", rows
        )
    else:
        groups = _table(declared.CALLED_CLONES, "Each clone", "The largest come first.", calling.groups)
    libraries = _table(
        declared.CALLED_LIBRARIES,
        "Each library",
        "A library with few UMIs or many stray ones stands out here.",
        calling.libraries,
        shares=["with_none", "with_one", "with_several", "stray_share", "expected_false"],
    )
    left_out = _table(declared.LEFT_OUT, "What was left out or corrected", "", calling.left_out)
    parts = [
        Part("Signal and noise", [_signal_chart(calling, tag), libraries]),
        Part(f"Cells of each {group}", [_cells_chart(calling, tag, group), groups]),
        Part("Left out", [left_out] if len(calling.left_out) else []),
    ]
    return Section("calling", f"Finding each cell's {'guides' if guides else 'clone'}", parts, _methods(calling, tag))


def _table(table: ResultTable, title: str, caption: str, rows: pd.DataFrame, shares: Sequence[str] = ()) -> Table:
    lacks = f"The rows after the first {_MOST_ROWS:,} are in clones/{table.file}." if len(rows) > _MOST_ROWS else ""
    return Table(
        table.name,
        title,
        caption,
        rows[:_MOST_ROWS],
        table.columns,
        names=[rows.columns[0]],
        shares=shares,
        lacks=lacks,
    )


def _signal_chart(calling: CallingResult, tag: str) -> Chart:
    sizes = calling.umis
    edges = np.log10(np.r_[sizes["umis_from"], sizes["umis_to"].iloc[-1] + 1] - 0.5)
    marks = []
    for column, key, shade in (("stray", "Set aside as stray", PLAIN), ("accepted", "Carried by the cell", colour(0))):
        seen = sizes[column].to_numpy() > 0
        height = np.log10(sizes[column].to_numpy()[seen])
        middle, left, right = (edges[:-1] + edges[1:])[seen] / 2, edges[:-1][seen], edges[1:][seen]
        tips = sizes.loc[seen, ["umis_from", "umis_to", column]].set_axis(["From", "To", key], axis=1)
        sides = (left, middle) if column == "stray" else (middle, right)
        marks.append(Boxes(*sides, -0.3, height, tips, colour=shade, key=key))
    heights = np.log10([0.5, sizes[["stray", "accepted"]].to_numpy().max()])
    panel = Panel(marks, log_axis(edges, f"UMIs of one {tag} in one cell"), log_axis(heights, "How often"))
    caption = (
        f"In a good experiment, {tag}s that cells carry form a hill on the right that ends well above the "
        "stray UMIs on the left. A count of one size can go either way, depending on its cell and its "
        f"{tag}. Both axes are logarithmic."
    )
    return Chart("signal", f"Real {tag}s against stray UMIs", caption, [panel])


def _cells_chart(calling: CallingResult, tag: str, group: str) -> Chart:
    cells = np.array(calling.cells_with)
    # The last bar takes the rare cells with very many.
    last = max(int(np.searchsorted(np.cumsum(cells), 0.998 * cells.sum())), 2)
    heights = np.r_[cells[:last], cells[last:].sum()]
    labels = [*map(str, range(last)), f"{last}+"]
    title, place = f"{tag.capitalize()}s in the cell", np.arange(last + 1)
    bars = Boxes(
        place - 0.4, place + 0.4, 0, heights, pd.DataFrame({title: labels, "Cells": heights}), colour=colour(0)
    )
    across = names_across(labels, title) if last < _MOST_BARS else Axis(title)

    sizes = np.sort(calling.groups["cells"].to_numpy())[::-1]
    sizes = sizes[sizes > 0]
    ranks = np.unique(np.r_[np.linspace(0, len(sizes) - 1, _RANKS_DRAWN).astype(int), : min(len(sizes), 20)])
    logs = np.repeat(np.log10(sizes[ranks]), 2)
    steps = Line(np.column_stack([ranks + 0.5, ranks + 1.5]).ravel(), logs, colour=colour(0))
    panels = [
        Panel([bars], across, Axis("Cells", from_zero=True)),
        Panel([steps], Axis(f"{group.capitalize()}s, from the largest"), log_axis(logs, f"Cells of the {group}")),
    ]
    caption = f"A {group} with few cells can show only large changes."
    return Chart("cells", f"{tag.capitalize()}s in each cell, and cells of each {group}", caption, panels, columns=2)


def _methods(calling: CallingResult, tag: str) -> list[str]:
    if calling.min_umis:
        entries = f"A {tag} was taken as present in a cell from {calling.min_umis:,} UMIs on."
    else:
        entries = (
            f"In each library, {tag} UMI counts were modelled as a mixture of stray molecules (ambient and chimeric, "
            f"with a rate for each cell and {tag}) and of {tag}s that the cell carries (with a strength for each "
            f"cell and {tag})."
        )
    if calling.kind == "guides":
        decision = (
            " A guide was assigned at a posterior probability above 0.5, raised up to 0.8 where needed to keep the "
            "expected share of false assignments at 1.2%."
        )
        return [entries if calling.min_umis else entries + decision]
    return [
        f"Misread lineage barcodes were merged into their parents. {entries} Cells were grouped by their barcodes "
        "under a model of dropout, doublets and barcodes shared by unrelated clones, and assigned to a clone at a "
        "posterior probability above 0.85. Doublets and clones of one cell were left out."
    ]
