"""Figures of the samples' make-up, beside what the model makes of it."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from cytoshift.report.charts.axes import names_across, names_down, rows_height
from cytoshift.report.charts.colours import INK, PLAIN, WASH, colour
from cytoshift.report.charts.shapes import Axis, Band, Boxes, Chart, Line, Mark, Panel, Points, jitter, segments
from cytoshift.report.findings.words import percent
from cytoshift.results.composition import CompositionResult

_STACKED_TYPES = 20
_MOST_NAMED_SAMPLES = 45  # in one panel
_MOST_GROUP_PANELS = 24
_PANELS_PER_FIGURE = 15
_MOST_FIGURES = 10
_FEWEST_FOR_A_BOX = 8
_PERCENT = Axis("% of cells", from_zero=True)


def type_colours(fits: list[CompositionResult]) -> dict[str, str]:
    """The most abundant types get the most distinct colours."""
    ranked = (name for fit in fits for name in fit.counts.sum().sort_values(ascending=False, kind="stable").index)
    return {name: colour(index) for index, name in enumerate(dict.fromkeys(ranked))}


def _percentages(counts: pd.DataFrame) -> pd.DataFrame:
    return counts.div(counts.sum(axis=1), axis=0) * 100


def _tips(counts: pd.DataFrame, cell_type: str) -> pd.DataFrame:
    own, totals = counts[cell_type].to_numpy(), counts.sum(axis=1).to_numpy()
    cells = [f"{count:,} of {total:,} ({percent(count / total)})" for count, total in zip(own, totals, strict=True)]
    return pd.DataFrame({"Sample": counts.index, "Cell type": cell_type, "Cells": cells})


def sample_bars(fit: CompositionResult, colours: Mapping[str, str]) -> Chart:
    counts = fit.counts[_percentages(fit.counts).mean().sort_values(ascending=False, kind="stable").index]
    if counts.shape[1] > _STACKED_TYPES + 1:
        rarer = counts.iloc[:, _STACKED_TYPES:]
        counts = counts.iloc[:, :_STACKED_TYPES].assign(**{f"{rarer.shape[1]} rarer types": rarer.sum(axis=1)})
    groups = {"": counts}
    for factor in fit.facts["drawn_by"][:1]:
        if len(levels := fit.facts["levels"][factor]) <= _MOST_GROUP_PANELS:
            groups = {f"{factor}: {level}": counts[(fit.samples[factor] == level).to_numpy()] for level in levels}
    return Chart(
        "samples",
        "What each sample is made of",
        "Each bar is a sample. Look for one that is unlike the rest of its group.",
        [_stacked(own, title, colours) for title, own in groups.items()],
        columns=2,
    )


def _stacked(counts: pd.DataFrame, title: str, colours: Mapping[str, str]) -> Panel:
    shares, place = _percentages(counts), np.arange(len(counts))
    ends = shares.cumsum(axis=1)
    named = len(counts) <= _MOST_NAMED_SAMPLES
    half = 0.42 if named else 0.5
    bars = [
        Boxes(
            ends[name] - shares[name],
            ends[name],
            place - half,
            place + half,
            _tips(counts, name),
            colour=colours.get(name, WASH),
            key=name,
        )
        for name in counts
    ]
    samples = names_down(counts.index) if named else Axis(f"{len(counts):,} samples", {}, (len(counts) - 0.5, -0.5))
    height = rows_height(min(len(counts), _MOST_NAMED_SAMPLES)) * 0.85
    return Panel(bars, Axis("% of cells", limits=(0, 100)), samples, title, height)


def _pages(fit: CompositionResult) -> Iterator[tuple[str, pd.Index]]:
    """Cell types, the most abundant first, in runs that fit a printed page; each with the end of its figure's name."""
    types = _percentages(fit.counts).mean().sort_values(ascending=False, kind="stable").index
    for page, first in enumerate(range(0, len(types), _PANELS_PER_FIGURE)[:_MOST_FIGURES], 1):
        yield "" if page == 1 else f"-{page}", types[first : first + _PANELS_PER_FIGURE]


def proportions_by_group(fit: CompositionResult) -> Iterator[Chart]:
    if not fit.facts["drawn_by"]:
        return
    layout = _GroupLayout(fit)
    for suffix, types in _pages(fit):
        yield Chart(
            f"proportions{suffix}",
            f"Each cell type's share, by {layout.factor}",
            "Each dot is a sample. A type's share also moves when another type does.",
            [layout.panel(cell_type) for cell_type in types],
            columns=3 if len(layout.levels) * len(layout.splits) <= 8 else 2,
        )


