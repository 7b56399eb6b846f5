"""Finds the depths, gene shares and dispersions that the clones' power is simulated from."""

from cytoshift.cli.steps import Inputs, Output
from cytoshift.clones.design.comparison import layout_of_all_cells
from cytoshift.clones.design.inputs import from_file, read_covariates
from cytoshift.config.clone_inputs import MatrixInputs
from cytoshift.config.clones import CellsJob
from cytoshift.config.power import ClonePower
from cytoshift.io.arrays import save_arrays
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.io.matrices.store import open_store
from cytoshift.simulate.template import fitted_model, make_template


def run(
    store: Inputs,
    output: Output,
    *,
    study: CellsJob | None = None,
    matrix: MatrixInputs | None = None,
    parameters: ClonePower | None = None,
    seed: int = 0,
) -> None:
    if study:
        counts = open_store(*store)
        covariates = read_covariates(open_matrix(study), from_file(study.cells), study)
        model = fitted_model(counts, layout_of_all_cells(counts, covariates))
    else:
        model = make_template(parameters or ClonePower(), seed, open_matrix(matrix) if matrix else None).model
    save_arrays(output, {"depth": model.depth, "shares": model.shares, "theta": model.theta})
