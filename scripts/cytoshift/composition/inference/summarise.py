"""Everything that is reported about one fit."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cytoshift.composition.design.contrasts import Contrast, build_contrasts, level_orders
from cytoshift.composition.fit.posterior import Posterior
from cytoshift.composition.inference.effects import effect_draws, effects_table
from cytoshift.composition.inference.predictive import check_predictions
from cytoshift.composition.inference.proportions import curves_table, group_table, proportions_table
from cytoshift.config.composition import ContrastOptions
from cytoshift.results.composition import CompositionFacts, CompositionResult, Diagnosis
from cytoshift.seeds import generator

_TRACED_PARAMETERS = 4
_MOST_SPLITS = 4


def summarise(
    posterior: Posterior,
    convergence: Diagnosis,
    options: ContrastOptions,
    notes: list[str],
    seed: int,
    fdr: float,
) -> CompositionResult:
    study, design = posterior.study, posterior.study.design
    orders = level_orders(design, options)
    contrasts = build_contrasts(design, options)
    variability, outliers = check_predictions(posterior, generator(seed, "predictive"))
    ranked = sorted(orders, key=lambda name: name not in {contrast.term for contrast in contrasts})
    drawn_by = ranked[:1] + [name for name in ranked[1:] if len(orders[name]) <= _MOST_SPLITS][:1]
    facts: CompositionFacts = {
        "model": "overdispersed" if design.overdispersed else "multinomial",
        "levels": {name: [design.covariates[name].levels[at] for at in order] for name, order in orders.items()},
        "drawn_by": drawn_by,
        "random": [factor.name for factor in design.random],
        "chains": posterior.shape[0],
        "draws": posterior.shape[1],
        "attempt": convergence.attempt,
        "divergences": convergence.divergences,
        "geweke_limit": convergence.geweke_limit,
        "failures": convergence.failures,
        "fdr": fdr,
        "notes": notes,
    }
    return CompositionResult(
        counts=study.counts,
        samples=design.table(study.counts.index),
        effects=effects_table(study, posterior.beta, contrasts, fdr, not convergence.failures),
        proportions=proportions_table(study, posterior.beta, orders),
        groups=group_table(study, posterior.beta, orders, drawn_by),
        curves=curves_table(study, posterior.beta),
        variability=variability,
        outliers=outliers,
        diagnostics=convergence.table,
        traces=_worst_traces(posterior, convergence.table),
        facts=facts,
        posterior=_labelled(posterior, contrasts),
    )


def _worst_traces(posterior: Posterior, diagnostics: pd.DataFrame) -> pd.DataFrame:
    """Draws of the parameters with the highest R-hat, and their autocorrelation with the lag as `draw`."""
    names, values = posterior.monitored()
    chains, draws = posterior.shape
    parts = []
    for at in np.argsort(-diagnostics["rhat"].fillna(np.inf).to_numpy(), kind="stable")[:_TRACED_PARAMETERS]:
        own = values[:, :, at]
        power = np.abs(np.fft.rfft(own - own.mean(1, keepdims=True), 2 * draws)) ** 2
        covariance = np.fft.irfft(power)[:, :draws]
        columns = {
            "chain": np.repeat(np.arange(1, chains + 1), draws),
            "draw": np.tile(np.arange(draws), chains),
        }
        autocorrelation = covariance / np.maximum(covariance[:, :1], 1e-300)
        parts.append(
            pd.DataFrame(
                {
                    "parameter": names[at],
                    **columns,
                    "value": own.ravel(),
                    "autocorrelation": autocorrelation.ravel(),
                }
            )
        )
    return pd.concat(parts, ignore_index=True)


def _labelled(posterior: Posterior, contrasts: list[Contrast]) -> xr.DataTree:
    design = posterior.study.design
    names, coefficients = posterior.coefficients()
    coordinates: dict[str, Any] = {"cell_type": list(posterior.study.counts.columns), "term": names}
    variables: dict[str, tuple[tuple[str, ...], np.ndarray]] = {"coefficient": (("term", "cell_type"), coefficients)}
    if contrasts:
        labels = [contrast.labels(design) for contrast in contrasts]
        coordinates["contrast"] = [
            "{term}: {level} vs {baseline}".format(**own) + f" ({own['within']})" * bool(own["within"])
            for own in labels
        ]
        effects = [effect_draws(design, posterior.beta, contrast) for contrast in contrasts]
        variables["log2_fold_change"] = (("contrast", "cell_type"), np.stack(effects, axis=1))
    if design.overdispersed:
        variables["sd_between_samples"] = (("cell_type",), np.exp(posterior.draws("log_sigma")))
    if design.random:
        coordinates["grouping"] = [factor.name for factor in design.random]
        variables["sd_between_levels"] = (("grouping", "cell_type"), np.exp(posterior.log_tau()))

    def by_chain(dimensions: tuple[str, ...], draws: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
        return ("chain", "draw", *dimensions), draws.reshape(*posterior.shape, *draws.shape[1:])

    index = {"chain": np.arange(posterior.shape[0]), "draw": np.arange(posterior.shape[1])}
    statistics = {
        "diverging": posterior.draws("divergent__").astype(bool),
        "lp": posterior.draws("lp__"),
        "energy": posterior.draws("energy__"),
        "n_steps": posterior.draws("n_leapfrog__").astype(int),
    }
    return xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset({name: by_chain(*own) for name, own in variables.items()}, coordinates | index),
            "sample_stats": xr.Dataset({name: by_chain((), own[:, 0]) for name, own in statistics.items()}, index),
        }
    )
