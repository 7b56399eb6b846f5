"""Which changes are planted, and the tables that follow."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.test.experiment import Experiment
from cytoshift.config.clones import Testing
from cytoshift.config.power import ClonePower
from cytoshift.errors import UserError
from cytoshift.io.matrices.matrix import Matrix
from cytoshift.io.matrices.store import store_in_memory
from cytoshift.multiple_testing import TARGET_POWER
from cytoshift.power.clones.cells import Sample, take_sample
from cytoshift.power.clones.curves import cut_off, expected_calls, growth_needed, power_by, rising, size_needed
from cytoshift.power.clones.planting import Case, Shape, plant
from cytoshift.power.clones.screen import total_cells
from cytoshift.power.clones.setting import LARGEST_SET, Setting, matrix_setting, simulated_setting, study_setting
from cytoshift.power.clones.statements import statements
from cytoshift.results.clones import CloneResult, NullChecks
from cytoshift.results.main_hits import main_hits
from cytoshift.results.power import CLONE_POWER_TABLES, PowerResult
from cytoshift.seeds import generator

_GENES = 160
_GENES_OF_A_LEVEL = 24
_EXPRESSION_EDGES = [0.1, 0.3, 1, 3, 10, 30]
# Small sets are cheap, so their changes are planted several times in each gene.
_CELLS_OF_A_CASE, _MOST_REPEATS = 100, 5
_SIZES = np.array([2, 3, 4, 6, 8, 11, 15, 20, 28, 40, 56, 80, 120, 180, 270, 400, 600, 1000, 1700, LARGEST_SET])
_SIZES_AT_ONCE = 3
_CARRIERS = (2, 3, 4, 6, 9, 14, 22, 35)
_MOST_SIZES_AVERAGED = 8
_LARGEST_CLONE_AMONG_CLONES = 600  # what clones inherit has long swamped the cells' own noise by then


def study_power(
    experiment: Experiment,
    listed: Pairs | None,
    found: tuple[CloneResult, NullChecks],
    options: Testing,
    power: ClonePower,
    seed: int,
) -> PowerResult:
    hits = main_hits(*found)
    if not hits.tested:
        return PowerResult.withheld(CLONE_POWER_TABLES, "No power is given, as the study could test no pair.")
    return _power_of(study_setting(experiment, listed, hits, options, power), power, seed, found[0].facts["fdr"])


def planned_power(matrix: Matrix | None, options: Testing, power: ClonePower, seed: int, fdr: float) -> PowerResult:
    """Where there are no clones yet."""
    if matrix is None:
        setting = simulated_setting(options, power, seed)
    else:
        setting = matrix_setting(store_in_memory(matrix.slabs(), *matrix.shape), options, power)
    return _power_of(setting, power, seed, fdr)


def _power_of(setting: Setting, power: ClonePower, seed: int, fdr: float) -> PowerResult:
    if not len(setting.genes):
        problem = f"No power is given, as no gene has a mean count of {setting.options.min_mu:g} or more."
        return PowerResult.withheld(CLONE_POWER_TABLES, problem)
    analysis = _Analysis(setting, power, seed, fdr)
    tests = analysis.by_size()
    curves = power_by(tests, ["lfc", "clone_size"], analysis.cut)
    needed = analysis.needed(tests, curves)
    by_depth, budget = analysis.by_depth(needed)
    tables = {
        "clones": curves[curves["clone_size"].isin(setting.sizes)] if power.clone_size else curves,
        "clones_by_depth": by_depth,
        "clones_by_expression": analysis.by_expression(),
        "clones_needed": needed,
        "clones_budget": budget,
        "clones_false_calls": expected_calls(setting.family, analysis.planned, analysis.cut),
    }
    if setting.call == "alterations":
        tables["clones_by_carriers"] = analysis.by_carriers()
    tables = {name: table.reset_index(drop=True) for name, table in tables.items()}
    return PowerResult(tables, statements(setting, power, tables, curves, analysis.least_mean, analysis.cut))


class _Analysis:
    def __init__(self, setting: Setting, power: ClonePower, seed: int, fdr: float) -> None:
        self.setting, self.power, self.rng = setting, power, generator(seed, "clone power")
        self.lfc = [lfc for lfc in power.lfc if lfc]
        self.mean = setting.experiment.comparison.gene_mean[setting.genes]
        self.least_mean = self._least_mean()
        self.sample = take_sample(setting, self._evenly(self.mean >= self.least_mean, _GENES), self.rng)
        repeats = self._repeats(np.median(setting.sizes))
        self.planned = self._plant(self.sample, self._cases([0, *self.lfc], setting.sizes, repeats))
        real = self.planned["pvalue"][self.planned["lfc"] != 0].to_numpy()
        self.cut = cut_off(setting.family, real, setting.options.adjust, fdr)

    def by_size(self) -> pd.DataFrame:
        """Tests at the planned sizes, below them, and above them until each change is surely found."""
        setting = self.setting
        largest = 2 * setting.experiment.layout.reference.sum()
        if setting.call != "cells":
            largest = min(largest, _LARGEST_CLONE_AMONG_CLONES)
        apart = np.abs(np.log(_SIZES[:, None] / setting.sizes)).min(1) > 0.15
        sizes = _SIZES[apart & (setting.options.min_n <= _SIZES) & (largest >= _SIZES)]
        larger = sizes[sizes > setting.sizes.max()]
        tests, lfcs, sizes = self.planned, self.lfc, sizes[sizes < setting.sizes.max()]
        while True:
            if len(sizes):
                tests = pd.concat([tests, self._plant(self.sample, self._cases(lfcs, sizes))], ignore_index=True)
            at_largest = power_by(tests, ["lfc", "clone_size"], self.cut).groupby("lfc")["lower"].last()
            # A screen's larger targets must make up for its smaller ones, so the curve has to go on past the target.
            enough = 0.9 if setting.cells_per_member or self.power.moi else TARGET_POWER
            lfcs = [lfc for lfc in self.lfc if at_largest[lfc] < enough and self._is_tested(lfc)]
            if not lfcs or not len(larger):
                return tests
            sizes, larger = larger[:_SIZES_AT_ONCE], larger[_SIZES_AT_ONCE:]

    def needed(self, tests: pd.DataFrame, curves: pd.DataFrame) -> pd.DataFrame:
        now, rows = power_by(self.planned, ["lfc"], self.cut).set_index("lfc")["power"], []
        for lfc, curve in curves.groupby("lfc"):
            sizes = curve["clone_size"].to_numpy()
            size = np.array([size_needed(sizes, rising(curve, column)) for column in ("power", "upper", "lower")])
            if np.isnan(size).any() and self.setting.call == "cells" and self._is_tested(lfc):
                largest = tests[(tests["lfc"] == lfc) & (tests["clone_size"] == sizes[-1])]
                size = np.where(np.isnan(size), np.ceil(sizes[-1] * np.array(growth_needed(largest, self.cut))), size)
            total = total_cells(self.setting, self.power.moi, sizes, rising(curve), size[0])
            rows.append((lfc, now[lfc], *size, total))
        return pd.DataFrame(rows, columns=["lfc", "power_now", "clone_size", "fewest", "most", "total_cells"])

    def by_depth(self, needed: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Power at the planned sizes; and at the sizes that one budget buys, for the hardest change."""
        within_reach = needed[needed["clone_size"] <= _SIZES[-1]]
        if len(within_reach):
            lfc, size = within_reach.loc[within_reach["clone_size"].idxmax(), ["lfc", "clone_size"]]
        else:
            lfc, size = needed["lfc"][needed["power_now"].idxmax()], np.median(self.setting.sizes)
        share, planned, budget = self.power.sequencing_share, [self.planned], []
        for depth in sorted({1.0, *self.power.relative_depths}):
            sample = self.sample.at_depth(depth, self.rng)
            if depth != 1:
                planned.append(self._plant(sample, self._cases(self.lfc, self._fewer_sizes(), 1)))
            affordable = max(round(size / (1 - share + share * depth)), 1)
            budget.append(self._plant(sample, self._cases([lfc], [affordable], _MOST_REPEATS)))
        return (
            power_by(pd.concat(planned), ["lfc", "relative_depth"], self.cut),
            power_by(pd.concat(budget), ["lfc", "relative_depth", "clone_size"], self.cut),
        )

    def by_expression(self) -> pd.DataFrame:
        level = np.digitize(self.mean, _EXPRESSION_EDGES)
        genes = np.concatenate([self._evenly(level == own, _GENES_OF_A_LEVEL) for own in np.unique(level)])
        sizes = self._fewer_sizes()
        cases = self._cases(self.lfc, sizes, self._repeats(np.median(sizes)))
        tests = self._plant(take_sample(self.setting, genes, self.rng), cases)
        typical = tests["mean"].groupby(np.digitize(tests["mean"], _EXPRESSION_EDGES)).transform("median")
        return power_by(tests.assign(mean_count=typical), ["lfc", "mean_count"], self.cut)

    def by_carriers(self) -> pd.DataFrame:
        size = round(np.median(self.setting.sizes))
        cases = [Case(lfc, Shape(size, carriers)) for carriers in _CARRIERS for lfc in self.lfc * 2]
        return power_by(self._plant(self.sample, cases), ["lfc", "n_clones"], self.cut)

    def _plant(self, sample: Sample, cases: list[Case]) -> pd.DataFrame:
        return plant(self.setting, sample, cases, self.rng)

    def _cases(self, lfcs: list[float], sizes: Iterable[int], repeats: int | None = None) -> list[Case]:
        return [
            Case(lfc, Shape(int(size), self.setting.carriers))
            for size in sizes
            for _ in range(repeats or self._repeats(size))
            for lfc in lfcs
        ]

    def _repeats(self, size: float) -> int:
        return min(math.ceil(_CELLS_OF_A_CASE / (size * self.setting.carriers)) + 1, _MOST_REPEATS)

    def _fewer_sizes(self) -> np.ndarray:
        return _evenly_spaced(self.setting.sizes, min(len(self.setting.sizes), _MOST_SIZES_AVERAGED))

    def _evenly(self, eligible: np.ndarray, count: int) -> np.ndarray:
        """Genes at evenly spaced ranks of expression, so that the sample is like the whole."""
        return _evenly_spaced(self.setting.genes[eligible][np.argsort(self.mean[eligible], kind="stable")], count)

    def _is_tested(self, lfc: float) -> bool:
        return self.setting.options.alternative in ("two-sided", "less" if lfc < 0 else "greater")

    def _least_mean(self) -> float:
        if self.mean.max() >= self.power.min_mu:
            return max(self.power.min_mu, self.setting.options.min_mu)
        if self.power.changed("min_mu"):
            raise UserError(
                f"power.clones.min_mu: no tested gene has a mean count of {self.power.min_mu:g} or more. "
                f"The highest is {self.mean.max():.3g}. Lower it."
            )
        return self.setting.options.min_mu


def _evenly_spaced(values: np.ndarray, count: int) -> np.ndarray:
    return values[((np.arange(count) + 0.5) * len(values) / count).astype(int)]
