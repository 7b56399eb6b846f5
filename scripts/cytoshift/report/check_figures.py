"""Figures that show whether a composition fit can be trusted."""

from collections.abc import Iterator

import numpy as np

from cytoshift.report.drawing import INK, PLAIN, UP, Plot, colour, label, panels
from cytoshift.results.composition import CompositionResult

_LAGS = 20
_TRACE_POINTS = 500


def chains(fit: CompositionResult) -> Iterator[Plot]:
    parameters = list(fit.traces.groupby("parameter", sort=False))
    figure, grid = panels(3 * len(parameters), 3, 0.85, 0.42)
    for row, (name, own) in enumerate(parameters):
        trace, density, autocorrelation = grid[3 * row : 3 * row + 3]
        edges = np.linspace(own["value"].min(), own["value"].max() + 1e-9, 31)
        for number, (_, chain) in enumerate(own.groupby("chain")):
            thinned = chain.iloc[:: max(len(chain) // _TRACE_POINTS, 1)]
            trace.plot(thinned["draw"], thinned["value"], color=colour(number), linewidth=0.35, alpha=0.8)
            density.plot(
                (edges[1:] + edges[:-1]) / 2,
                np.histogram(chain["value"], edges, density=True)[0],
                color=colour(number),
                linewidth=0.9,
            )
            autocorrelation.plot(
                chain["draw"][: _LAGS + 1],
                chain["autocorrelation"][: _LAGS + 1],
                color=colour(number),
                linewidth=0.9,
            )
        trace.set_title(label(name, 70), loc="left")
        density.set(yticks=[])
        autocorrelation.set(ylim=(-0.6, 1.05))
        for axes in (trace, density, autocorrelation):
            axes.locator_params(nbins=3)
    for axes, name in zip(grid[-3:], ("Trace, by draw", "Density", "Autocorrelation, by lag"), strict=True):
        axes.set_xlabel(name, labelpad=1)
    yield Plot(
        "chains",
        figure,
        "The parameters with the highest R-hat, worst first; each colour is a chain. Sound chains overlap without "
        "drifting, have like densities, and lose their autocorrelation within a few lags.",
    )


def geweke(fit: CompositionResult) -> Iterator[Plot]:
    z = fit.diagnostics["geweke_z"].sort_values(key=np.abs, ascending=False).to_numpy()
    limit = fit.facts["geweke_limit"]
    figure, (axes,) = panels(1, 1, 1.6, top=0.15)
    axes.scatter(np.arange(1, len(z) + 1), z, 8, np.where(np.abs(z) > limit, UP, PLAIN), linewidths=0)
    axes.hlines([-limit, limit], 0, len(z) + 1, color=INK, linestyle="--", linewidth=0.7)
    axes.set(xlabel="Parameters, worst first", ylabel="Geweke's z")
    yield Plot(
        "geweke",
        figure,
        "Geweke's z compares the start of a chain with its end; each parameter shows its worst chain. Points should "
        "lie between the dashed lines, which allow for the number of parameters and chains.",
    )


def predictive(fit: CompositionResult) -> Iterator[Plot]:
    table = fit.variability
    names = [label(name, 34) for name in table["cell_type"]]
    figure, (axes,) = panels(1, 1, 0.3 + 0.15 * len(table), left=0.3 + 0.072 * max(map(len, names)), top=0.1)
    y = np.arange(len(table))
    axes.hlines(y, table["predicted_lower"], table["predicted_upper"], color="#CFD4DA", linewidth=5)
    axes.scatter(table["observed_spread"], y, 18, np.where(table["exceeds_model"], UP, INK), zorder=3)
    axes.set_yticks(y, names)
    axes.set(xlabel="Spread of samples around the fit (log scale)", xlim=(0, None), ylim=(len(y) - 0.4, -0.6))
    yield Plot(
        "predictive-check",
        figure,
        "Posterior predictive check. Points show how much the real samples vary, and bars how much 95% of studies "
        "simulated from the fit do. Orange points vary far more than the model allows.",
    )
