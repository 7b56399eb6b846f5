"""The composition jobs before and after sampling."""

import logging
from typing import Any

from cytoshift.composition.design.matrix import Study
from cytoshift.composition.fit.posterior import Posterior
from cytoshift.io.arrays import load_arrays
from cytoshift.io.output import atomic, read_json, write_json
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.layout import COMPOSITION_TABLES, Layout
from cytoshift.results.composition import Diagnosis

log = logging.getLogger(__name__)


def aggregate(out: Layout, settings: dict[str, Any]) -> None:
    from cytoshift.composition.design.study import build_study
    from cytoshift.composition.fit.stan_data import stan_data
    from cytoshift.config.composition import ModelOptions
    from cytoshift.config.composition_inputs import CompositionInputs
    from cytoshift.io.composition.samples import read_samples

    name, options = settings["analysis"], ModelOptions(**settings["model"])
    data = read_samples(CompositionInputs(**settings["inputs"]), options.columns)
    study, notes = build_study(data, options, settings["baseline"])
    for note in notes:
        log.info(note)
    as_given = data.counts[data.counts.index.isin(study.counts.index)]
    write_tsv(out.composition(name, "counts.tsv"), as_given.reset_index(names="sample", allow_duplicates=True))
    write_json(out.stan_data(name), stan_data(study))
    write_json(out.study(name), study.to_json() | {"notes": notes})


def diagnose(out: Layout, settings: dict[str, Any], attempt: int) -> None:
    from cytoshift.composition.fit.diagnose import diagnose

    diagnosis = diagnose(_posterior(out, settings, attempt), attempt)
    log.info("; ".join(diagnosis.failures) or "The chains converged.")
    diagnosis.save(out.diagnosis(settings["analysis"], attempt))


def summarise(out: Layout, settings: dict[str, Any], attempt: int) -> None:
    from cytoshift.composition.inference.summarise import summarise
    from cytoshift.config.composition import ContrastOptions

    name = settings["analysis"]
    result = summarise(
        _posterior(out, settings, attempt),
        Diagnosis.load(out.diagnosis(name, attempt)),
        ContrastOptions(**settings["options"]),
        read_json(out.study(name))["notes"],
        settings["seed"],
        settings["fdr"],
    )
    for table in COMPOSITION_TABLES:
        write_tsv(out.composition(name, f"{table}.tsv"), getattr(result, table))
    with atomic(out.composition(name, "posterior.nc")) as partial:
        result.posterior.to_netcdf(partial, engine="h5netcdf")
    result.save(out.bundle("composition", name))


def _posterior(out: Layout, settings: dict[str, Any], attempt: int) -> Posterior:
    name = settings["analysis"]
    chains = [load_arrays(out.chain(name, attempt, chain)) for chain in range(1, settings["chains"] + 1)]
    return Posterior(Study.from_json(read_json(out.study(name))), chains)
