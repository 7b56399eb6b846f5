"""Simulated screens and lineage experiments that start from raw UMI counts."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from cytoshift.config.tag_simulation import GuideParameters, LineageExperiment, LineageParameters, Screen
from cytoshift.errors import UserError
from cytoshift.io.clones.pairs import EXPECTED
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.seeds import generator
from cytoshift.simulate.experiment import Blueprint
from cytoshift.simulate.names import numbered
from cytoshift.simulate.tags import count_barcodes, count_umis, draw_guides, draw_lineages
from cytoshift.simulate.template import Template, make_template
from cytoshift.simulate.write import write_experiment

_CONTROL_SHARE = 0.1
_GUIDES_PER_TARGET = 3
_CHANGED_CLONES = 20


class SimulatedGuides(NamedTuple):
    adata: anndata.AnnData  # cells x guides
    truth: pd.DataFrame  # cell and clone, including guides that gave no UMI


class SimulatedBarcodes(NamedTuple):
    umis: pd.DataFrame  # cell, barcode and umis
    truth: pd.DataFrame  # cell, clone (a doublet's first), doublet, and seen: whether it shows a barcode of its own


def simulate_guides(seed: int = 1, **keys: Any) -> SimulatedGuides:
    """Raw guide UMIs for `call_guides`. The keywords are `cells` and the UMI options of `cytoshift simulate guides`."""
    return _guides(GuideParameters.parse(keys, "simulate_guides"), seed)


def simulate_barcodes(seed: int = 1, **keys: Any) -> SimulatedBarcodes:
    """Raw barcode UMIs for `call_clones`. The keywords are those of `cytoshift simulate barcodes`, likewise."""
    return _barcodes(LineageParameters.parse(keys, "simulate_barcodes"), seed)


def _guides(parameters: GuideParameters, seed: int) -> SimulatedGuides:
    rng, cells = generator(seed, "guides"), numbered("cell", parameters.cells)
    n_controls = int(_CONTROL_SHARE * parameters.n_guides)
    guides = numbered("guide", parameters.n_guides - n_controls).append(numbered("NT", n_controls))
    carried = draw_guides(len(cells), parameters, rng)
    umis = sparse.csr_matrix(count_umis(carried, (len(cells), len(guides)), parameters, rng))
    truth = pd.DataFrame({"cell": cells[carried.cell], "clone": guides[carried.tag]})
    return SimulatedGuides(anndata.AnnData(umis, pd.DataFrame(index=cells), pd.DataFrame(index=guides)), truth)


def _barcodes(parameters: LineageParameters, seed: int) -> SimulatedBarcodes:
    rng, cells = generator(seed, "barcodes"), numbered("cell", parameters.cells)
    clone = draw_lineages(len(cells), parameters, rng)
    umis, doublet, seen = count_barcodes(clone, parameters, rng)
    names = numbered("lineage", parameters.n_clones)[clone]
    truth = pd.DataFrame({"cell": cells, "clone": names, "doublet": doublet, "seen": seen})
    return SimulatedBarcodes(umis.assign(cell=cells[umis["cell"]]), truth)


def write_screen(screen: Screen, folder: Path, seed: int) -> dict[str, Any]:
    """Each target is a gene, which its guides change. Returns the `clones` section that analyses it."""
    simulated, template = _guides(screen, seed), make_template(screen, seed)
    guides = simulated.adata.var_names
    targeting = guides[~guides.str.startswith("NT")]
    targets = _expressed_genes(template, np.arange(len(targeting)) // _GUIDES_PER_TARGET)
    effects = pd.DataFrame({"clone": targeting, "gene": targets, EXPECTED: screen.lfc})
    section = _write_expression(template, simulated.truth, effects, folder, seed)
    simulated.adata.write_h5ad(folder / "guide_counts.h5ad")
    write_tsv(folder / "targets.tsv", pd.DataFrame({"guide": targeting, "target": targets}))
    section |= {"guide_counts": str(folder / "guide_counts.h5ad"), "alterations": str(folder / "targets.tsv")}
    if len(targeting) < len(guides):
        section["controls"] = ["NT*"]
    return section


def write_lineages(experiment: LineageExperiment, folder: Path, seed: int) -> dict[str, Any]:
    """Each of the largest clones changes one gene. Returns the `clones` section that analyses it."""
    simulated, template = _barcodes(experiment, seed), make_template(experiment, seed)
    largest = simulated.truth["clone"].value_counts().index[:_CHANGED_CLONES]
    genes = _expressed_genes(template, np.arange(len(largest)))
    effects = pd.DataFrame({"clone": largest, "gene": genes, EXPECTED: experiment.lfc})
    section = _write_expression(template, simulated.truth, effects, folder, seed)
    write_tsv(folder / "barcodes.tsv", simulated.umis)
    return section | {"barcodes": str(folder / "barcodes.tsv")}


def _expressed_genes(template: Template, ranks: np.ndarray) -> pd.Index:
    """Counted from the top tenth downwards, so that a change is plain to see but does not move a cell's total."""
    genes = template.genes[np.argsort(-template.model.shares)[len(template.genes) // 10 :]]
    if ranks.max() >= len(genes):
        raise UserError(f"There are too few genes to change {ranks.max() + 1:,} of them. Simulate more genes.")
    return genes[ranks]


def _write_expression(
    template: Template, truth: pd.DataFrame, effects: pd.DataFrame, folder: Path, seed: int
) -> dict[str, Any]:
    changed = truth.merge(effects, on="clone").drop_duplicates(["cell", "gene"])
    places = template.cells.get_indexer(changed["cell"]), template.genes.get_indexer(changed["gene"])
    model = replace(template.model, lfc=sparse.csr_array((changed[EXPECTED], places), template.model.shape))
    blueprint = Blueprint(model, pd.DataFrame({"cell": template.cells}), template.genes, truth, effects)
    section = write_experiment(blueprint, folder, seed)
    Path(section.pop("assignments")).rename(folder / "true_assignments.tsv")
    Path(section["pairs"]).rename(folder / "true_effects.tsv")
    return section | {"pairs": "all"}
