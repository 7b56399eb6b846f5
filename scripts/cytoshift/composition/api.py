"""The composition analysis from Python."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import pandas as pd

from cytoshift.composition.design.contrasts import build_contrasts
from cytoshift.composition.design.study import build_study
from cytoshift.composition.fit.cmdstan import provide_model
from cytoshift.composition.fit.diagnose import as_arviz, diagnose
from cytoshift.composition.fit.posterior import Posterior
from cytoshift.composition.fit.sample import run_chain
from cytoshift.composition.fit.stan_data import stan_data
from cytoshift.composition.inference.summarise import summarise
from cytoshift.config.composition import CompositionCall
from cytoshift.config.formula import parse_formula
from cytoshift.io.composition.samples import samples_from_frames
from cytoshift.io.tables.table import as_text
from cytoshift.results.composition import CompositionResult


def compare_composition(counts: pd.DataFrame, samples: pd.DataFrame | None = None, **keys: Any) -> CompositionResult:
    """Which cell types changed in abundance?

    `counts` (samples x cell types) and `samples` (covariates) are both indexed by sample. The keywords are
    the keys of the config's `composition` section, such as `formula` and `baseline`, with `seed`, `fdr` and
    `cmdstan`. If the chains do not converge, this warns and marks nothing significant.
    """
    options = CompositionCall.parse(keys, "compare_composition")
    data = samples_from_frames(counts, samples, options.columns)
    options = _with_pandas_categories(options, samples)
    study, notes = build_study(data, options, options.baseline)
    build_contrasts(study.design, options)  # so that a mistake in them shows before sampling

    model, inputs = provide_model(options.cmdstan), stan_data(study)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(cores) as pool:
        for attempt in range(1, options.max_attempts + 1):
            chains = [
                pool.submit(
                    run_chain,
                    model,
                    inputs,
                    seed=options.seed,
                    chain=chain,
                    attempt=attempt,
                    draws=options.draws,
                )
                for chain in range(1, options.chains + 1)
            ]
            posterior = Posterior(study, [chain.result() for chain in chains])
            diagnosis = diagnose(posterior, attempt)
            if not diagnosis.failures:
                break
        else:
            warnings.warn(
                f"The chains did not converge: {'; '.join(diagnosis.failures)}.", RuntimeWarning, stacklevel=2
            )
    result = summarise(posterior, diagnosis, options, notes, options.seed, options.fdr)
    return replace(result, posterior=as_arviz(result.posterior))


def _with_pandas_categories(options: CompositionCall, samples: pd.DataFrame | None) -> CompositionCall:
    """A categorical column of the formula is categorical here too, with its levels in its own order."""
    if samples is None:
        return options
    formula = parse_formula(options.formula)
    own = {name: samples[name] for name in formula.fixed if name in samples and samples[name].dtype == "category"}
    levels = {name: list(as_text(column.cat.remove_unused_categories().cat.categories)) for name, column in own.items()}
    if options.subset:
        levels = {}  # a subset may remove levels
    return options.model_copy(update={"categorical": [*options.categorical, *own], "levels": levels | options.levels})
