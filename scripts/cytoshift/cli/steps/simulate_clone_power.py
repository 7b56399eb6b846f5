"""Plants changes in the study's counts, or else in a matrix's or simulated ones, and works out the power."""

from cytoshift.cli.steps import Inputs, OptionalInput, Output
from cytoshift.clones.stored import open_experiment
from cytoshift.config.clone_inputs import MatrixInputs
from cytoshift.config.clones import Testing
from cytoshift.config.power import ClonePower
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.power.clones.analysis import planned_power, study_power
from cytoshift.results.clones import CloneResult, NullChecks
from cytoshift.results.power import CLONE_POWER_TABLES


def run(
    store: Inputs,
    plan: OptionalInput,
    dispersions: OptionalInput,
    hits: OptionalInput,
    checks: OptionalInput,
    tables: Output,
    result: Output,
    *,
    power: ClonePower,
    options: Testing,
    seed: int,
    fdr: float,
    matrix: MatrixInputs | None = None,
) -> None:
    if plan and dispersions and hits and checks:
        experiment, labels = open_experiment(store, plan, dispersions)
        found = CloneResult.load(hits), NullChecks.load(checks)
        summary = study_power(experiment, labels.listed, found, options, power, seed)
    else:
        summary = planned_power(open_matrix(matrix) if matrix else None, options, power, seed, fdr)
    for table in CLONE_POWER_TABLES:
        if table.name in summary.tables:
            write_tsv(tables / table.file, summary.tables[table.name])
    summary.save(result)
