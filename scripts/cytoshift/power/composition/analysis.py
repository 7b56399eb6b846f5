"""Which studies are simulated, and the tables that follow."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.interpolate import make_interp_spline

from cytoshift.composition.inference.sensitivity import MOST_SAMPLES
from cytoshift.config.base import Calling
from cytoshift.config.power import CompositionPower
from cytoshift.config.simulation import require_types
from cytoshift.multiple_testing import TARGET_POWER
from cytoshift.power.composition.pilot import Pilot, assumed_pilot, fitted_pilot
from cytoshift.power.composition.statements import statements
from cytoshift.power.composition.studies import Hurdle, PlannedStudy
from cytoshift.results.composition import CompositionResult
from cytoshift.results.power import COMPOSITION_POWER_TABLES, PowerResult
from cytoshift.seeds import generator
from cytoshift.threads import using_cores

_SAMPLES = [3, 5, 8, 12, 20, 32]
_CELLS = [1000, 5000]
# The studies that are simulated. Between them the hurdle changes smoothly, and beyond them as the root of the size.
_DONORS = (2, 3, 6, 12, 32)
_REPLICATES = (40, 100)
_BUDGET_REPLICATES = 20  # its answer is a mean over the types
_SAMPLES_IN_ALL = 1200  # over all the studies of a size
_CANDIDATES = np.unique(np.r_[np.arange(2, 200), np.geomspace(200, MOST_SAMPLES, 400).round()])


class _Call(CompositionPower, Calling):
    pass


def composition_power(like: CompositionResult | None = None, **keys: Any) -> PowerResult:
    """Power by samples a group, cells a sample, effect and cell type, and the samples that are needed.

    `like` is a pilot study's fit. The keywords are the keys of the config's `power.composition` section,
    with `seed` and `fdr`.
    """
    call = _Call.parse(keys, "composition_power")
    fdr = like.facts["fdr"] if like and "fdr" not in call.model_fields_set else call.fdr
    with using_cores(1):
        return power_of(like, call, call.seed, fdr)


def power_of(fit: CompositionResult | None, power: CompositionPower, seed: int, fdr: float) -> PowerResult:
    if fit and not fit.converged:
        problem = "No power is given, as the fit of the pilot did not converge. Mend that first."
        return PowerResult.withheld(COMPOSITION_POWER_TABLES, problem)
    pilot = fitted_pilot(fit, power.group) if fit else assumed_pilot(power)
    require_types(pilot.share.index, power.cell_types, "power.composition.cell_types")
    analysis = _Analysis(pilot, power, seed, fdr)
    curves = {cells: analysis.curve(cells) for cells in analysis.cells}
    tables = {
        "composition": pd.concat([analysis.power_table(curve, cells) for cells, curve in curves.items()]),
        "composition_needed": pd.concat([analysis.needed_table(curve, cells) for cells, curve in curves.items()]),
    }
    tables["composition_budget"] = analysis.budget_table()
    for name, table in tables.items():
        chosen = table[table["cell_type"].isin(power.cell_types or pilot.share.index)]
        tables[name] = chosen.sort_values("proportion", ascending=False, kind="stable", ignore_index=True)
    return PowerResult(tables, statements(pilot, power, analysis.paired, tables, fdr))


class _Curve:
    """The hurdle at any number of samples a group. Results are sizes x changes x types."""

    def __init__(self, sizes: np.ndarray, hurdles: list[Hurdle], studies: list[int]) -> None:
        self.sizes, self.studies = sizes, studies
        scaled = np.log(np.array(hurdles).T * np.sqrt(sizes)).T
        self._scaled = make_interp_spline(np.log(sizes), scaled, k=1)

    def hurdle(self, samples: np.ndarray) -> Hurdle:
        scaled = np.exp(self._scaled(np.log(np.clip(samples, self.sizes[0], self.sizes[-1]))))
        return Hurdle(*(scaled.T / np.sqrt(samples)).T.swapaxes(0, 1))

    def tests(self, samples: np.ndarray) -> np.ndarray:
        return np.interp(samples, self.sizes, self.studies).round().astype(int)

    def power(self, samples: np.ndarray, changes: np.ndarray, uncertainty: np.ndarray) -> list[np.ndarray]:
        """With the ends of its 95% range, where the errors are as much larger or smaller as they may be."""
        hurdle = self.hurdle(samples)
        of_simulation = (hurdle.above / hurdle.height) ** 2 / self.tests(samples)[:, None, None]
        reach = 1.96 * np.sqrt(uncertainty**2 + np.minimum(of_simulation, 1))
        replicated = (samples >= self.sizes[0])[:, None, None]
        return [
            np.where(replicated, hurdle.chance(np.abs(changes)[:, None] / factor), 0)
            for factor in (1, np.exp(reach), np.exp(-reach))
        ]


class _Analysis:
    def __init__(self, pilot: Pilot, power: CompositionPower, seed: int, fdr: float) -> None:
        self.pilot, self.power, self.seed, self.fdr = pilot, power, seed, fdr
        self.paired = pilot.paired if power.paired is None else power.paired
        self.changes = np.log(2) * np.array(power.lfc)
        self.cells = power.cells or ([round(np.median(pilot.cells))] if len(pilot.cells) else _CELLS)
        own = [pilot.size] if pilot.size and pilot.size > 1 else []
        self.samples = np.array(power.samples or sorted({*(pilot.repeats * size for size in _SAMPLES), *own}))
        self.types = pd.DataFrame({"cell_type": pilot.share.index, "proportion": pilot.share.to_numpy()})

    def curve(self, cells: int) -> _Curve:
        studies = [self._studies(donors) for donors in _DONORS]
        hurdles = [self._hurdle(donors, cells, self.changes) for donors in _DONORS]
        return _Curve(self.pilot.repeats * np.array(_DONORS), hurdles, studies)

    def power_table(self, curve: _Curve, cells: int) -> pd.DataFrame:
        table = self.types.assign(sd=self.pilot.planned_sd)
        table = table.merge(pd.DataFrame({"lfc": self.power.lfc, "cells": cells}), how="cross")
        table = table.merge(pd.DataFrame({"samples": self.samples}), how="cross")
        power, lower, upper = (own.T.ravel() for own in curve.power(self.samples, self.changes, self.pilot.uncertainty))
        return table.assign(power=power, tests=curve.tests(table["samples"].to_numpy()), lower=lower, upper=upper)

    def needed_table(self, curve: _Curve, cells: int) -> pd.DataFrame:
        table = self.types.assign(comparison=[self.pilot.label(at) for at in self.pilot.planned])
        table = table.merge(pd.DataFrame({"lfc": self.power.lfc, "cells": cells}), how="cross")
        sizes = _CANDIDATES[_CANDIDATES * self.pilot.repeats <= MOST_SAMPLES] * self.pilot.repeats
        likely, lowest, highest = curve.power(sizes, self.changes, self.pilot.uncertainty)
        for column, power in {"samples": likely, "fewest": highest, "most": lowest}.items():
            reached = power >= TARGET_POWER
            table[column] = np.where(reached.any(0), sizes[reached.argmax(0)], np.nan).T.ravel()
        table.loc[table["cell_type"].isin(self.pilot.unseen), ["samples", "fewest", "most"]] = np.nan
        return table[table["lfc"] != 0]

    def budget_table(self) -> pd.DataFrame:
        """Twice the cost of the pilot, or of a middling size: in more samples, or in more cells, or in many small."""
        repeats, cost, cells = self.pilot.repeats, self.power.sample_cost, self.cells[-1]
        now = max(round((self.pilot.size or np.median(self.samples)) / repeats), 2)
        budget, parts = 2 * now * (cells + cost), []
        for own_cells in (round(2 * cells + cost), cells, max(cells // 2, 1)):
            donors = int(budget / (own_cells + cost) + 0.01)
            parts.append(self._option(donors, own_cells))
        return pd.concat(parts)

    def _option(self, donors: int, cells: int) -> pd.DataFrame:
        simulated = min(donors, _DONORS[-1])
        height, _, above = self._hurdle(simulated, cells, np.log([2]), _BUDGET_REPLICATES)
        detectable = (height + special.ndtri(TARGET_POWER) * above)[0] * np.sqrt(simulated / donors) / np.log(2)
        sizes = pd.DataFrame({"samples": donors * self.pilot.repeats, "cells": cells}, self.types.index)
        return sizes.join(self.types).assign(detectable_log2_fold_change=detectable)

    def _hurdle(self, donors: int, cells: int, changes: np.ndarray, most_studies: int = MOST_SAMPLES) -> Hurdle:
        rng = generator(self.seed, "composition power", donors)
        study = PlannedStudy(self.pilot, donors, cells, self.paired)
        return study.hurdle(changes, min(self._studies(donors), most_studies), self.fdr, rng)

    def _studies(self, donors: int) -> int:
        """Larger studies differ less from each other."""
        samples = donors * self.pilot.repeats * len(self.pilot.groups)
        return self.power.replicates or int(np.clip(_SAMPLES_IN_ALL // samples, *_REPLICATES))
