"""Who is compared with whom: the cells, their batches and depths, the controls, and the genes' means among them.

It is built once. Pairs, alterations, null checks and power analyses all test within it.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from cytoshift.clones.design.depth import steady_depths
from cytoshift.clones.design.libraries import within_libraries
from cytoshift.clones.design.membership import Membership, membership
from cytoshift.clones.design.responders import responding_cells
from cytoshift.clones.design.roster import Multiplicity, Roster, assign_roles
from cytoshift.clones.design.strata import CellLayout, lay_out_cells
from cytoshift.clones.design.totals import gene_means
from cytoshift.config.clone_inputs import Kind
from cytoshift.errors import UserError
from cytoshift.io.clones.cell_covariates import CellCovariates
from cytoshift.io.matrices.store import CountStore

_DOMINANT_SHARE = 0.25


@dataclass(frozen=True)
class Comparison:
    layout: CellLayout
    sets: Membership  # what can be tested: each clone's cells and then, in a screen, each target's
    gene_mean: np.ndarray
    control: np.ndarray  # for each clone
    carriers: sparse.csr_array  # alterations x clones
    kind: Kind = "clones"
    multiplicity: Multiplicity = "low"
    against_controls: bool = False
    repairs: list[str] = field(default_factory=list)  # "libraries", "depth" and "responders", as the data ask
    genes_that_moved_totals: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of_sets(cls, layout: CellLayout, sets: Membership, gene_mean: np.ndarray) -> Self:
        """Plain sets of cells against the layout's reference cells."""
        return cls(layout, sets, gene_mean, np.zeros(len(sets.sizes), bool), sparse.csr_array((0, len(sets.sizes))))

    @property
    def n_clones(self) -> int:
        return len(self.control)

    @property
    def pools_targets(self) -> bool:
        return len(self.sets.sizes) > self.n_clones

    @cached_property
    def clones(self) -> Membership:
        return self.sets.first(self.n_clones)

    @property
    def units(self) -> np.ndarray:
        """Which sets stand for one perturbation each: the clones, or the targets and the guides that have none."""
        units = np.ones(len(self.sets.sizes), bool)
        if self.pools_targets:
            units[self.carriers.nonzero()[1]] = False
        return units

    @cached_property
    def cells_compared_with(self) -> np.ndarray:
        """For each set, the number of reference cells outside it."""
        return (self.layout.reference.sum() - self.sets.sums(self.layout.reference)).astype(np.int64)

    @cached_property
    def relative_depth(self) -> np.ndarray:
        """For each set, its total depth in cells of mean depth."""
        return self.sets.sums(self.layout.depth) / self.layout.depth.mean()

    def without_reference_cells(self, cells: np.ndarray) -> Self:
        return replace(self, layout=self.layout._replace(reference=self.layout.reference * ~cells))

    def within(self, store: CountStore, level: np.ndarray) -> Self | None:
        """The same comparison within each `level` of the matrix's cells. Those at -1 are left out.

        None where no reference cell is left.
        """
        old, laid_out = self.layout, self.layout.position >= 0
        kept = laid_out & (level >= 0)
        reference = old.reference[old.position] > 0
        if not reference[kept].any():
            return None
        group = old.group[old.position] * (level.max() + 1) + level
        cell = old.matrix_rows[self.sets.cell]

        def arranged(depth: np.ndarray) -> tuple[CellLayout, Membership]:
            layout = lay_out_cells(depth * kept, group, old.numeric[:, old.position], reference)
            return layout, membership(self.sets.owner, layout.position[cell], len(self.sets.sizes))

        # A clone's mix of levels moves its totals too, so mended depths do not hold within a level.
        mended = "depth" in self.repairs
        layout, sets = arranged(store.depth if mended else old.depth[old.position])
        if mended and (steady := steady_depths(store, layout, sets)):
            layout, sets = arranged(steady.depth)
        return replace(self, layout=layout, sets=sets, gene_mean=gene_means(store, layout))


def layout_of_all_cells(store: CountStore, covariates: CellCovariates) -> CellLayout:
    """For what does not depend on the clones, such as dispersions."""
    covariates = within_libraries(store, covariates)
    return _layout(store, covariates, covariates.depths(store.depth), covariates.described)


def build_comparison(store: CountStore, covariates: CellCovariates, roster: Roster, published: bool) -> Comparison:
    """The published test takes libraries and totals as they come."""
    roles = assign_roles(roster, covariates.described)
    batches = covariates if published else within_libraries(store, covariates)
    repairs = [] if batches is covariates else ["libraries"]
    owner, cell = roster.clone[roles.counted], roster.cell[roles.counted]
    sets = len(roster.control)
    if roster.kind == "guides":
        guides = sparse.csr_array((np.ones(len(cell)), (owner, cell)), (sets, len(store.depth)))
        target, pooled_cell = (roster.carriers @ guides).nonzero()
        owner, cell, sets = np.r_[owner, sets + target], np.r_[cell, pooled_cell], sets + roster.carriers.shape[0]

    def arranged(depth: np.ndarray) -> tuple[CellLayout, Membership]:
        layout = _layout(store, batches, depth * roles.analysed, roles.reference)
        return layout, membership(owner, layout.position[cell], sets)

    depth = batches.depths(store.depth)
    layout, members = arranged(depth)
    steady = None if published or batches.depth is not None else steady_depths(store, layout, members)
    if steady:
        layout, members = arranged(steady.depth)
        repairs.append("depth")
    comparison = Comparison(
        layout,
        members,
        gene_means(store, layout),
        roster.control,
        roster.carriers,
        roster.kind,
        roles.multiplicity,
        roles.against_controls,
        repairs,
        steady.genes if steady else [],
        [*roles.notes, *_left_out(roles.analysed, depth, layout)],
    )
    if roster.kind == "guides" and roles.multiplicity == "low" and not roles.against_controls and not published:
        return _without_responders(store, comparison)
    return comparison


def _without_responders(store: CountStore, comparison: Comparison) -> Comparison:
    cells = responding_cells(store, comparison.layout, comparison.sets.only(comparison.units))
    if not cells.any():
        return comparison
    note = f"{cells.sum():,} cells hold guides that change many genes, so no other guide was compared with them."
    comparison = replace(comparison, repairs=[*comparison.repairs, "responders"], notes=[*comparison.notes, note])
    return comparison.without_reference_cells(cells)


def _layout(store: CountStore, covariates: CellCovariates, depth: np.ndarray, reference: np.ndarray) -> CellLayout:
    if not depth[reference].any():
        raise UserError("clones: no cell to compare with has any depth. Check controls, cells and depth_column.")
    # Where one gene makes up much of the total, as in targeted panels, the total alone measures depth poorly.
    dominated = covariates.depth is None and store.gene_total.max() > _DOMINANT_SHARE * store.gene_total.sum()
    return lay_out_cells(depth, covariates.group, covariates.numeric, reference, store.detected if dominated else None)


def _left_out(analysed: np.ndarray, depth: np.ndarray, layout: CellLayout) -> list[str]:
    left_out = analysed & (layout.position < 0)
    causes = {"have no count": depth == 0, "share their covariates with no control cell": depth > 0}
    return [
        f"{count:,} cells {cause} and were left out."
        for cause, cells in causes.items()
        if (count := (left_out & cells).sum())
    ]
