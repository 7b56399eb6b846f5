"""The composition analysis from Python."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from cytoshift.composition.design.categories import with_pandas_categories
from cytoshift.composition.design.contrasts import build_contrasts
from cytoshift.composition.design.study import build_study
from cytoshift.composition.fit.chains import sample_study
from cytoshift.composition.fit.cmdstan import provide_model
from cytoshift.composition.inference.summarise import summarise
from cytoshift.config.composition import CompositionCall
from cytoshift.io.composition.samples import samples_from_frames
from cytoshift.io.tables.covariates import category_orders
from cytoshift.results.composition import CompositionResult
from cytoshift.threads import cores_to_use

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
    tree: pd.DataFrame | str | Path | Sequence[str] | None = None,
    categorical: Sequence[str] = (),
    adjust_for: Sequence[str] = (),
    model: Literal["overdispersed", "multinomial"] = "overdispersed",
    fdr: float = 0.05,
    seed: int = 1,
    cores: int | None = None,
    **keys: Any,
) -> CompositionResult:
    """Which cell types changed in abundance?

    `counts` is an AnnData or a DataFrame with a row for each cell, whose columns name the sample, the cell type and
    the covariates; or a DataFrame of samples x cell types. `samples` holds covariates, and is indexed by sample.
    `tree` is a table of lineages or its path, or a list of the columns of cells that hold them.
    `formula` is required. It and the other keywords are the keys of the config's `composition` section, with
    `seed`, `fdr` and `cmdstan`. If the chains do not converge, this warns and marks nothing significant.
    The chains share all cores unless `cores` says how many, and the results do not depend on that.
    """
    cores = cores_to_use(cores)
    keys |= {"formula": formula, "baseline": baseline, "contrasts": contrasts, "model": model}
    keys |= {"sample_column": sample_column, "cell_type_column": cell_type_column, "subset": subset, "exclude": exclude}
    keys |= {"categorical": categorical, "adjust_for": adjust_for, "fdr": fdr, "seed": seed}
    options = CompositionCall.parse(keys, "compare_composition")
    data = samples_from_frames(counts, samples, options.columns, options, tree)
    options = with_pandas_categories(options, data, category_orders([counts, samples], options.columns))
    study, notes = build_study(data, options, options.baseline)
    for note in notes:
        if note in data.warnings:
            warnings.warn(note, UserWarning, stacklevel=2)
        else:
            log.warning(note)
    build_contrasts(study.design, options)  # so that a mistake in them shows before sampling

    executable = provide_model(options.cmdstan).executable
    posterior, diagnosis = sample_study(study, executable, options, options.seed, cores)
    if diagnosis.failures:
        warnings.warn(f"The chains did not converge: {'; '.join(diagnosis.failures)}.", RuntimeWarning, stacklevel=2)
    result = summarise(posterior, diagnosis, options, notes, options.seed, options.fdr)
    return replace(result, posterior=_as_arviz(result.posterior))


def _as_arviz(draws: Any) -> Any:
    """ArviZ 1 works on an xarray tree as it is; ArviZ 0.23 has a class of its own."""
    if not version("arviz").startswith("0."):
        return draws
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # it announces its next version on import
        import arviz
    return arviz.from_datatree(draws)
