"""Reads and checks the matrix once, and stores its counts by gene."""

from cytoshift.cli.steps import Output
from cytoshift.config.clone_inputs import MatrixInputs
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.io.matrices.store import write_store


def run(counts: Output, index: Output, *, inputs: MatrixInputs) -> None:
    matrix = open_matrix(inputs)
    write_store(matrix.slabs(), *matrix.shape, counts, index)
