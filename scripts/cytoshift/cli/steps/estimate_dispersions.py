"""Estimates every gene's theta."""

from cytoshift.cli.steps import Inputs, Output
from cytoshift.clones.design.comparison import layout_of_all_cells
from cytoshift.clones.design.inputs import from_file, read_covariates, read_given_theta
from cytoshift.clones.test.dispersion import dispersion_table
from cytoshift.config.clones import DispersionJob
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.io.matrices.store import open_store
from cytoshift.io.output import write_parquet
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.results.clones import DISPERSION


def run(store: Inputs, dispersions: Output, tables: Output, *, inputs: DispersionJob) -> None:
    matrix, counts = open_matrix(inputs), open_store(*store)
    layout = layout_of_all_cells(counts, read_covariates(matrix, from_file(inputs.cells), inputs))
    table = dispersion_table(counts, layout, read_given_theta(matrix, inputs.theta, inputs.gene_column))
    write_tsv(tables / DISPERSION.file, matrix.genes[["id"]].set_axis(["gene"], axis=1).join(table))
    write_parquet(dispersions, table)
