"""Figures that show whether a composition fit can be trusted."""

import numpy as np
import pandas as pd

from cytoshift.report.charts.axes import names_down, rows_height
from cytoshift.report.charts.colours import INK, PLAIN, UP, WASH, colour
from cytoshift.report.charts.shapes import Axis, Chart, Line, Panel, Points, Rule, segments
from cytoshift.results.composition import CompositionResult

_LAGS = 20
_TRACE_POINTS = 250
_MOST_QUANTITIES = 1000


def chains(fit: CompositionResult) -> Chart:
    """Where all is well, the worst quantity speaks for the rest."""
    quantities = list(fit.traces.groupby("parameter", sort=False))
    panels = []
    for name, own in quantities[:1] if fit.converged else quantities:
        edges = np.linspace(own["value"].min(), own["value"].max() + 1e-9, 31)
        traces, densities, correlations = [], [], []
        for number, (_, run) in enumerate(own.groupby("chain")):
            thinned, start = run.iloc[:: max(len(run) // _TRACE_POINTS, 1)], run.iloc[: _LAGS + 1]
            density, tint = np.histogram(run["value"], edges, density=True)[0], colour(number)
            traces.append(Line(thinned["draw"], thinned["value"], 0.6, colour=tint))
            densities.append(Line((edges[1:] + edges[:-1]) / 2, density, colour=tint, key=f"Run {number + 1}"))
            correlations.append(Line(start["draw"], start["autocorrelation"], colour=tint))
        panels += [
            Panel(traces, Axis("Draw"), Axis("Value"), name, 95),
            Panel(densities, Axis("Value"), Axis("Density", from_zero=True), name, 95),
            Panel(correlations, Axis("Draws apart"), Axis("Correlation", limits=(-0.6, 1.05)), name, 95),
        ]
    return Chart(
        "chains",
        "Do the independent runs of the fit agree?",
        "The model is fitted several times, by drawing plausible values at random; such runs are also known as chains. "
        "This is where they agree least. Sound runs overlap without drifting, and their draws soon stop being "
        "correlated.",
        panels,
        columns=3,
    )


def geweke(fit: CompositionResult) -> Chart:
    table = fit.diagnostics.sort_values("geweke_z", key=np.abs, ascending=False).head(_MOST_QUANTITIES)
    z, limit, rank = table["geweke_z"].to_numpy(), fit.facts["geweke_limit"], np.arange(1, len(table) + 1)
    tips = pd.DataFrame({"Quantity": table["parameter"], "Geweke's z": z.round(2)})
    beyond = np.abs(z) > limit
    marks = [
        Rule("y", -limit, key="Limit"),
        Rule("y", limit),
        Points(rank[~beyond], z[~beyond], tips[~beyond], 4, colour=PLAIN, key="Steady"),
        Points(rank[beyond], z[beyond], tips[beyond], 5, colour=UP, key="Drifting"),
    ]
    reach = 1.1 * np.max(np.abs(z[np.isfinite(z)]), initial=limit)
    return Chart(
        "geweke",
        "Did the runs settle down?",
        "Geweke's z compares the start of a run with its end. Each estimated quantity shows its worst run, and should "
        "lie between the dashed lines.",
        [Panel(marks, Axis("Quantities, worst first"), Axis("Geweke's z", limits=(-reach, reach)), height=130)],
    )


def predictive(fit: CompositionResult) -> Chart:
    table = fit.variability
    y, spread, beyond = np.arange(len(table)), table["observed_spread"], table["exceeds_model"].to_numpy(bool)
    tips = pd.DataFrame(
        {"Cell type": table["cell_type"], "Observed": spread.round(2), "Predicted": table["predicted_spread"].round(2)}
    )
    marks = [
        segments(table["predicted_lower"], y, table["predicted_upper"], y, WASH, "Predicted (95% range)", 7),
        Points(spread[~beyond], y[~beyond], tips[~beyond], colour=INK, key="Observed"),
        Points(spread[beyond], y[beyond], tips[beyond], colour=UP, key="Far more than predicted"),
    ]
    x = Axis("Spread between samples (SD of log share)", from_zero=True)
    return Chart(
        "predictive-check",
        "Do samples vary as the model expects?",
        "Points show how much the real samples vary, and bars how much studies simulated from the model do.",
        [Panel(marks, x, names_down(table["cell_type"]), height=rows_height(len(table)))],
    )
