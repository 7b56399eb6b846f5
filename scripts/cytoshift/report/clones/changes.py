"""Figures of all the tested pairs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cytoshift.report.charts.axes import evidence_axis, fold_axis
from cytoshift.report.charts.colours import by_outcome
from cytoshift.report.charts.shapes import Axis, Chart, Mark, Opens, Panel, Points, Rule
from cytoshift.report.clones.names import pair_names
from cytoshift.report.findings.words import change_in_words, p_in_words
from cytoshift.results.clones import WORDS, CloneResult

_GRID = (120, 60)  # of a panel. One point that is not significant stands for all in its square
_SMALLEST_P = 1e-300


def pair_figures(result: CloneResult) -> Iterator[Chart]:
    if result.top.empty:
        return
    noun = WORDS[result.facts["kind"]].clone
    pairs = pd.concat([result.top, result.background], ignore_index=True) if len(result.background) else result.top
    names = dict(zip(pair_names(result)[:2], (noun.capitalize(), "Gene"), strict=True))
    caption = f"Each point is a {noun} and a gene."
    if len(pairs) < result.facts["statuses"]["tested"]:
        caption += f" The {len(result.top):,} strongest pairs are drawn, and a random sample of the rest."
    caption += " Where grey points would overlap, only one is drawn."
    yield Chart(
        "volcano",
        f"Size and evidence, for each {noun} and gene",
        f"Further from the dashed line is a larger change, and higher is stronger evidence. {caption}",
        [_volcano(pairs, names, f"Fold change in the {noun}'s cells")],
    )
    if "distance" in pairs and (distance := pd.to_numeric(pairs["distance"], errors="coerce")).notna().any():
        marks = [Rule("y", 0, key="No change"), *_points(pairs, distance / 1000, pairs["lfc"], names)]
        panel = Panel(marks, Axis("Distance to the gene's start (kb)"), fold_axis(pairs["lfc"]), height=260)
        yield Chart("distance", "Change against distance", f"Local effects gather on the left. {caption}", [panel])


def _volcano(pairs: pd.DataFrame, names: dict[str, str], x_title: str) -> Panel:
    """`names` gives a heading for each column that names a pair."""
    evidence = -np.log10(pairs["pvalue"].clip(lower=_SMALLEST_P))
    marks = [Rule("x", 0, key="No change"), *_points(pairs, pairs["lfc"], evidence, names)]
    return Panel(marks, fold_axis(pairs["lfc"], x_title), evidence_axis(evidence), height=300)


def _points(pairs: pd.DataFrame, x: pd.Series, y: pd.Series, names: dict[str, str]) -> Iterator[Mark]:
    drawn = np.isfinite(x) & np.isfinite(y)
    squares = pd.DataFrame({"x": _square(x[drawn], _GRID[0]), "y": _square(y[drawn], _GRID[1])})
    drawn &= pairs["significant"] | ~squares.duplicated().reindex(pairs.index, fill_value=True)
    pairs, x, y = pairs[drawn], x[drawn], y[drawn]
    labels = pairs[list(names)].astype(object).fillna("")
    tips = labels.rename(columns=names).assign(
        **{
            "Change": pairs["lfc"].map(change_in_words),
            "p-value": pairs["pvalue"].map(p_in_words),
            "Adjusted p-value": pairs["p_adjusted"].map(p_in_words),
        }
    )
    for rows, colour, key in by_outcome(pairs["lfc"], pairs["significant"]):
        size = 6 if rows.sum() < 500 else 4.5
        yield Points(x[rows], y[rows], tips[rows], size, opens=Opens("pairs", labels[rows]), colour=colour, key=key)


def _square(values: pd.Series, count: int) -> pd.Series:
    return (values * count / max(values.max() - values.min(), 1e-9)).round()
