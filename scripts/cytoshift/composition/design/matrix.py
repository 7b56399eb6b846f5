"""The design matrix, and the linear combination of its columns that any question corresponds to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from cytoshift.composition.design.random_effects import RandomEffect
from cytoshift.config.formula import Slope, Term
from cytoshift.io.tables.covariates import names_individuals

INTERCEPT_PRIOR_SD = 10.0
# Effects between tissues, the widest of sixteen public studies, have this SD. A narrower prior explains them as noise.
EFFECT_PRIOR_SD = 5.0
PUBLISHED_PRIOR_SD = 0.001**-0.5
# With fewer samples a level, on average, a factor says too little about differences in variability.
_SAMPLES_PER_SPREAD = 2


@dataclass(frozen=True)
class Covariate:
    """A column of the sample table. A numeric one has no levels."""

    name: str
    levels: tuple[str, ...]
    values: np.ndarray  # each sample's index into `levels`, or its number
    dummy_baseline: int | None = None  # set for the published model, which uses dummy coding

    @cached_property
    def _level_codes(self) -> np.ndarray:
        count = len(self.levels)
        if self.dummy_baseline is not None:
            return np.delete(np.eye(count), self.dummy_baseline, axis=1)
        # Helmert codes at unit distance from each other: every pair of levels gets the same prior,
        # so the choice of baseline does not reach the fit.
        size = np.arange(1, count)
        helmert = np.triu(np.ones((count, count - 1))) - np.eye(count, count - 1, k=-1) * size
        return helmert / np.sqrt(2 * size * (size + 1))

    def at(self, values: np.ndarray | float) -> np.ndarray:
        """Rows of a one, then the coded value. Differences and averages of such rows keep their meaning."""
        values = np.atleast_1d(values)
        if self.levels:
            coded = self._level_codes[values.astype(int)]
        else:
            coded = ((values - self.values.mean()) / (2 * self.values.std()))[:, None]
        return np.column_stack([np.ones(len(values)), coded])

    def typical(self) -> np.ndarray:
        """The mean of a number, or all levels weighted equally."""
        return self.at(np.arange(len(self.levels)) if self.levels else self.values).mean(0, keepdims=True)


@dataclass(frozen=True)
class Design:
    samples: int
    covariates: dict[str, Covariate]
    terms: tuple[Term, ...]
    random: tuple[Covariate, ...]  # those with the fewest levels come first
    overdispersed: bool
    slopes: tuple[Slope, ...] = ()

    @cached_property
    def random_effects(self) -> list[RandomEffect]:
        """Those with the fewest levels come first. A slope turns about its covariate's mean."""
        groupings = {grouping.name: grouping.values for grouping in self.random}
        effects = [RandomEffect(name, level, np.ones(self.samples)) for name, level in groupings.items()]
        for name, grouping in self.slopes:
            coded = self.covariates[name].at(self.covariates[name].values)[:, 1:]
            for number, column in enumerate(coded.T, 1):
                label = f"{grouping}_{name}" if coded.shape[1] == 1 else f"{grouping}_{name}_{number}"
                effects.append(RandomEffect(label, groupings[grouping], column - column.mean()))
        return sorted(effects, key=lambda effect: effect.levels)

    @cached_property
    def spread_factors(self) -> dict[str, Covariate]:
        """The factors whose levels may differ in how much their samples vary."""
        if not self.overdispersed:
            return {}
        return {own.name: own for own in self.factors if self.samples >= _SAMPLES_PER_SPREAD * len(own.levels)}

    @cached_property
    def spread_matrix(self) -> np.ndarray:
        """Samples x contrasts of variability between the levels of those factors. The columns have a mean of zero."""
        columns = [factor.at(factor.values)[:, 1:] for factor in self.spread_factors.values()]
        contrasts = np.hstack([np.empty((self.samples, 0)), *columns])
        return contrasts - contrasts.mean(0)

    def spread_row(self, name: str, difference: np.ndarray) -> np.ndarray:
        """The combination of those contrasts for a difference between rows of one factor's `Covariate.at`."""
        parts = {other: np.zeros(len(factor.levels) - 1) for other, factor in self.spread_factors.items()}
        return np.concatenate(list((parts | {name: difference[0, 1:]}).values()))

    @property
    def individuals(self) -> Covariate | None:
        """The random intercept that stands for donors or animals, if its name says so."""
        return next((factor for factor in self.random if names_individuals(factor.name)), None)

    @property
    def factors(self) -> list[Covariate]:
        return [covariate for covariate in self.covariates.values() if covariate.levels]

    @cached_property
    def matrix(self) -> np.ndarray:
        rows = self.rows({name: covariate.at(covariate.values) for name, covariate in self.covariates.items()})
        return np.broadcast_to(rows, (self.samples, rows.shape[1])).copy()

    @property
    def term_widths(self) -> dict[Term, int]:
        widths = {name: max(len(covariate.levels) - 1, 1) for name, covariate in self.covariates.items()}
        return {term: math.prod(widths[name] for name in term) for term in ((), *self.terms)}

    @property
    def column_terms(self) -> list[Term]:
        return [term for term, width in self.term_widths.items() for _ in range(width)]

    @property
    def prior_sd(self) -> np.ndarray:
        if not self.overdispersed:
            return np.full(len(self.column_terms), PUBLISHED_PRIOR_SD)
        return np.array([EFFECT_PRIOR_SD if term else INTERCEPT_PRIOR_SD for term in self.column_terms])

    def rows(self, settings: Mapping[str, np.ndarray]) -> np.ndarray:
        """Design rows for settings made with `Covariate.at`. Covariates that are not set stay typical."""
        full = {name: settings.get(name, covariate.typical()) for name, covariate in self.covariates.items()}
        count = max((len(setting) for setting in full.values()), default=1)

        def columns(term: Term) -> np.ndarray:
            parts = [setting[:, 1:] if name in term else setting[:, :1] for name, setting in full.items()]
            return reduce(_row_products, parts, np.ones((count, 1)))

        return np.hstack([columns(term) for term in ((), *self.terms)])

    def groups(self) -> tuple[np.ndarray, np.ndarray]:
        """The combinations of levels that occur, and each sample's index into them."""
        codes = np.column_stack([np.zeros(self.samples, int), *(factor.values for factor in self.factors)])
        combinations, index = np.unique(codes, axis=0, return_inverse=True)
        return combinations[:, 1:], index.ravel()

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """The reverse of `dataclasses.asdict`, by way of JSON."""

        def covariate(own: dict[str, Any]) -> Covariate:
            return Covariate(own["name"], tuple(own["levels"]), np.array(own["values"]), own["dummy_baseline"])

        return cls(
            samples=saved["samples"],
            covariates={name: covariate(own) for name, own in saved["covariates"].items()},
            terms=tuple(map(tuple, saved["terms"])),
            random=tuple(map(covariate, saved["random"])),
            overdispersed=saved["overdispersed"],
            slopes=tuple(Slope(*slope) for slope in saved["slopes"]),
        )

    def table(self, index: pd.Index) -> pd.DataFrame:
        columns = {
            column.name: np.array(column.levels, object)[column.values] if column.levels else column.values
            for column in (*self.covariates.values(), *self.random)
        }
        return pd.DataFrame(columns, index=index)


def _row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
