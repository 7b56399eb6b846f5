"""What is to be tested: the cells in order, the clones and the pairs, with their names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from cytoshift.clones.engine import Pairs
from cytoshift.clones.inputs import CloneInputs, count_pairs
from cytoshift.clones.membership import Membership, membership
from cytoshift.clones.strata import CellLayout, lay_out_cells
from cytoshift.errors import UserError
from cytoshift.io.arrays import load_arrays, save_arrays
from cytoshift.io.cell_covariates import CellCovariates
from cytoshift.io.pairs import PairList
from cytoshift.io.store import CountStore
from cytoshift.results import Bundle

_CLONE, _GENE = "_clone", "_gene"
_DOMINANT_SHARE = 0.25


@dataclass(frozen=True)
class Labels(Bundle):
    """Names and the user's tables. `pairs` and `positives` end with two columns of indices."""

    clones: pd.DataFrame  # clone, control
    genes: pd.DataFrame  # id, symbol
    pairs: pd.DataFrame | None
    positives: pd.DataFrame | None
    alterations: pd.DataFrame | None
    headers: dict[str, str]  # of the clone and gene columns in the results
    notes: list[str]


@dataclass(frozen=True)
class Plan:
    layout: CellLayout
    clones: Membership
    labels: Labels

    def save(self, path: Path) -> None:
        save_arrays(path.with_suffix(".npz"), self.layout._asdict() | self.clones._asdict())
        self.labels.save(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = load_arrays(path.with_suffix(".npz"))
        layout, clones = ({name: arrays[name] for name in kind._fields} for kind in (CellLayout, Membership))
        return cls(CellLayout(**layout), Membership(**clones), Labels.load(path))


def layout_for(store: CountStore, covariates: CellCovariates, reference: np.ndarray | None = None) -> CellLayout:
    depth = (store.depth if covariates.depth is None else covariates.depth) * covariates.described
    if not (depth > 0)[slice(None) if reference is None else reference].any():
        raise UserError("clones: no cell to compare with has any depth. Check controls, cells and depth_column.")
    # Where one gene makes up much of the total, as in targeted panels, the total alone measures depth poorly.
    dominated = covariates.depth is None and store.gene_total.max() > _DOMINANT_SHARE * store.gene_total.sum()
    return lay_out_cells(depth, covariates.group, covariates.numeric, reference, store.detected if dominated else None)


def make_plan(inputs: CloneInputs, store: CountStore, headers: dict[str, str]) -> Plan:
    """`headers` names the clone and gene columns where there is no table of pairs to do so."""
    count_pairs(inputs)
    assigned = inputs.clones
    reference = None
    if inputs.controls.any():
        reference = np.zeros(inputs.matrix.shape[0], bool)
        reference[assigned.cell[inputs.controls[assigned.clone]]] = True
    layout = layout_for(store, inputs.covariates, reference)

    notes = list(inputs.notes)
    depth = store.depth if inputs.covariates.depth is None else inputs.covariates.depth
    left_out = inputs.covariates.described & (layout.position < 0)
    for cause, cells in (
        ("have no count", depth == 0),
        ("share their covariates with no control cell", depth > 0),
    ):
        if count := (left_out & cells).sum():
            notes.append(f"{count:,} cells {cause} and were left out.")
    if inputs.pairs:
        headers = {"clone": inputs.pairs.clone_column, "gene": inputs.pairs.gene_column}
    elif headers["clone"] == headers["gene"]:  # as where guides are named by the gene that they target
        headers = {"clone": "clone", "gene": "gene"}
    labels = Labels(
        clones=pd.DataFrame({"clone": assigned.names, "control": inputs.controls}),
        genes=inputs.matrix.genes[["id", "symbol"]],
        pairs=_with_indices(inputs.pairs),
        positives=_with_indices(inputs.positives),
        alterations=inputs.alterations,
        headers=headers,
        notes=notes,
    )
    return Plan(layout, membership(assigned.clone, layout.position[assigned.cell], len(assigned.names)), labels)


def _with_indices(pairs: PairList | None) -> pd.DataFrame | None:
    return None if pairs is None else pairs.frame.assign(**{_CLONE: pairs.clone, _GENE: pairs.gene})


def own_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=[_CLONE, _GENE])


def indices(table: pd.DataFrame) -> Pairs:
    return Pairs(table[_CLONE].to_numpy(np.int64), table[_GENE].to_numpy(np.int64))


def distinct_pairs(table: pd.DataFrame) -> tuple[Pairs, np.ndarray]:
    """The pairs to test, each once; and each row's place among them, or -1 where a name is unknown."""
    clone, gene = indices(table)
    known = (clone >= 0) & (gene >= 0)
    keys, place = np.unique(gene[known] << 32 | clone[known], return_inverse=True)
    places = np.full(len(table), -1)
    places[known] = place
    return Pairs(keys & 0xFFFFFFFF, keys >> 32), places
