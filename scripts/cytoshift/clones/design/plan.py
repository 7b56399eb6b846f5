"""What is to be tested: the cells in order, the clones and the pairs, with their names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from cytoshift.clones.design.comparison import arrange_comparison
from cytoshift.clones.design.inputs import CloneInputs, count_pairs
from cytoshift.clones.design.membership import Membership
from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.test.engine import Pairs
from cytoshift.config.clone_inputs import PairOptions
from cytoshift.io.arrays import load_arrays, save_arrays
from cytoshift.io.clones.pairs import PairList
from cytoshift.io.matrices.store import CountStore
from cytoshift.results.bundle import Bundle

_CLONE, _GENE = "_clone", "_gene"


@dataclass(frozen=True)
class Labels(Bundle):
    """Names and the user's tables. `pairs` and `positives` end with two columns of indices."""

    clones: pd.DataFrame  # clone, control
    genes: pd.DataFrame  # id, symbol
    pairs: pd.DataFrame | None
    positives: pd.DataFrame | None
    alterations: pd.DataFrame | None
    headers: dict[str, str]  # of the clone and gene columns in the results
    repairs: list[str]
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


def make_plan(inputs: CloneInputs, store: CountStore, options: PairOptions, published: bool) -> Plan:
    count_pairs(inputs)
    comparison = arrange_comparison(inputs, store, published)
    headers = {"clone": options.clone_column, "gene": options.gene_column}
    if inputs.pairs:
        headers = {"clone": inputs.pairs.clone_column, "gene": inputs.pairs.gene_column}
    elif headers["clone"] == headers["gene"]:  # as where guides are named by the gene that they target
        headers = {"clone": "clone", "gene": "gene"}
    labels = Labels(
        clones=pd.DataFrame({"clone": inputs.clones.names, "control": inputs.controls}),
        genes=inputs.matrix.genes[["id", "symbol"]],
        pairs=_with_indices(inputs.pairs),
        positives=_with_indices(inputs.positives),
        alterations=inputs.alterations,
        headers=headers,
        repairs=comparison.repairs,
        notes=inputs.notes + comparison.notes,
    )
    return Plan(comparison.layout, comparison.clones, labels)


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
