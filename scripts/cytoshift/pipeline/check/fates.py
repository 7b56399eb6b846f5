"""Reads the inputs of the `fates` and `expansion` sections, and says what a run would do with them."""

from cytoshift.config.clones import Clones
from cytoshift.config.expansion import Expansion
from cytoshift.config.fates import Fates
from cytoshift.errors import examples
from cytoshift.fates.files import read_expansion_files, read_fate_files
from cytoshift.pipeline.check.estimate import Checked, cell_table_cost


def check_fates(fates: Fates, clones: Clones | None) -> Checked:
    inputs = read_fate_files(*fates.beside(clones))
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


def check_expansion(expansion: Expansion, clones: Clones | None) -> Checked:
    sizes = read_expansion_files(*expansion.beside(clones))
    lines = [
        f"Expansion: {len(sizes.names):,} clones in {len(sizes.samples):,} samples, and "
        f"{sizes.without_clone.sum():,} cells in no clone."
    ]
    for contrast in sizes.contrasts:
        labels = contrast.labels(sizes.design)
        within = f", within {labels['within']}" if labels["within"] else ""
        lines.append(f"  Will test {labels['term']}: {labels['level']} against {labels['baseline']}{within}.")
    lines += [f"  {note}" for note in sizes.notes]
    return Checked(lines, cell_table_cost(int(sizes.counts.sum())))
