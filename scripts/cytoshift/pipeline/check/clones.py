"""Reads the inputs of the `clones` section, and says what a run would do with them."""

from pathlib import Path

from cytoshift.clones.design.called import with_calls
from cytoshift.clones.design.description import describe_comparison
from cytoshift.clones.design.inputs import count_pairs, read_clone_files, read_given_theta, refuse_empty_droplets
from cytoshift.config.calling import CallingJob
from cytoshift.config.clones import Clones
from cytoshift.errors import Problems, UserError
from cytoshift.io.clones.named_columns import require_named_columns
from cytoshift.io.matrices.matrix import open_matrix
from cytoshift.pipeline.check.estimate import Checked, Cost, clones_cost
from cytoshift.pipeline.inputs import input_files
from cytoshift.pipeline.steps.clones import shard_count


def check_clones(clones: Clones, read_counts: bool, calls: Path) -> tuple[Checked, bool]:
    """Also says whether the cells' clones are known. Calls go to the folder `calls`, but only if counts are read."""
    problems = Problems()
    with problems.collect():
        matrix = open_matrix(clones)
    if not any(path.exists() for path in input_files(clones)):
        problems.add("clones: none of its files exists. If the study has no clones, delete that section.")
    if problems.found:
        tables = set(input_files(clones)) - set(input_files(clones, "matrix"))
        raise UserError(
            *problems.found,
            *(f"{path}: no such file. Correct the path." for path in sorted(tables) if not path.exists()),
        )
    with problems.collect():
        require_named_columns(clones)
    calling = []
    if clones.assignments is None:
        from cytoshift.clones.calling.check import keep_for_check
        from cytoshift.clones.calling.sources import call_from_files, source_of

        if source := source_of(matrix, job := CallingJob(**clones.only(CallingJob))):
            if not read_counts and all(path.exists() for path in input_files(clones)):
                line = f"Clones: {matrix.shape[0]:,} cells, whose guides or clones are yet to be called."
                problems.raise_any()
                return Checked([line], Cost(0)), False
            calling = keep_for_check(*call_from_files(matrix, job, source), job, calls)
    with problems.collect():
        inputs = read_clone_files(matrix, with_calls(clones, calls))
        comparison = describe_comparison(inputs)
    with problems.collect():
        read_given_theta(matrix, clones.theta, clones.gene_column)
    entries = 0
    if read_counts or problems.found:
        with problems.collect():
            totals, entries = matrix.totals()
        if not problems.found:
            refuse_empty_droplets(inputs, totals)
    problems.raise_any()
    lines = [
        f"Clones: {matrix.shape[0]:,} cells, {matrix.shape[1]:,} genes, {len(inputs.clones.names):,} {inputs.kind}.",
        *(f"  {line}" for line in calling),
        f"  {inputs.clones.describe()}",
        *(f"  {line}" for line in inputs.covariates.readings),
        *(f"  {line}" for line in comparison),
        f"  Will use the {clones.test} test. Jobs that share the pairs: {shard_count(clones)}.",
        *(f"  {note}" for note in inputs.notes),
    ]
    tested_genes = len(set(inputs.pairs.gene)) / matrix.shape[1] if inputs.pairs else 1
    cost = clones_cost(matrix.shape[0], entries, count_pairs(inputs), tested_genes, shard_count(clones))
    return Checked(lines, cost), True
