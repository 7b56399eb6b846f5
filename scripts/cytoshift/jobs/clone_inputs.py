"""The clone jobs that read the user's files."""

import logging
from typing import Any

from cytoshift.clones.design.comparison import layout_of_all_cells
from cytoshift.clones.design.inputs import from_file, read_clone_files, read_covariates, read_given_theta
from cytoshift.clones.design.plan import make_plan
from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.test.dispersion import dispersion_table
from cytoshift.config.clone_inputs import MatrixInputs
from cytoshift.config.clones import CellsJob, DispersionJob, PairsJob
from cytoshift.io.matrices.matrix import Matrix, open_matrix
from cytoshift.io.matrices.store import CountStore, open_store, write_store
from cytoshift.io.output import write_parquet
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.layout import Layout

log = logging.getLogger(__name__)


def store(out: Layout, settings: dict[str, Any]) -> None:
    matrix = open_matrix(MatrixInputs(**settings["inputs"]))
    write_store(matrix.slabs(), *matrix.shape, *out.store)


def all_cells(out: Layout, inputs: CellsJob) -> tuple[Matrix, CountStore, CellLayout]:
    matrix, counts = open_matrix(inputs), open_store(*out.store)
    return matrix, counts, layout_of_all_cells(counts, read_covariates(matrix, from_file(inputs.cells), inputs))


def dispersion(out: Layout, settings: dict[str, Any]) -> None:
    inputs = DispersionJob(**settings["inputs"])
    matrix, counts, layout = all_cells(out, inputs)
    table = dispersion_table(counts, layout, read_given_theta(matrix, inputs.theta, inputs.gene_column))
    write_tsv(out.clones("dispersion.tsv"), matrix.genes[["id"]].set_axis(["gene"], axis=1).join(table))
    write_parquet(out.clone_work("dispersion.parquet"), table)


def pairs(out: Layout, settings: dict[str, Any]) -> None:
    job = PairsJob(**settings["inputs"])
    inputs = read_clone_files(open_matrix(job), job)
    plan = make_plan(inputs, open_store(*out.store), job, settings["published"])
    for note in plan.labels.notes:
        log.info(note)
    plan.save(out.clone_work("plan.zip"))
