"""The composition analysis from Python."""

import logging
import os
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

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
from cytoshift.io.composition.join import SampleData
from cytoshift.io.composition.samples import samples_from_frames
from cytoshift.io.tables.covariates import category_orders
from cytoshift.results.composition import CompositionResult

if TYPE_CHECKING:
    from anndata import AnnData

log = logging.getLogger(__name__)


def compare_composition(
    counts: "pd.DataFrame | AnnData",
    samples: pd.DataFrame | None = None,
    *,
    formula: str | None = None,
    baseline: Mapping[str, object] | None = None,
    contrasts: str | Sequence[Mapping[str, object]] | None = None,
    sample_column: str | Sequence[str] = "sample",
    cell_type_column: str = "cell_type",
    subset: Mapping[str, object] | None = None,
    exclude: Mapping[str, object] | None = None,
    categorical: Sequence[str] = (),
    adjust_for: Sequence[str] = (),
    model: Literal["overdispersed", "multinomial"] = "overdispersed",
    fdr: float = 0.05,
    seed: int = 1,
    **keys: Any,
) -> CompositionResult:
    """Which cell types changed in abundance?

    `counts` is an AnnData or a DataFrame with a row for each cell, whose columns name the sample, the cell type and
    the covariates; or a DataFrame of samples x cell types. `samples` holds covariates, and is indexed by sample.
    `formula` is required. It and the other keywords are the keys of the config's `composition` section, with
    `seed`, `fdr` and `cmdstan`. If the chains do not converge, this warns and marks nothing significant.
    """
    keys |= {"formula": formula, "baseline": baseline, "contrasts": contrasts, "model": model}
    keys |= {"sample_column": sample_column, "cell_type_column": cell_type_column, "subset": subset, "exclude": exclude}
    keys |= {"categorical": categorical, "adjust_for": adjust_for, "fdr": fdr, "seed": seed}
    options = CompositionCall.parse(keys, "compare_composition")
    data = samples_from_frames(counts, samples, options.columns, options)
    options = _with_pandas_categories(options, data, category_orders([counts, samples], options.columns))
    study, notes = build_study(data, options, options.baseline)
    for note in notes:
        if note in data.warnings:
            warnings.warn(note, UserWarning, stacklevel=2)
        else:
            log.warning(note)
    build_contrasts(study.design, options)  # so that a mistake in them shows before sampling

    compiled, inputs = provide_model(options.cmdstan), stan_data(study)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(cores) as pool:
        for attempt in range(1, options.max_attempts + 1):
            chains = [
                pool.submit(
                    run_chain,
                    compiled,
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


def _with_pandas_categories(
    options: CompositionCall, data: SampleData, orders: dict[str, list[str]]
) -> CompositionCall:
    """A categorical column of the formula is categorical here too, with its levels in its own order."""
    own = [name for name in parse_formula(options.formula).fixed if name in orders and name not in options.numeric]
    present = {name: set(data.columns[name].frame[name]) for name in own}
    levels = {name: [level for level in orders[name] if level in present[name]] for name in own}
    return options.model_copy(update={"categorical": [*options.categorical, *own], "levels": levels | options.levels})
