"""A tour of the report: a paired treatment that shifts two cell types, and clones with known effects."""

from pathlib import Path
from typing import Any

from cytoshift.config.simulation import ExperimentParameters
from cytoshift.simulate.composition import simulate_composition
from cytoshift.simulate.experiment import design_experiment
from cytoshift.simulate.template import make_template
from cytoshift.simulate.write import write_experiment, write_study

_PROPORTIONS = {
    "CD4 T": 0.32, "CD8 T": 0.18, "B": 0.11, "NK": 0.09, "Classical monocyte": 0.2, "Non-classical monocyte": 0.05,
    "Dendritic": 0.03, "Plasmablast": 0.02,
}  # fmt: skip


def write(folder: Path, seed: int = 1) -> dict[str, Any]:
    study = simulate_composition(
        seed=seed,
        proportions=_PROPORTIONS,
        samples=8,
        paired=True,
        sd=0.2,
        donor_sd=0.3,
        lfc={"Plasmablast": 2, "NK": -1},
    )
    parameters = ExperimentParameters(cells=3000, genes=1000, depth=4000, n_clones=60, genes_per_lfc=1, null_genes=16)
    blueprint = design_experiment(make_template(parameters, seed), parameters, seed)
    return {
        "report": {"title": "Simulated example"},
        "composition": write_study(study, folder / "composition"),
        "clones": write_experiment(blueprint, folder / "clones", seed),
    }
