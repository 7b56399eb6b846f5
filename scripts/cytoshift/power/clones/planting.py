"""Plants changes in copies of real cells, and tests them within the study's comparison.

The copies join the strata of their originals, but not the reference. So a set can have any size, and no planted
change reaches the cells that it is compared with.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytoshift.clones.design.comparison import Comparison
from cytoshift.clones.design.membership import membership
from cytoshift.clones.design.pairs import Pairs, distinct
from cytoshift.clones.design.roster import carrier_matrix
from cytoshift.clones.design.strata import CellLayout
from cytoshift.clones.test.between import FEWEST_CLONES
from cytoshift.clones.test.engine import joined
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.shards import run_shard
from cytoshift.io.matrices.entries import Entries
from cytoshift.io.matrices.store import store_in_memory
from cytoshift.power.clones.cells import Sample, draw_sets, rescaled
from cytoshift.power.clones.setting import Setting

_CELLS_OF_A_SHAPE = 300
_MOST_UNITS = 50
_MOST_OTHER_CLONES = 150
# A gene's model is fitted to all cells, so the changes of one round may move its mean by this share at most.
_MOST_SHIFT = 0.15


class Shape(NamedTuple):
    """Of a unit, which is what gets one p-value: a clone, a target, or the clones of an alteration."""

    clone_size: int
    n_clones: int


class Case(NamedTuple):
    """One change, to be planted once in every gene."""

    lfc: float
    shape: Shape


@dataclass
class _Round:
    """The cases that share one table of counts. Each has a turn, which picks its unit among those of its shape."""

    cases: dict[tuple[Shape, int], float] = field(default_factory=dict)
    shift: float = 0  # in cells


def plant(setting: Setting, sample: Sample, cases: list[Case], rng: np.random.Generator) -> pd.DataFrame:
    """A row for each case and gene, with its p-value and estimate."""
    trial = _Trial(setting, sample, {case.shape for case in cases}, rng)
    rounds = _in_rounds(cases, trial.units, _MOST_SHIFT * len(trial.comparison.layout.depth))
    return pd.concat([trial.run(own) for own in rounds], ignore_index=True)


def _in_rounds(cases: list[Case], units: dict[Shape, np.ndarray], most_shift: float) -> list[_Round]:
    rounds: list[_Round] = []
    turns: Counter[Shape] = Counter()
    for lfc, shape in cases:
        place = shape, turns[shape] % len(units[shape])
        turns[shape] += 1
        shift = (2**lfc - 1) * shape.clone_size * shape.n_clones
        room = (own for own in rounds if place not in own.cases and abs(own.shift + shift) <= most_shift)
        chosen = next(room, None)
        if chosen is None:
            rounds.append(chosen := _Round())
        chosen.cases[place] = lfc
        chosen.shift += shift
    return rounds


class _Trial:
    """The sample's cells and their copies. The sets are those of the units, and then any other clones."""

    def __init__(self, setting: Setting, sample: Sample, shapes: Iterable[Shape], rng: np.random.Generator) -> None:
        self.setting, self.sample, self.rng = setting, sample, rng
        self.units: dict[Shape, np.ndarray] = {}
        of_unit: list[Shape] = []
        for shape in sorted(shapes):
            count = np.clip(_CELLS_OF_A_SHAPE // (shape.clone_size * shape.n_clones), 3, _MOST_UNITS)
            self.units[shape] = len(of_unit) + np.arange(count)
            of_unit += [shape] * count
        clone_size, n_clones = np.array(of_unit).T
        unit_of_set = np.repeat(np.arange(len(of_unit)), n_clones)
        sizes = np.r_[clone_size[unit_of_set], self._other_clones()]
        self.first_set = np.cumsum(n_clones) - n_clones
        self.first_copy = (np.cumsum(sizes) - sizes)[self.first_set]

        study = setting.experiment.layout
        source = draw_sets(study, setting.models, sample.cells, sizes, rng)
        layout, owner = _with_copies(study, sample, source), np.repeat(np.arange(len(sizes)), sizes)
        control = np.arange(len(sizes)) >= len(unit_of_set)
        carrying = np.arange(len(unit_of_set) if setting.call == "alterations" else 0)
        alterations = len(of_unit) if setting.call == "alterations" else 0
        self.comparison = Comparison(
            layout,
            membership(owner, layout.position[len(sample.cells) :], len(sizes)),
            sample.mean,
            control,
            carrier_matrix(unit_of_set[carrying], carrying, alterations, control),
            against_controls=True,
        )
        inherited = np.exp(rng.normal(0, sample.inherited_sd, (len(sizes), len(sample.mean))))[owner]
        self.copies = rescaled(sample.counts[source], inherited, sample.expected[source], sample.own_theta, rng)
        self.expected = sample.expected[source] * inherited
        self.originals = _entries(sample.counts, 0)

    def _other_clones(self) -> np.ndarray:
        """Their sizes."""
        if self.setting.call == "cells":
            return np.empty(0, int)
        fewest = FEWEST_CLONES - 1 if self.setting.call == "between" else 1
        return np.resize(self.setting.sizes, np.clip(self.setting.other_clones, fewest, _MOST_OTHER_CLONES))

    def run(self, planted: _Round) -> pd.DataFrame:
        sample, copies = self.sample, self.copies.copy()
        genes, parts = np.arange(len(sample.mean)), []
        for (shape, turn), lfc in planted.cases.items():
            unit = self.units[shape].take(turn + genes, mode="wrap")
            at = self.first_copy[unit] + np.arange(shape.clone_size * shape.n_clones)[:, None], genes
            copies[at] = rescaled(copies[at], 2**lfc, self.expected[at], sample.own_theta, self.rng)
            described = {"lfc": lfc, **shape._asdict(), "relative_depth": sample.relative_depth}
            parts.append({name: np.full(len(genes), value) for name, value in described.items()} | {"unit": unit})
        columns = joined(parts)
        gene = np.tile(genes, len(parts))
        pvalue, estimate = self._test(copies, columns.pop("unit"), gene)
        return pd.DataFrame(columns | {"mean": sample.mean[gene], "pvalue": pvalue, "estimate": estimate})

    def _test(self, copies: np.ndarray, unit: np.ndarray, gene: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slabs = self.originals, _entries(copies, len(self.sample.cells))
        store = store_in_memory(slabs, len(self.comparison.layout.depth), copies.shape[1])
        asked = Pairs(self.first_set[unit], gene)
        listed = distinct(asked)
        tested = list(run_shard(Experiment(store, self.comparison, self.sample.theta), listed, self.setting.options))
        if self.setting.call == "alterations":
            results = joined([part.alterations for part in tested])
            rows = Pairs(results["alteration"], results["gene"]).places(Pairs(unit, gene))
        else:
            results, rows = joined([part.pairs for part in tested]), listed.places(asked)
        pvalue = results["pvalue_between" if self.setting.call == "between" else "pvalue"]
        pvalue = np.nan_to_num(pvalue[rows], nan=1)
        if spread := self.sample.control_spread:
            pvalue = spread.of(gene).stricter(spread.of(gene).with_noise(pvalue, self.rng))
        return pvalue, results["lfc"][rows]


def _with_copies(study: CellLayout, sample: Sample, source: np.ndarray) -> CellLayout:
    """For a table of counts whose rows are the sample's cells, and then the copies."""
    cells = np.r_[sample.cells, sample.cells[source]]
    order = np.argsort(study.stratum[cells], kind="stable")
    ordered = cells[order]
    return study._replace(
        position=np.argsort(order).astype(np.int32),
        depth=study.depth[ordered] * sample.relative_depth,
        numeric=study.numeric.take(ordered, axis=1),
        reference=study.reference[ordered] * (order < len(sample.cells)),
        stratum=study.stratum[ordered],
        group_start=np.searchsorted(study.group[ordered], np.arange(study.groups + 1)),
    )


def _entries(counts: np.ndarray, first_cell: int) -> Entries:
    places = np.flatnonzero(counts).astype(np.int32)
    cell, gene = np.divmod(places, np.int32(counts.shape[1]))
    return Entries(cell + np.int32(first_cell), gene, counts.take(places))
