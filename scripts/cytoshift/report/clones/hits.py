"""Overviews of the hits: how many each target has, and which genes they share."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cytoshift.report.charts.axes import count_axis, names_down, rows_height
from cytoshift.report.charts.colours import DOWN, UP, lighter
from cytoshift.report.charts.shapes import Boxes, Chart, Opens, Panel
from cytoshift.report.charts.tiles import tiles_panel
from cytoshift.report.findings.words import change_in_words, counted, p_in_words
from cytoshift.results.clones import WORDS, CloneResult
from cytoshift.results.main_hits import MainHits, counts_by_alteration

_MOST_BARS = 40
_MOST_ROWS, _MOST_GENES = 40, 40
_GENES_IN_A_PANEL = 14  # as many as a phone can name
_CLASSES = (
    (-2, lighter(DOWN, -0.25), "Over 4-fold lower"),
    (-1, lighter(DOWN, 0.2), "2 to 4-fold lower"),
    (0, lighter(DOWN, 0.6), "Up to 2-fold lower"),
    (1, lighter(UP, 0.6), "Up to 2-fold higher"),
    (2, lighter(UP, 0.2), "2 to 4-fold higher"),
    (np.inf, lighter(UP, -0.25), "Over 4-fold higher"),
)


def hit_overviews(result: CloneResult, hits: MainHits) -> Iterator[Chart]:
    """Of the list that the summary leads with. A few pairs chosen for each clone make no such picture."""
    if hits.table.empty or not (hits.of_alterations or result.facts["all_pairs"]):
        return
    words = WORDS[result.facts["kind"]]
    noun = words.alteration if hits.of_alterations else words.clone
    names = pd.DataFrame({"name": hits.table[hits.unit], "gene": hits.table.get("symbol", hits.table[hits.gene])})
    table = names.astype(str).assign(lfc=hits.table["lfc"], p_adjusted=hits.table[hits.column])
    cut = f" Only the {len(table):,} strongest of the {hits.found:,} hits are used." if len(table) < hits.found else ""
    if hits.of_alterations and len(counts := counts_by_alteration(result, hits.column)):
        yield _bars(counts.set_index("alteration"), noun, "")
    else:
        directions = pd.DataFrame({"down": table["lfc"] < 0, "up": table["lfc"] >= 0})
        yield _bars(directions.groupby(table["name"]).sum(), noun, cut)
    yield _heat_map(table, noun, "alterations" if hits.of_alterations else "pairs", cut)


def _bars(counts: pd.DataFrame, noun: str, cut: str) -> Chart:
    totals = (counts["down"] + counts["up"]).sort_values(ascending=False, kind="stable")
    totals = totals[totals > 0]
    shown = counts.loc[totals.index[:_MOST_BARS]]
    place, down, up = np.arange(len(shown)), shown["down"].to_numpy(int), shown["up"].to_numpy(int)
    tips = pd.DataFrame({noun.capitalize(): shown.index, "Genes lower": down, "Genes higher": up})
    bars = [
        Boxes(0, down, place - 0.4, place + 0.4, tips, colour=DOWN, key="Significantly lower"),
        Boxes(down, down + up, place - 0.4, place + 0.4, tips, colour=UP, key="Significantly higher"),
    ]
    caption = f"{counted(len(totals), noun)} changed at least one gene."
    if len(totals) > len(shown):
        caption += f" The {len(shown)} with the most are drawn."
    caption += f" A count also depends on the number of cells, since more cells show smaller changes.{cut}"
    panel = Panel(bars, count_axis(totals.iloc[0], "Genes"), names_down(shown.index), height=rows_height(len(shown)))
    return Chart("hits", f"Hits by {noun}", caption, [panel])


def _heat_map(table: pd.DataFrame, noun: str, opened: str, cut: str) -> Chart:
    names = table["name"].value_counts().index[:_MOST_ROWS]
    own = table[table["name"].isin(names)]
    # Each row's strongest gene comes before any row's second, so that every row has something to show.
    rank = own.groupby("name").cumcount()
    genes = own["gene"].iloc[np.argsort(rank, kind="stable")].unique()[:_MOST_GENES]
    shown = own[own["gene"].isin(genes)]
    tips = pd.DataFrame(
        {
            noun.capitalize(): shown["name"],
            "Gene": shown["gene"],
            "Change": shown["lfc"].map(change_in_words),
            "Adjusted p-value": shown["p_adjusted"].map(p_in_words),
        }
    )
    panels = []
    for across in np.array_split(np.asarray(genes), -(-len(genes) // _GENES_IN_A_PANEL)):
        down = shown["name"][shown["gene"].isin(across)].unique()
        opens = Opens(opened, shown[["name", "gene"]])
        panels.append(tiles_panel(tips, shown["lfc"], _CLASSES, list(down), list(across), opens=opens))
    caption = "Each tile is a significant change. A blank was not significant, or not tested."
    if len(shown) < len(table):
        caption += f" These are the strongest genes of the {noun}s with the most hits.{cut}"
    if cut:
        caption += " So a blank may also be a weaker hit."
    return Chart("hits-by-gene", f"{noun.capitalize()}s against genes", caption, panels, columns=2)
