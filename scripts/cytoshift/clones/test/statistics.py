"""From the kernel's fits to z, p, the log fold change and its interval."""

import numpy as np
from scipy import special

from cytoshift.clones.test import intervals
from cytoshift.config.clones import TestOptions

Columns = dict[str, np.ndarray]
_CONFLICT_Z = 1.6


def pair_statistics(
    fit: Columns, cells: np.ndarray, df: np.ndarray, theta: np.ndarray, options: TestOptions
) -> Columns:
    """`xb` comes back as the clone's fitted total, still to be scaled by depth."""
    alternative, tail = options.alternative, intervals.tail(options.alternative)
    effect, edge = np.log(fit["fold"]), fit["edge"]
    direction = np.where(effect < 0, -1.0, 1.0)
    se = np.sqrt(np.maximum(fit["pearson"] / df, 1e-6) / fit["information"])
    if options.published:
        z = np.where(edge == 0, effect / se, 0)  # at an edge, Wald's standard error is unbounded
        pvalue = intervals.pvalues(z, alternative, df)
        distinct, place = np.unique(df, return_inverse=True)
        critical = -special.stdtrit(distinct, tail)[place]
        near, far = critical * se, critical * se
    else:
        z = _calibrated_z(fit, direction)
        pvalue, critical = intervals.pvalues(z, alternative), -special.ndtri(tail)
        near, far = intervals.likelihood_widths(se, direction * fit["asymmetry"], critical)

    # `near` and `far` are the distances to the bound that faces zero and to the other one.
    none = np.flatnonzero(edge < 0)
    bound = intervals.knockout_bound(fit["exposure"][none], cells[none], theta[none], tail)
    near[none] = np.maximum(bound - effect[none], 0.5)
    far[edge != 0] = np.inf
    agreeing = intervals.agreeing_width(np.abs(effect), near, z * direction, critical)
    near = np.where(edge == 0, near, agreeing) if options.published else agreeing
    bounds = effect - direction * near, effect + direction * far
    lower, upper = intervals.one_sided(np.minimum(*bounds), np.maximum(*bounds), alternative)
    return {
        "xb": (edge >= 0) * fit["fold"] * fit["exposure"],
        "z": z,
        "lfc": effect / np.log(2),
        "pvalue": pvalue,
        "lfc_lower": lower / np.log(2),
        "lfc_upper": upper / np.log(2),
    }


def _calibrated_z(fit: Columns, direction: np.ndarray) -> np.ndarray:
    z, floored = fit["z"], np.flatnonzero(fit["floor"] > 0)
    most = np.maximum(-special.ndtri(fit["floor"][floored]), 0)
    z[floored] = np.clip(z[floored], -most, most)
    # Most cells can lean one way while a few extreme ones pull the mean the other. That is no call.
    return direction * np.maximum(z * direction, -_CONFLICT_Z) + 0.0
