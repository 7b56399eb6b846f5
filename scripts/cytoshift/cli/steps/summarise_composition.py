"""Turns the accepted chains into effects, proportions and checks."""

from cytoshift.cli.steps import Input, Inputs, Output
from cytoshift.composition.design.study import Study
from cytoshift.composition.fit.posterior import Posterior
from cytoshift.composition.inference.summarise import summarise
from cytoshift.config.composition import ContrastOptions
from cytoshift.io.arrays import load_arrays
from cytoshift.io.output import read_json
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.results.composition import FIT_TABLES, POSTERIOR, Diagnosis


def run(
    study: Input,
    chains: Inputs,
    diagnosis: Input,
    tables: Output,
    result: Output,
    *,
    options: ContrastOptions,
    seed: int,
    fdr: float,
) -> None:
    saved = read_json(study)
    posterior = Posterior(Study.from_json(saved), [load_arrays(chain) for chain in chains])
    fit = summarise(posterior, Diagnosis.load(diagnosis), options, saved["notes"], seed, fdr)
    for table in FIT_TABLES:
        rows = getattr(fit, table.name)
        if len(rows) or not table.depends_on_data:
            write_tsv(tables / table.file, rows)
    fit.posterior.to_netcdf(tables / POSTERIOR.file, engine="h5netcdf")
    fit.save(result)
