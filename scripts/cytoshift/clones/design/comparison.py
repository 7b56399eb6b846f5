"""Decides which cells are compared, within which batches, and at what depth."""

from typing import NamedTuple

import numpy as np

from cytoshift.clones.design.depth import changes_that_move_totals, depths_without
from cytoshift.clones.design.inputs import CloneInputs, refuse_empty_droplets
from cytoshift.clones.design.libraries import within_libraries
from cytoshift.clones.design.membership import Membership, membership
from cytoshift.clones.design.strata import CellLayout, lay_out_cells
from cytoshift.errors import UserError, examples
from cytoshift.io.clones.cell_covariates import CellCovariates
from cytoshift.io.matrices.store import CountStore

_DOMINANT_SHARE = 0.25


class Arrangement(NamedTuple):
    layout: CellLayout
    clones: Membership
    repairs: list[str]  # "libraries" and "depth", where the data called for them
    notes: list[str]


def layout_of_all_cells(store: CountStore, covariates: CellCovariates) -> CellLayout:
    """For what does not depend on the clones, such as dispersions."""
    return _layout(store, within_libraries(store, covariates), store.depth, np.ones(len(store.depth), bool))


def arrange_comparison(inputs: CloneInputs, store: CountStore, published: bool) -> Arrangement:
    """The published test takes libraries and totals as they come."""
    refuse_empty_droplets(inputs, store.depth)
    assigned, reference, repairs = inputs.clones, inputs.reference_cells(), {}
    covariates = inputs.covariates if published else within_libraries(store, inputs.covariates)
    if covariates is not inputs.covariates:
        repairs["libraries"] = (
            f"The {covariates.library.max() + 1} libraries differ in expression, so clones are compared within them. "
            "A clone that fills a library has nothing to be compared with, unless by_library is false."
        )

    def arranged(totals: np.ndarray) -> tuple[CellLayout, Membership]:
        layout = _layout(store, covariates, totals, reference)
        return layout, membership(assigned.clone, layout.position[assigned.cell], len(assigned.names))

    layout, clones = arranged(store.depth)
    if not published and covariates.depth is None:
        changes = changes_that_move_totals(store, layout, clones)
        if len(changes.gene):
            layout, clones = arranged(depths_without(changes, store, layout, clones))
            genes = inputs.matrix.genes["symbol"][changes.gene].unique()
            repairs["depth"] = (
                f"Changes in {examples(genes)} moved the cells' totals in {len(set(changes.clone)):,} clone(s), so "
                "depth there is taken from the other genes."
            )
    return Arrangement(layout, clones, list(repairs), [*_left_out(store, covariates, layout), *repairs.values()])


def _layout(store: CountStore, covariates: CellCovariates, totals: np.ndarray, reference: np.ndarray) -> CellLayout:
    depth = covariates.depths(totals)
    if not depth[reference].any():
        raise UserError("clones: no cell to compare with has any depth. Check controls, cells and depth_column.")
    # Where one gene makes up much of the total, as in targeted panels, the total alone measures depth poorly.
    dominated = covariates.depth is None and store.gene_total.max() > _DOMINANT_SHARE * store.gene_total.sum()
    return lay_out_cells(depth, covariates.group, covariates.numeric, reference, store.detected if dominated else None)


def _left_out(store: CountStore, covariates: CellCovariates, layout: CellLayout) -> list[str]:
    left_out, empty = covariates.described & (layout.position < 0), covariates.depths(store.depth) == 0
    causes = {"have no count": empty, "share their covariates with no control cell": ~empty}
    return [
        f"{count:,} cells {cause} and were left out."
        for cause, cells in causes.items()
        if (count := (left_out & cells).sum())
    ]
