"""Reads the inputs of the `fates` and `expansion` sections, and says what a run would do with them."""

from pathlib import Path

from cytoshift.config.calling import TableCallingJob
from cytoshift.config.expansion import Expansion
from cytoshift.config.fates import Fates
from cytoshift.config.run import Config
from cytoshift.errors import examples
from cytoshift.fates.files import read_expansion_files, read_fate_files
from cytoshift.pipeline.check.estimate import Checked, Cost, cell_table_cost
from cytoshift.pipeline.inputs import input_files
from cytoshift.report.findings.comparisons import Comparison


def check_table_calling(job: TableCallingJob, read_counts: bool, calls: Path) -> tuple[Checked, bool]:
    """Also says whether the cells' clones are known. Calls go to the folder `calls`, but only if counts are read."""
    if not read_counts and all(path.exists() for path in input_files(job)):
        return Checked(["The guides or clones are yet to be called."], Cost(0)), False
    from cytoshift.clones.calling.check import keep_for_check
    from cytoshift.fates.calling import call_for_table

    made, raw = call_for_table(job)
    first, *notes = keep_for_check(made, raw, job, calls)
    return Checked([first, *(f"  {note}" for note in notes)], cell_table_cost(raw.counts.umis.shape[0])), True


def check_fates(fates: Fates, config: Config, calls: Path) -> Checked:
    section, giver = fates.beside(config.clone_giver)
    inputs = read_fate_files(section, config.clones, calls) if giver else read_fate_files(section, None)
    cells = inputs.cells
    against = f"{cells.control_cell.sum():,} control cells" if cells.control.any() else "the other cells"
    within = f"within each {' and '.join(inputs.covariates)}" if inputs.covariates else "as if all were of one sample"
    lines = [
        f"Fates: {len(cells.stratum):,} cells with a type and {inputs.without_type:,} without, {len(cells.names):,} "
        f"{inputs.kind}, {len(cells.types)} cell types ({examples(cells.types, 40)}).",
        f"  Will compare each with {against}, {within}.",
        *(f"  {note}" for note in inputs.notes),
    ]
    return Checked(lines, cell_table_cost(len(cells.stratum)))


def check_expansion(expansion: Expansion, config: Config, calls: Path) -> Checked:
    section, giver = expansion.beside(config.clone_giver)
    sizes = read_expansion_files(section, config.clones, calls) if giver else read_expansion_files(section, None)
    lines = [
        f"Expansion: {len(sizes.names):,} clones in {len(sizes.samples):,} samples, and "
        f"{sizes.without_clone.sum():,} cells in no clone."
    ]
    lines += [f"  {Comparison(**contrast.labels(sizes.design)).planned}." for contrast in sizes.contrasts]
    lines += [f"  {note}" for note in sizes.notes]
    return Checked(lines, cell_table_cost(int(sizes.counts.sum())))
