"""Who is who, and so which cells are compared with which. This needs no counts, so `check` can print it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from cytoshift.config.clone_inputs import Kind
from cytoshift.errors import UserError

Multiplicity = Literal["low", "high"]


@dataclass(frozen=True)
class Roster:
    """Under the kind `guides`, a clone is a guide and an alteration is its target."""

    kind: Kind
    clone: np.ndarray  # a row for each cell of each clone
    cell: np.ndarray
    control: np.ndarray  # for each clone
    carriers: sparse.csr_array  # alterations x clones


class Roles(NamedTuple):
    analysed: np.ndarray  # for each cell of the matrix
    reference: np.ndarray  # the same: whether clones are compared with it
    counted: np.ndarray  # for each row of the roster: whether the cell counts towards that clone
    multiplicity: Multiplicity
    against_controls: bool
    notes: list[str]


def carrier_matrix(
    alteration: np.ndarray, clone: np.ndarray, alterations: int, control: np.ndarray
) -> sparse.csr_array:
    """From a row for each clone of each alteration. Controls are what carriers are compared with, and carry nothing."""
    shape, kept = (alterations, len(control)), ~control[clone]
    return sparse.csr_array((np.ones(kept.sum()), (alteration[kept], clone[kept])), shape)


def assign_roles(roster: Roster, described: np.ndarray) -> Roles:
    """`described` marks the cells that the user selected."""
    perturbations = _perturbations_per_cell(roster, len(described)) * described
    multiplets = perturbations > 1
    low = 2 * multiplets.sum() <= np.count_nonzero(perturbations)
    screen, notes = roster.kind == "guides", []

    analysed = described.copy()
    if screen and low and multiplets.any():
        analysed &= ~multiplets
        notes.append(f"{multiplets.sum():,} cells hold guides for more than one target, and were left out.")

    # Where most cells hold several guides, those with a control guide are as perturbed as the rest, only fewer.
    against_controls = bool(roster.control.any() and (low or not screen))
    reference, counted = analysed.copy(), np.ones(len(roster.cell), bool)
    if against_controls:
        of_control = roster.control[roster.clone]
        reference &= np.bincount(roster.cell[of_control], minlength=len(described)) > 0
        impure = reference & multiplets
        if low and impure.any():
            reference &= ~impure
            counted = ~(of_control & impure[roster.cell])
            notes.append(f"{impure.sum():,} control cells are in another clone too, and do not count as controls.")
        if not reference.any():
            raise UserError(
                "controls: no cell is left that holds only a control. Check controls and cells, or remove controls."
            )
    return Roles(analysed, reference, counted, "low" if low else "high", against_controls, notes)


def _perturbations_per_cell(roster: Roster, cells: int) -> np.ndarray:
    """Guides of one target count once, as in a construct of two guides, and so do all the controls."""
    clones = len(roster.control)
    perturbation = np.arange(clones)
    if roster.kind == "guides":
        target, guide = roster.carriers.nonzero()
        perturbation[guide] = clones + 1 + target
    perturbation[roster.control] = clones
    held = np.unique(roster.cell.astype(np.int64) << 32 | perturbation[roster.clone])
    return np.bincount(held >> 32, minlength=cells)