class _GroupLayout:
    """Where each sample stands: at its group, and beside the others if a second factor splits the groups."""

    def __init__(self, fit: CompositionResult) -> None:
        self.fit, self.shares = fit, _percentages(fit.counts)
        self.factor, self.split = [*fit.facts["drawn_by"], ""][:2]
        self.levels = fit.facts["levels"][self.factor]
        self.splits = fit.facts["levels"][self.split] if self.split else [""]
        self.width = 0.8 / len(self.splits)
        self.side = np.zeros(len(fit.samples), int)
        if self.split:
            self.side = fit.samples[self.split].map(self.splits.index).to_numpy(int)
        self.centre = self._centres(fit.samples[self.factor], self.side)
        self.x = self.centre.copy()
        for centre in np.unique(self.centre):
            together = self.centre == centre
            self.x[together] += (0.45 * jitter(together.sum()) - 0.1) * self.width
        self.subject, self.linked = self._links()

    def _centres(self, levels: pd.Series, side: np.ndarray) -> np.ndarray:
        return levels.map(self.levels.index).to_numpy(int) + (side - (len(self.splits) - 1) / 2) * self.width

    def _links(self) -> tuple[str, np.ndarray]:
        """The column that pairs samples across groups, and the pairs of rows to join."""
        for name in self.fit.facts["random"]:
            rows = pd.DataFrame({"subject": self.fit.samples[name].to_numpy(), "centre": self.centre})
            rows = rows.sort_values(["subject", "centre"], kind="stable")
            joined = (rows["subject"] == rows["subject"].shift(-1)) & (rows["centre"] != rows["centre"].shift(-1))
            if joined.any():
                first = np.flatnonzero(joined)
                return name, rows.index.to_numpy()[[first, first + 1]]
        return "", np.empty((2, 0), int)

    def panel(self, cell_type: str) -> Panel:
        observed, tips = self.shares[cell_type].to_numpy(), _tips(self.fit.counts, cell_type)
        marks: list[Mark] = []
        if self.subject:
            start, end = self.linked
            key = f"Same {self.subject}"
            marks.append(segments(self.x[start], observed[start], self.x[end], observed[end], "#C4C9CF", key, 0.8))
        marks += self._quartiles(observed)
        size = 7 if len(observed) < 40 else 5 if len(observed) < 200 else 2.5
        for side, name in enumerate(self.splits):
            own, key = self.side == side, f"{self.split}: {name}" if self.split else "Sample"
            marks.append(Points(self.x[own], observed[own], tips[own], size, colour=colour(side), key=key))
        return Panel([*marks, *self._estimates(cell_type)], names_across(self.levels), _PERCENT, cell_type, 125)

    def _quartiles(self, observed: np.ndarray) -> list[Mark]:
        centres, sizes = np.unique(self.centre, return_counts=True)
        centres = centres[sizes >= _FEWEST_FOR_A_BOX]
        if not len(centres):
            return []
        low, high = np.transpose([np.quantile(observed[self.centre == own], [0.25, 0.75]) for own in centres])
        left, right = centres - 0.38 * self.width, centres + 0.18 * self.width
        return [Boxes(left, right, low, high, colour=WASH, key="Middle half of the samples")]

    def _estimates(self, cell_type: str) -> list[Mark]:
        fitted = self.fit.groups[self.fit.groups["cell_type"] == cell_type]
        x = self._centres(fitted["level"], fitted["split"].map(self.splits.index).to_numpy(int)) + 0.32 * self.width
        tips = pd.DataFrame(
            {
                "Group": (fitted["level"] + " " + fitted["split"]).str.strip(),
                "Typical share": fitted["proportion"].map(percent),
                "95% interval": fitted["lower"].map(percent) + " to " + fitted["upper"].map(percent),
            }
        )
        return [
            segments(x, 100 * fitted["lower"], x, 100 * fitted["upper"]),
            Points(x, 100 * fitted["proportion"], tips, symbol="diamond", key="Typical sample, with 95% interval"),
        ]


def curves(fit: CompositionResult) -> Iterator[Chart]:
    shares = _percentages(fit.counts)
    tested = fit.curves[fit.curves["covariate"].isin(fit.effects["term"])]
    for number, (covariate, own) in enumerate(tested.groupby("covariate", sort=False), 1):
        for suffix, types in _pages(fit):
            panels = []
            for cell_type in types:
                curve, tips = own[own["cell_type"] == cell_type], _tips(fit.counts, cell_type)
                marks = [
                    Band(curve["value"], 100 * curve["lower"], 100 * curve["upper"], colour=PLAIN, key="95% interval"),
                    Points(fit.samples[covariate], shares[cell_type], tips, 5, colour=colour(0), key="Sample"),
                    Line(curve["value"], 100 * curve["proportion"], colour=INK, key="Typical sample"),
                ]
                panels.append(Panel(marks, Axis(covariate), _PERCENT, cell_type, 120))
            title = f"Each cell type's share, along {covariate}"
            yield Chart(f"curve-{number}{suffix}", title, "A share also moves when another type does.", panels, 3)
