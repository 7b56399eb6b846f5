"""Figures of a clone analysis and of its null checks."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import special

from cytoshift.report import drawing
from cytoshift.report.drawing import DOWN, INK, PLAIN, UP, Plot, label, panels
from cytoshift.results.clones import CloneResult, NullChecks


def _dots(axes: Axes, x: object, y: object, tint: str, size: float = 3.5) -> None:
    x, y = np.asarray(x), np.asarray(y)
    axes.plot(x, y, ".", color=tint, markersize=size, markeredgewidth=0, alpha=0.7, rasterized=len(x) > 1500)


def overview(result: CloneResult) -> Iterator[Plot]:
    clones = result.clones[result.clones["cells"] > 0]
    figure, (sizes, depths, dispersion) = panels(3, 3, 2)
    sizes.hist(clones["cells"], min(30, max(clones["cells"].nunique(), 1)), color=DOWN)
    sizes.set(title="Clone sizes", xlabel="Cells", ylabel="Clones")
    _dots(depths, clones["cells"], clones["mean_depth"], DOWN, 6)
    depths.axhline(result.facts["mean_depth"], color=INK, linestyle="--", linewidth=0.7)
    depths.set(title="Mean depth of each clone", xlabel="Cells", ylim=(0, None))
    genes = result.dispersion[result.dispersion["mu"] >= min(0.02, result.dispersion["mu"].max())].sort_values("mu")
    genes = genes.dropna(subset="theta")
    _dots(dispersion, genes["mu"], genes["raw_theta"], PLAIN)
    dispersion.plot(genes["mu"], genes["theta"], color=UP, linewidth=1.4)
    dispersion.set(title="Dispersion", xlabel="Mean count", ylabel="theta")
    for which in "xy" * bool(len(genes)):
        drawing.log_axis(dispersion, which)
    yield Plot(
        "overview",
        figure,
        "Small clones show only large effects. The dashed line is the mean depth of all cells; clones far from it are "
        "compared with cells of like depth. On the right, points are single genes' theta (larger is less variable) and "
        "the line is the value that the tests use.",
    )


def _by_call(axes: Axes, pairs: pd.DataFrame, x: pd.Series, y: pd.Series) -> None:
    tints = drawing.call_colours(pairs["lfc"], pairs["significant"])
    for tint in (PLAIN, DOWN, UP):
        _dots(axes, x[tints == tint], y[tints == tint], tint, 4 if len(pairs) > 1500 else 6)


def effects(result: CloneResult) -> Iterator[Plot]:
    pairs = pd.concat([result.top[result.background.columns], result.background], ignore_index=True)
    if pairs.empty:
        return
    sampled = f" The {len(result.top):,} strongest pairs are drawn, and a random sample of the rest."
    sampled *= len(pairs) < result.facts["statuses"]["tested"]
    figure, (axes,) = panels(1, 1, 3, top=0.15)
    _by_call(axes, pairs, pairs["lfc"], -np.log10(pairs["pvalue"]))
    axes.set(xlabel="log2 fold change in the clone", ylabel="-log10 p")
    yield Plot(
        "volcano",
        figure,
        "Each point is a clone and a gene. Higher is stronger evidence; orange is a significant rise and blue a "
        "significant fall." + sampled,
    )
    if "distance" in pairs and (distance := pd.to_numeric(pairs["distance"], errors="coerce")).notna().any():
        figure, (axes,) = panels(1, 1, 2.6, top=0.15)
        _by_call(axes, pairs, distance / 1000, pairs["lfc"])
        axes.set(xlabel="Distance from the alteration to the gene's start (kb)", ylabel="log2 fold change")
        yield Plot("distance", figure, "Effects against distance. Local effects gather on the left." + sampled)


def top_hits(result: CloneResult) -> Iterator[Plot]:
    if result.hit_model.empty:
        return
    hits = list(result.hit_model.groupby("pair", sort=False))
    figure, grid = panels(len(hits), 3, 1.7, 0.35, top=0.5)
    for axes, (pair, model) in zip(grid, hits, strict=True):
        for x, row in enumerate(model.itertuples()):
            counts = result.hit_cells["count"][
                (result.hit_cells["pair"] == pair) & (result.hit_cells["cells"] == row.cells)
            ]
            tint = (UP if row.lfc > 0 else DOWN) if x else PLAIN
            _dots(
                axes,
                x + (np.arange(len(counts)) * 0.618 % 1 - 0.5) * 0.5,
                np.log1p(counts),
                tint,
                6 if len(counts) < 60 else 4,
            )
            axes.plot([x + 0.36] * 2, np.log1p([row.lower, row.upper]), "_-", color=INK, linewidth=1)
            axes.plot(x + 0.36, np.log1p(row.mean), "o", color=INK, markersize=4)
        top = np.expm1(axes.get_ylim()[1])
        ticks = [
            tick
            for tick in ((0, 1, 2, 5, 10, 20) if top < 40 else (0, 3, 10, 30, 100, 300, 1000, 10000))
            if tick <= top
        ]
        axes.set_yticks(np.log1p(ticks), map(str, ticks))
        axes.set_xticks([0, 1], ["other cells", "clone"])
        axes.set(title="\n".join(label(name, 32) for name in str(pair).split("\n")[:2]), xlim=(-0.5, 1.6))
    for axes in grid[::3]:
        axes.set_ylabel("Normalised count")
    yield Plot(
        "top-hits",
        figure,
        "The strongest falls and rises, titled by clone and gene. Points are cells (at most 400 a side), scaled to the "
        "average cell; black marks give the model's mean and the range that should hold 95% of cells.",
    )


def evaluation(result: CloneResult) -> Iterator[Plot]:
    errors = result.errors[np.isfinite(result.errors["expected_lfc"])] if len(result.errors) else result.errors
    if errors.empty:
        return
    figure, (estimates, calls) = panels(2, 2, 2.2)
    truth = errors["expected_lfc"]
    estimates.plot(truth, truth, color=PLAIN, linestyle="--", linewidth=0.8)
    estimates.vlines(truth, errors["lfc_q05"], errors["lfc_q95"], color=DOWN)
    estimates.plot(truth, errors["lfc_median"], "o", color=DOWN)
    estimates.set(title="Estimates", xlabel="True log2 fold change", ylabel="Estimated")
    calls.bar(truth, errors["share_called"], 0.4, color=DOWN)
    calls.set(title="Calls", xlabel="True log2 fold change", ylabel="Share called", ylim=(0, 1))
    yield Plot(
        "evaluation",
        figure,
        "Results against the known truth. Points are median estimates and bars hold 90% of them; they should follow "
        "the dashed line. Pairs with no true change should seldom be called.",
    )


def null_checks(checks: NullChecks) -> Iterator[Plot]:
    ran = checks.verdicts[checks.verdicts["pairs"] > 0]
    if ran.empty:
        return
    figure, grid = panels(3 * len(ran), 3, 1.45, 0.45)
    for row, (name, verdict) in enumerate(zip(ran["check"], ran["verdict"], strict=True)):
        qq, deviates, pvalues = grid[3 * row : 3 * row + 3]
        own = checks.pairs[checks.pairs.iloc[:, 0] == name]
        rank = np.unique(np.geomspace(1, len(own), 300).astype(int))
        expected = -np.log10(rank / (len(own) + 1))
        band = [-np.log10(special.betaincinv(rank, len(own) + 1 - rank, level)) for level in (0.025, 0.975)]
        qq.fill_between(expected, *band, color="#E3E6EA", linewidth=0)
        _dots(
            qq,
            expected,
            -np.log10(np.sort(own["pvalue"].to_numpy())[rank - 1]),
            UP if verdict == "inflated" else DOWN,
            5,
        )
        qq.set(xlabel="Expected -log10 p", ylabel="Observed")
        qq.set_title(f"{name.capitalize()}: {verdict}", loc="left")
        edges = np.linspace(-5.125, 5.125, 42)
        deviates.stairs(np.histogram(own["z"].clip(-5, 5), edges, density=True)[0], edges, fill=True, color=PLAIN)
        deviates.plot(edges, np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi), color=INK, linewidth=0.8)
        deviates.set(xlabel="z")
        pvalues.stairs(*np.histogram(own["pvalue"], np.linspace(0, 1, 21), density=True), fill=True, color=PLAIN)
        pvalues.axhline(1, color=INK, linewidth=0.8)
        pvalues.set(xlabel="p")
        for axes in (qq, deviates, pvalues):
            axes.locator_params(nbins=4)
    yield Plot(
        "null-checks",
        figure,
        "Tests where nothing should be found. Points above the grey band, or a peak of p near 0, mean too many small "
        "p-values. Points below it, and a peak at z = 0 or p = 1, come from genes with few counts and are harmless.",
    )
