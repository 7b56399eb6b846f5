"""Reads the inputs of the `power` section, and says what a run would do with them."""

from cytoshift.config.clone_inputs import MatrixInputs
from cytoshift.config.power import Power
from cytoshift.config.run import Config
from cytoshift.config.simulation import EIGHT_TYPES, require_types
from cytoshift.errors import Problems, examples
from cytoshift.pipeline.check.estimate import POWER_COST, Checked


def check_power(config: Config, power: Power) -> Checked:
    kinds = [kind for kind in ("clones", "composition") if getattr(power, kind)]
    problems, found = Problems(), [f"Power: will simulate {' and '.join(kinds)}."]
    for kind, unused in config.unused_power_keys.items():
        if given := getattr(power, kind).changed(*sorted(unused)):
            found.append(f"  Your data take the place of {examples(given)} in power.{kind}, which will not be used.")
    with problems.collect():
        if power.clones and power.clones.matrix:
            from cytoshift.io.matrices.matrix import open_matrix

            totals, _ = open_matrix(MatrixInputs(matrix=power.clones.matrix)).totals()
            found.append(f"  Clones will be modelled on {len(totals):,} cells of mean depth {totals.mean():,.0f}.")
    with problems.collect():
        if (study := power.composition) and config.pilot is None:
            require_types(study.proportions or EIGHT_TYPES, study.cell_types, "power.composition.cell_types")
    problems.raise_any()
    return Checked(found, POWER_COST)
