"""What is to be tested: the comparison and the pairs, with their names."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from cytoshift.clones.design.comparison import Comparison, build_comparison
from cytoshift.clones.design.inputs import CloneInputs, count_pairs, refuse_empty_droplets
from cytoshift.clones.design.membership import Membership
from cytoshift.clones.design.pairs import Pairs, distinct
from cytoshift.clones.design.roster import Roster, carrier_matrix
from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.design.targets import target_names
from cytoshift.config.clone_inputs import PairOptions
from cytoshift.errors import UserError, examples
from cytoshift.io.arrays import load_arrays, save_arrays
from cytoshift.io.clones.pairs import PairList
from cytoshift.io.matrices.store import CountStore
from cytoshift.results.bundle import Bundle, load_values, save_parts
from cytoshift.results.clones import WORDS

_CLONE, _GENE = "_clone", "_gene"
_FEW_GENES = 10


@dataclass(frozen=True)
class Labels(Bundle):
    """Names and the user's tables. `pairs` and `positives` end with two columns of indices."""

    clones: list[str]
    alterations: list[str]
    genes: pd.DataFrame  # id, symbol
    pairs: pd.DataFrame | None
    positives: pd.DataFrame | None
    cell_types: pd.DataFrame | None  # the `by` column as a categorical, in the matrix's order
    headers: dict[str, str]  # of the clone and gene columns in the results
    notes: list[str]

    @property
    def set_names(self) -> list[str]:
        return self.clones + self.alterations

    @property
    def rows(self) -> int:
        """Of the table of pairs."""
        return len(self.clones) * len(self.genes) if self.pairs is None else len(self.pairs)

    @property
    def listed(self) -> Pairs | None:
        """The pairs to test, each once and sorted. None stands for all pairs."""
        return None if self.pairs is None else distinct_pairs(self.pairs)[0]


@dataclass(frozen=True)
class Plan:
    comparison: Comparison
    labels: Labels

    def save(self, folder: Path) -> None:
        parts = {own.name: getattr(self.comparison, own.name) for own in fields(Comparison)}
        arrays = parts.pop("layout")._asdict() | parts.pop("sets")._asdict()
        arrays |= {name: parts.pop(name) for name in ("gene_mean", "control")}
        arrays["carriers"] = np.array(parts.pop("carriers").nonzero())
        save_arrays(folder / "comparison.npz", arrays)
        save_parts(folder / "comparison.zip", parts)
        self.labels.save(folder / "labels.zip")

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays, labels = load_arrays(folder / "comparison.npz"), Labels.load(folder / "labels.zip")
        layout, sets = ({name: arrays[name] for name in kind._fields} for kind in (CellLayout, Membership))
        alteration, carrier = arrays["carriers"]
        carriers = carrier_matrix(alteration, carrier, len(labels.alterations), arrays["control"])
        comparison = Comparison(
            CellLayout(**layout),
            Membership(**sets),
            arrays["gene_mean"],
            arrays["control"],
            carriers,
            **load_values(folder / "comparison.zip"),
        )
        return cls(comparison, labels)


def roster_of(inputs: CloneInputs) -> Roster:
    clones, names = inputs.clones, target_names(inputs.alterations)
    for listed in (inputs.pairs, inputs.positives):
        if listed and inputs.kind == "clones" and (named := listed.clone >= len(clones.names)).any():
            raise UserError(
                f"pairs or positive_controls: {examples(listed.frame[listed.clone_column][named].unique())} names an "
                "alteration, not a clone. If these are the targets of a screen, set kind: guides. Otherwise list "
                "the clones, and their alterations are tested too."
            )
    alteration = carrier = np.empty(0, int)
    if inputs.alterations is not None:
        alteration, carrier = (
            names.get_indexer(inputs.alterations["alteration"]),
            inputs.alterations["clone"].to_numpy(),
        )
    carriers = carrier_matrix(alteration, carrier, len(names), inputs.controls)
    return Roster(inputs.kind, clones.clone, clones.cell, inputs.controls, carriers)


def make_plan(inputs: CloneInputs, store: CountStore, options: PairOptions, published: bool) -> Plan:
    count_pairs(inputs)
    refuse_empty_droplets(inputs, store.depth)
    comparison = build_comparison(store, inputs.covariates, roster_of(inputs), published)
    headers = {"clone": options.clone_column, "gene": options.gene_column}
    if inputs.pairs:
        headers = {"clone": inputs.pairs.clone_column, "gene": inputs.pairs.gene_column}
    elif headers["clone"] == headers["gene"]:  # as where guides are named by the gene that they target
        headers = {"clone": "clone", "gene": "gene"}
    cell_type = inputs.covariates.cell_type
    labels = Labels(
        clones=list(inputs.clones.names),
        alterations=list(target_names(inputs.alterations)),
        genes=inputs.matrix.genes[["id", "symbol"]],
        pairs=_with_indices(inputs.pairs),
        positives=_with_indices(inputs.positives),
        cell_types=None if cell_type is None else pd.DataFrame({"cell_type": cell_type}),
        headers=headers,
        notes=[*inputs.notes, *comparison.notes, *_notes_on_batches_and_depth(comparison, inputs)],
    )
    return Plan(comparison, labels)


def _notes_on_batches_and_depth(comparison: Comparison, inputs: CloneInputs) -> list[str]:
    said, noun = [], WORDS[comparison.kind].clone
    if "libraries" in comparison.repairs:
        said.append(
            f"The {inputs.covariates.library.max() + 1} libraries differ in expression, so {noun}s are compared within "
            f"them. A {noun} that fills a library has nothing to be compared with, unless by_library is false."
        )
    if inputs.matrix.shape[1] < _FEW_GENES and inputs.covariates.depth is None:
        said.append(
            f"The matrix has only {inputs.matrix.shape[1]} genes, so a change in one moves the cells' totals and is "
            "understated. Give all genes and choose among them with pairs, or give each cell's depth in depth_column."
        )
    if "depth" in comparison.repairs:
        genes = inputs.matrix.genes["symbol"][comparison.genes_that_moved_totals]
        which = f"genes such as {', '.join(genes.unique())}" if len(genes) else "many genes"
        said.append(
            f"Changes in {which} moved the cells' totals in some {noun}s, so sequencing depth there is measured from "
            "the unchanged majority of genes."
        )
    return said


def _with_indices(pairs: PairList | None) -> pd.DataFrame | None:
    return None if pairs is None else pairs.frame.assign(**{_CLONE: pairs.clone, _GENE: pairs.gene})


def own_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=[_CLONE, _GENE])


def indices(table: pd.DataFrame) -> Pairs:
    return Pairs(table[_CLONE].to_numpy(np.int64), table[_GENE].to_numpy(np.int64))


def distinct_pairs(table: pd.DataFrame) -> tuple[Pairs, np.ndarray]:
    """The pairs to test, each once; and each row's place among them, or -1 where a name is unknown."""
    rows = indices(table)
    pairs = distinct(rows.take((rows.clone >= 0) & (rows.gene >= 0)))
    return pairs, pairs.places(rows)
