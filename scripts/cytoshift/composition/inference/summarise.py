"""Everything that is reported about one fit."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cytoshift.composition.design.contrasts import build_contrasts, level_orders
from cytoshift.composition.fit.mixing import autocovariance
from cytoshift.composition.fit.posterior import Posterior
from cytoshift.composition.inference.calls import Caller, TermCalls
from cytoshift.composition.inference.effects import Threshold, effects_table, terms_tables
from cytoshift.composition.inference.predictive import check_predictions
from cytoshift.composition.inference.proportions import curves_table, group_table, proportions_table
from cytoshift.composition.inference.tree import tree_table
from cytoshift.composition.inference.variability import variability_effects_table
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
    caller, counts = Caller(design, contrasts), study.counts.to_numpy()
    calls = caller(counts, posterior.beta)
    threshold = Threshold(fdr, converged=not convergence.failures)
    terms, overall = terms_tables(study, caller.terms(counts, posterior.beta), threshold)
    variability, outliers = check_predictions(posterior, generator(seed, "predictive"))
    ranked = sorted(orders, key=lambda name: name not in {contrast.term for contrast in contrasts})
    drawn_by = ranked[:1] + [name for name in ranked[1:] if len(orders[name]) <= _MOST_SPLITS][:1]
    facts: CompositionFacts = {
        "model": "overdispersed" if design.overdispersed else "multinomial",
        "levels": {name: [design.covariates[name].levels[at] for at in order] for name, order in orders.items()},
        "drawn_by": drawn_by,
        "random": [factor.name for factor in design.random],
        "individuals": design.individuals.name if design.individuals else None,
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
        effects=effects_table(study, calls.values(), threshold, posterior.beta),
        terms=terms,
        overall=overall,
        variability_effects=variability_effects_table(study, contrasts, threshold),
        tree=tree_table(study, caller, threshold),
        proportions=proportions_table(study, posterior.beta, orders),
        groups=group_table(study, posterior.beta, orders, drawn_by),
        curves=curves_table(study, posterior.beta),
        variability=variability,
        outliers=outliers,
        diagnostics=convergence.table,
        traces=_worst_traces(posterior, convergence.table),
        facts=facts,
        posterior=_labelled(posterior, calls.values()),
    )


def _worst_traces(posterior: Posterior, diagnostics: pd.DataFrame) -> pd.DataFrame:
    """Draws of the parameters with the highest R-hat, and their autocorrelation with the lag as `draw`."""
    names, values, _ = posterior.monitored()
    chains, draws = posterior.shape
    parts = []
    for at in np.argsort(-diagnostics["rhat"].fillna(np.inf).to_numpy(), kind="stable")[:_TRACED_PARAMETERS]:
        own = values[:, :, at]
        covariance = autocovariance(own)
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


def _contrast_name(labels: dict[str, str]) -> str:
    name = "{term}: {level} vs {baseline}".format(**labels)
    return f"{name} ({labels['within']})" if labels["within"] else name


def _labelled(posterior: Posterior, calls: Iterable[TermCalls]) -> xr.DataTree:
    design = posterior.study.design
    names, coefficients = posterior.coefficients()
    coordinates: dict[str, Any] = {"cell_type": list(posterior.study.counts.columns), "term": names}
    variables: dict[str, tuple[tuple[str, ...], np.ndarray]] = {"coefficient": (("term", "cell_type"), coefficients)}
    effects = {
        _contrast_name(question.contrast.labels(design)): change.draws
        for term in calls
        for question, change in zip(term.questions, term.changes, strict=True)
        if change.draws is not None
    }
    if effects:
        coordinates["contrast"] = list(effects)
        variables["log2_fold_change"] = (("contrast", "cell_type"), np.stack(list(effects.values()), 1) / np.log(2))
    if design.overdispersed:
        variables["sd_between_samples"] = (("cell_type",), np.exp(posterior.log_sigma))
    if design.random:
        coordinates["grouping"] = [effect.name for effect in design.random_effects]
        variables["sd_between_levels"] = (("grouping", "cell_type"), np.exp(posterior.log_tau))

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
