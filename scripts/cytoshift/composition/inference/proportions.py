"""Cell-type proportions of a typical sample: no sample or donor effect, and numeric covariates at their mean."""

import math
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import softmax

from cytoshift.composition.design.contrasts import Contrast
from cytoshift.composition.design.matrix import Design
from cytoshift.composition.design.study import Study

_LARGEST_FULL_GRID = 64
_CURVE_POINTS = 25
_DRAWN_DRAWS = 1000


def _shares(design: Design, beta: np.ndarray, values: dict[str, float]) -> np.ndarray:
    row = design.rows({name: design.covariates[name].at(value) for name, value in values.items()})[0]
    return np.maximum(softmax(row @ beta, axis=1), 1e-300)


def _summary(shares: np.ndarray, types: pd.Index) -> dict[str, np.ndarray]:
    lower, upper = np.quantile(shares, [0.025, 0.975], axis=0)
    return {"cell_type": types, "proportion": shares.mean(0), "lower": lower, "upper": upper}


def _column_name(covariate: str) -> str:
    """A covariate's header in the table of proportions, which must not be one of the table's own."""
    return f"{covariate}_level" if covariate in ("cell_type", "proportion", "lower", "upper") else covariate


def proportions_table(study: Study, beta: np.ndarray, orders: dict[str, list[int]]) -> pd.DataFrame:
    """For every combination of levels or, where those are very many, for every one that occurs."""
    design = study.design
    if math.prod(map(len, orders.values())) <= _LARGEST_FULL_GRID:
        grid = list(product(*orders.values()))
    else:
        grid = [tuple(levels) for levels in design.groups()[0]]
    parts = []
    for levels in grid:
        chosen = dict(zip(orders, levels, strict=True))
        labels = {_column_name(name): design.covariates[name].levels[level] for name, level in chosen.items()}
        parts.append(pd.DataFrame(labels | _summary(_shares(design, beta, dict(chosen)), study.counts.columns)))
    return pd.concat(parts, ignore_index=True)


def averaged_shares(design: Design, beta: np.ndarray, fixed: dict[str, float]) -> np.ndarray:
    """Draws x types with some covariates fixed, averaged over the other factors as they occur in the study."""
    free = [factor for factor in design.factors if factor.name not in fixed]
    codes = np.column_stack([np.zeros(design.samples, int), *(factor.values for factor in free)])
    total = np.zeros((len(beta), beta.shape[2]))
    for levels, samples in zip(*np.unique(codes, axis=0, return_counts=True), strict=True):
        others = {factor.name: level for factor, level in zip(free, levels[1:], strict=True)}
        total += samples / design.samples * _shares(design, beta, fixed | others)
    return total


def group_table(study: Study, beta: np.ndarray, orders: dict[str, list[int]], factors: list[str]) -> pd.DataFrame:
    """By the `level` of one factor and the `split` of a second, averaged over the rest: what the report draws."""
    design, thinned = study.design, beta[:: max(len(beta) // _DRAWN_DRAWS, 1)]
    parts = []
    for levels in product(*(orders[name] for name in factors)) if factors else ():
        chosen = dict(zip(factors, levels, strict=True))
        level, split, *_ = [*(design.covariates[name].levels[at] for name, at in chosen.items()), ""]
        shares = averaged_shares(design, thinned, dict(chosen))
        parts.append(pd.DataFrame({"level": level, "split": split} | _summary(shares, study.counts.columns)))
    return pd.concat(parts or [pd.DataFrame()], ignore_index=True)


def contrast_proportions(design: Design, beta: np.ndarray, contrast: Contrast) -> list[np.ndarray]:
    """At the contrast's level, and at its baseline. Several levels on one side count equally."""
    ((covariate, *sides),) = contrast.steps
    return [
        np.mean([averaged_shares(design, beta, {**contrast.held, covariate.name: value}) for value in side], axis=0)
        for side in sides
    ]


def curves_table(study: Study, beta: np.ndarray) -> pd.DataFrame:
    """Proportions along each numeric covariate."""
    design, thinned = study.design, beta[:: max(len(beta) // _DRAWN_DRAWS, 1)]
    parts = [
        pd.DataFrame(
            {"covariate": name, "value": value}
            | _summary(averaged_shares(design, thinned, {name: value}), study.counts.columns)
        )
        for name, covariate in design.covariates.items()
        if not covariate.levels
        for value in np.linspace(covariate.values.min(), covariate.values.max(), _CURVE_POINTS)
    ]
    empty = pd.DataFrame(columns=["covariate", "value", "cell_type", "proportion", "lower", "upper"])
    return pd.concat(parts, ignore_index=True) if parts else empty
