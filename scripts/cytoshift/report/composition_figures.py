"""Figures of the data and the results of a composition analysis."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from cytoshift.report import drawing
from cytoshift.report.drawing import INK, PLAIN, WIDTH, Plot, colour, label, panels
from cytoshift.results.composition import CompositionResult

_STACKED_TYPES = 20
_PANELS_PER_FIGURE = 16
_MOST_CONTRASTS = 24


def _percentages(counts: pd.DataFrame) -> pd.DataFrame:
    return counts.div(counts.sum(axis=1), axis=0) * 100


def sample_bars(fit: CompositionResult, colours: Mapping[str, str]) -> Iterator[Plot]:
    factor = next(iter(fit.facts["drawn_by"]), None)
    levels = fit.facts["levels"][factor] if factor else ["all samples"]
    group = fit.samples[factor].map(levels.index).to_numpy() if factor else np.zeros(len(fit.counts), int)
    counts, group = fit.counts.iloc[np.argsort(group, kind="stable")], np.sort(group)
    shares = _percentages(counts)
    shown = shares[shares.mean().nlargest(_STACKED_TYPES).index]
    fills, names = [colours[name] for name in shown], list(shown.columns)
    stack = shown.to_numpy()
    if len(names) < shares.shape[1]:
        stack = np.column_stack([stack, 100 - stack.sum(1)])
        fills, names = [*fills, "#DDDDDD"], [*names, f"{shares.shape[1] - len(names)} rarer types"]

    below = max(
        drawing.names_depth(counts.index, 6.4) if len(counts) * 0.11 < 6.4 else 0,
        drawing.names_depth(levels, 1.9),
    )
    top = drawing.legend_height(len(names)) + 0.35
    height = top + 4.1 + below
    figure = Figure((WIDTH, height))
    cells, by_sample, by_group = (
        figure.add_axes((left / WIDTH, (below + bottom) / height, width / WIDTH, own / height))
        for left, bottom, width, own in ((0.8, 3.15, 6.4, 0.8), (0.8, 0, 6.4, 3), (7.45, 0, 1.9, 3))
    )
    _stack(cells, counts.sum(axis=1).to_numpy()[:, None], [PLAIN])
    cells.set(ylabel="Cells", xticks=[])
    _stack(by_sample, stack, fills)
    by_sample.set(ylabel="% of cells", ylim=(0, 100))
    drawing.name_ticks(by_sample, counts.index, 6.4)
    for at, level in enumerate(levels):
        members = np.flatnonzero(group == at)
        for axes in (cells, by_sample) * bool(at):
            axes.axvline(members[0] - 0.5, color=INK, linewidth=0.9)
        if (room := int(len(members) / len(group) * 6.4 / 0.075)) >= 3:
            cells.text(members.mean(), 1.06, label(level, room), ha="center", transform=cells.get_xaxis_transform())
    _stack(by_group, pd.DataFrame(stack).groupby(group).mean().to_numpy(), fills)
    by_group.set(ylim=(0, 100), yticks=[], title="Group means")
    drawing.name_ticks(by_group, levels, 1.9)
    drawing.legend(figure, [Patch(color=fill) for fill in fills], names)
    yield Plot(
        "samples",
        figure,
        "The data. Each column is a sample: its number of cells above, and its make-up below. "
        "Look for samples with very few cells, or unlike the rest of their group.",
    )


def _stack(axes: Axes, values: np.ndarray, fills: list[str]) -> None:
    half = 0.42 if len(values) < 150 else 0.5
    x, tops = np.arange(len(values))[:, None] + [-half, half, half, -half], values.cumsum(1)
    for top, own, fill in zip(tops.T, values.T, fills, strict=True):
        y = np.column_stack([top - own, top - own, top, top])
        axes.add_collection(
            PolyCollection(list(np.dstack([x, y])), color=fill, linewidth=0, rasterized=len(values) >= 150)
        )
    axes.set(xlim=(-0.5, len(values) - 0.5), ylim=(0, 1.05 * tops.max()))


def _pages(fit: CompositionResult) -> Iterator[tuple[str, pd.Index]]:
    """Cell types, the most abundant first, in runs that fit a printed page."""
    types = _percentages(fit.counts).mean().sort_values(ascending=False, kind="stable").index
    for page, first in enumerate(range(0, min(len(types), 10 * _PANELS_PER_FIGURE), _PANELS_PER_FIGURE), 1):
        yield f"-{page}" * (page > 1), types[first : first + _PANELS_PER_FIGURE]


def proportions_by_group(fit: CompositionResult) -> Iterator[Plot]:
    factors = fit.facts["drawn_by"]
    if not factors:
        return
    levels, split = fit.facts["levels"][factors[0]], next(iter(factors[1:]), None)
    splits = fit.facts["levels"][split] if split else [""]
    shares = _percentages(fit.counts)
    position = fit.samples[factors[0]].map(levels.index).to_numpy()
    side = fit.samples[split].map(splits.index).to_numpy() if split else np.zeros(len(shares), int)
    step = 0.8 / len(splits)
    jitter = (np.arange(len(shares)) * 0.618 % 1 - 0.5) * step * 0.6
    columns = 4 if len(levels) * len(splits) <= 12 else 2
    room = (WIDTH - 0.2) / columns - 0.65
    for suffix, types in _pages(fit):
        figure, grid = panels(
            len(types), columns, 1.35, drawing.names_depth(levels, room), top=0.45 + 0.25 * bool(split)
        )
        for axes, cell_type in zip(grid, types, strict=True):
            observed = shares[cell_type].to_numpy()
            for at, name in enumerate(splits):
                shift, own = (at - (len(splits) - 1) / 2) * step, side == at
                _boxes(axes, position[own] + shift, observed[own], step * 0.4, colour(at))
                dots = position[own] + shift + jitter[own]
                axes.plot(
                    dots,
                    observed[own],
                    ".",
                    color=colour(at),
                    markersize=6 if len(shares) < 40 else 4 if len(shares) < 200 else 1.5,
                    alpha=0.6,
                    markeredgewidth=0,
                    rasterized=len(shares) >= 200,
                )
                fitted = fit.groups[(fit.groups["cell_type"] == cell_type) & (fit.groups["split"] == name)]
                x = fitted["level"].map(levels.index).to_numpy() + shift
                axes.vlines(x, 100 * fitted["lower"], 100 * fitted["upper"], color=INK, linewidth=1.2, zorder=3)
                axes.plot(
                    x,
                    100 * fitted["proportion"],
                    marker=drawing.MARKERS[at],
                    color=INK,
                    markersize=3,
                    linewidth=0.7,
                )
            axes.set(title=label(cell_type, 26, 2), xlim=(-0.6, len(levels) - 0.4), ylim=(0, None))
            axes.yaxis.set_major_locator(MaxNLocator(3))
            drawing.name_ticks(axes, levels, room)
        for axes in grid[::columns]:
            axes.set_ylabel("% of cells")
        if split:
            handles = [
                Line2D(
                    [],
                    [],
                    color=colour(at),
                    marker=drawing.MARKERS[at],
                    markerfacecolor=INK,
                    markeredgewidth=0,
                )
                for at in range(len(splits))
            ]
            drawing.legend(figure, handles, splits, split)
        yield Plot(
            f"proportions{suffix}",
            figure,
            f"Proportions by {factors[0]}. Coloured points are samples, and boxes their quartiles. Black points are "
            "the model's estimates for a typical sample, with 95% intervals.",
        )


def _boxes(axes: Axes, x: np.ndarray, values: np.ndarray, half: float, edge: str) -> None:
    lines = []
    for place in np.unique(x):
        low, middle, high = np.quantile(values[x == place], [0.25, 0.5, 0.75])
        left, right = place - half, place + half
        lines += [
            [(left, low), (right, low), (right, high), (left, high), (left, low)],
            [(left, middle), (right, middle)],
        ]
    axes.add_collection(LineCollection(lines, color=edge, linewidth=0.8))


def forests(fit: CompositionResult) -> Iterator[Plot]:
    contrasts = list(fit.effects.groupby(["term", "level", "baseline", "within"], sort=False))
    left = 0.3 + 0.072 * max(len(label(name, 34)) for name in fit.counts.columns)
    for page, first in enumerate(range(0, min(len(contrasts), _MOST_CONTRASTS), 3), 1):
        shown = contrasts[first : first + 3]
        figure, grid = panels(len(shown), 3, 0.3 + 0.17 * fit.counts.shape[1], left=left, top=0.75)
        for axes, ((term, level, baseline, within), effects) in zip(grid, shown, strict=True):
            y, estimate = np.arange(len(effects)), effects["log2_fold_change"].to_numpy()
            tint, one_sided = (
                drawing.call_colours(estimate, effects["significant"]),
                effects["absent_from"] != "",
            )
            axes.axvline(0, color=INK, linewidth=0.6)
            axes.hlines(y, effects["lower"], effects["upper"], colors=list(tint), linewidth=1.5)
            axes.scatter(estimate, y, 22, np.where(one_sided, "#FFFFFF", tint), edgecolors=list(tint), zorder=3)
            heading = [label(term, 30), label(f"{level} vs {baseline}", 30, 2), label(within, 30)]
            axes.set(title="\n".join(filter(None, heading)), xlabel="log2 fold change", ylim=(len(y) - 0.4, -0.6))
            axes.xaxis.set_major_locator(MaxNLocator(5))
            axes.set_yticks(y, [label(name, 34) if axes is grid[0] else "" for name in effects["cell_type"]])
            axes.grid(axis="y", color="#EEEEEE", linewidth=0.5)
            axes.set_axisbelow(True)
        yield Plot(
            "effects" + f"-{page}" * (page > 1),
            figure,
            "Each type's change relative to the bulk of cell types, with its 95% interval; 1 is a doubling. Orange "
            "is a significant rise and blue a significant fall. An open point marks a type that is absent from a "
            "group." + f" Only the first {_MOST_CONTRASTS} contrasts are drawn." * (len(contrasts) > _MOST_CONTRASTS),
        )


def curves(fit: CompositionResult, colours: Mapping[str, str]) -> Iterator[Plot]:
    shares = _percentages(fit.counts)
    tested = fit.curves[fit.curves["covariate"].isin(fit.effects["term"])]
    for number, (covariate, own) in enumerate(tested.groupby("covariate", sort=False), 1):
        for suffix, types in _pages(fit):
            figure, grid = panels(len(types), 4, 1.3, 0.45, top=0.45)
            for axes, cell_type in zip(grid, types, strict=True):
                curve = own[own["cell_type"] == cell_type]
                axes.fill_between(
                    curve["value"],
                    100 * curve["lower"],
                    100 * curve["upper"],
                    color=colours[cell_type],
                    alpha=0.35,
                    linewidth=0,
                )
                axes.plot(
                    fit.samples[covariate],
                    shares[cell_type],
                    ".",
                    color=PLAIN,
                    markersize=3,
                    rasterized=len(shares) >= 200,
                )
                axes.plot(curve["value"], 100 * curve["proportion"], color=INK, linewidth=1)
                axes.set(title=label(cell_type, 26, 2), xlabel=label(covariate, 26), ylim=(0, None))
                axes.locator_params(nbins=3)
            for axes in grid[::4]:
                axes.set_ylabel("% of cells")
            caption = (
                f"Proportions along {covariate}. Points are samples; the line is a typical sample, with its 95% band."
            )
            yield Plot(f"curve-{number}{suffix}", figure, caption)
