"""Reads a composition study's files, and writes its counts, its design and Stan's data."""

import logging

from cytoshift.cli.steps import Output
from cytoshift.composition.design.study import build_study
from cytoshift.composition.fit.stan_data import stan_data
from cytoshift.config.composition import ModelOptions
from cytoshift.config.composition_inputs import CompositionInputs
from cytoshift.io.composition.samples import read_samples
from cytoshift.io.output import write_json
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.results.composition import COUNTS

log = logging.getLogger(__name__)


def run(
    study: Output,
    data: Output,
    tables: Output,
    *,
    inputs: CompositionInputs,
    model: ModelOptions,
    baseline: dict[str, str],
) -> None:
    samples = read_samples(inputs, model.columns)
    built, notes = build_study(samples, model, baseline)
    for note in notes:
        log.log(logging.WARNING if note in samples.warnings else logging.INFO, note)
    as_given = samples.counts[samples.counts.index.isin(built.counts.index)]
    write_tsv(tables / COUNTS.file, as_given.reset_index(names="sample", allow_duplicates=True))
    write_json(data, stan_data(built))
    write_json(study, built.to_json() | {"notes": notes})
