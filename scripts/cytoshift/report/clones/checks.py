"""Figures that show whether a clone analysis can be trusted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cytoshift.report.charts.axes import evidence_axis, fold_axis, log_axis
from cytoshift.report.charts.colours import DOWN, PLAIN, UP
from cytoshift.report.charts.shapes import Axis, Band, Boxes, Chart, Line, Panel, Points, Rule, histogram, segments
from cytoshift.results.clones import WORDS, CloneResult, NullChecks

_MOST_POINTS = 1000


def overview(result: CloneResult) -> Chart:
    noun = WORDS[result.facts["kind"]].clone
    clones = result.clones[result.clones["cells"] > 0]
    edges = np.unique(np.linspace(0, clones["cells"].to_numpy().max(initial=1), 31).round()) + 0.5
    sizes = Panel([histogram(clones["cells"], edges, DOWN)], Axis("Cells"), Axis(f"{noun.capitalize()}s"), "Sizes")

    clones = _evenly(clones.sort_values("mean_depth"))
    tips = pd.DataFrame(
        {noun.capitalize(): clones["clone"], "Cells": clones["cells"], "Mean depth": clones["mean_depth"].round()}
    )
    marks = [
        Rule("y", result.facts["mean_depth"], key="Mean of all cells"),
        Points(clones["cells"], clones["mean_depth"], tips, 5, colour=DOWN, key=noun.capitalize()),
    ]
    depths = Panel(marks, Axis("Cells"), Axis("Counts in a cell", from_zero=True), "Sequencing depth")
    return Chart(
        "overview",
        "Sizes, depths and steadiness",
        f"A {noun} with few cells shows only large changes. Each is compared with cells of like depth. Theta says how "
        "steady a gene is from cell to cell: the larger, the less it varies.",
        [sizes, depths, _dispersion(result.dispersion)],
        columns=3,
    )


def _evenly(rows: pd.DataFrame) -> pd.DataFrame:
    """At most `_MOST_POINTS` of them, with the first and the last."""
    return rows.iloc[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_POINTS)).round().astype(int)]


def _dispersion(genes: pd.DataFrame) -> Panel:
    genes = genes[(genes["mu"] > 0) & (genes["mu"] >= min(0.02, genes["mu"].max()))].sort_values("mu")
    used, own = _evenly(genes.dropna(subset="theta")), _evenly(genes.dropna(subset="raw_theta"))
    tips = pd.DataFrame({"Mean count": own["mu"].round(3), "Theta": own["raw_theta"].round(2)})
    marks = [
        Points(np.log10(own["mu"]), np.log10(own["raw_theta"]), tips, 3, colour=PLAIN, key="Gene"),
        Line(np.log10(used["mu"]), np.log10(used["theta"]), 2, colour=UP, key="Theta used in the tests"),
    ]
    thetas = np.log10([*own["raw_theta"], *used["theta"]])
    return Panel(marks, log_axis(np.log10(used["mu"]), "Mean count"), log_axis(thetas, "Theta"), "Steadiness of genes")


def evaluation(result: CloneResult) -> Iterator[Chart]:
    if result.errors.empty or (errors := result.errors[np.isfinite(result.errors["expected_lfc"])]).empty:
        return
    truth, low, high = errors["expected_lfc"], errors["lfc_q05"], errors["lfc_q95"]
    estimates = [
        Line(truth, truth, 1, colour=PLAIN, key="The truth"),
        segments(truth, low, truth, high, DOWN),
        Points(truth, errors["lfc_median"], colour=DOWN, key="Median estimate, and the middle 90%"),
    ]
    found = Boxes(truth - 0.2, truth + 0.2, 0, 100 * errors["share_called"], colour=DOWN)
    x = fold_axis([truth - 0.2, truth + 0.2], "True change")
    yield Chart(
        "evaluation",
        "Results against the known truth",
        "Estimates should follow the grey line, and pairs with no true change should seldom be significant.",
        [
            Panel(estimates, x, fold_axis([low, high, truth], "Estimated change")),
            Panel([found], x, Axis("% significant", limits=(0, 100))),
        ],
        columns=2,
    )


def null_checks(checks: NullChecks) -> Iterator[Chart]:
    ran = checks.verdicts[checks.verdicts["pairs"] > 0]
    panels = []
    for name, verdict in zip(ran["check"], ran["verdict"], strict=True):
        pvalues = np.sort(checks.pairs["pvalue"][checks.pairs.iloc[:, 0] == name].dropna())
        if not len(pvalues):
            continue
        rank = np.unique(np.geomspace(1, len(pvalues), 200).round().astype(int))
        expected, observed = -np.log10(rank / (len(pvalues) + 1)), -np.log10(pvalues[rank - 1].clip(1e-300))
        high, low = (-np.log10(_ranked_pvalue(rank, len(pvalues), z)) for z in (-1.96, 1.96))
        colour, key = (UP, "Failed the check") if verdict == "inflated" else (DOWN, "Observed")
        marks = [
            Band(expected, low, high, colour=PLAIN, key="Expected by chance"),
            Points(expected, observed, size=4, colour=colour, key=key),
        ]
        x, y = evidence_axis(expected, "Expected p-value"), evidence_axis([observed, high], "Observed p-value")
        panels.append(Panel(marks, x, y, f"{name.capitalize()}: {verdict}", 150))
    if panels:
        yield Chart(
            "null-checks",
            "Tests where nothing should be found",
            "Points far above the grey band mean too many small p-values. Points below it come from genes with few "
            "counts, and are harmless.",
            panels,
            columns=3,
        )


def _ranked_pvalue(rank: np.ndarray, count: int, z: float) -> np.ndarray:
    """A quantile of the rank-th smallest of `count` uniform p-values, whose cube root is nearly normal.

    That is close enough to draw, and importing scipy for the exact one would add a tenth to the report's time.
    """
    mean = rank / (count + 1)
    variance = (1 - mean) / (9 * rank)
    return np.minimum(mean * (1 - variance + z * np.sqrt(variance)) ** 3, 1)
