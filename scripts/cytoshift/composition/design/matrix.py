"""The design matrix, and the linear combination of its columns that any question corresponds to."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from cytoshift.config.formula import Term

INTERCEPT_PRIOR_SD = 10.0
EFFECT_PRIOR_SD = 3.0
PUBLISHED_PRIOR_SD = 0.001**-0.5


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

    def table(self, index: pd.Index) -> pd.DataFrame:
        columns = {
            column.name: np.array(column.levels, object)[column.values] if column.levels else column.values
            for column in (*self.covariates.values(), *self.random)
        }
        return pd.DataFrame(columns, index=index)


@dataclass(frozen=True)
class Study:
    """Counts and design. Samples and cell types are sorted, so the order in a file cannot matter."""

    counts: pd.DataFrame
    design: Design

    def to_json(self) -> dict[str, Any]:
        return {"counts": self.counts.to_dict("split"), "design": asdict(self.design)}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        def covariate(own: dict[str, Any]) -> Covariate:
            return Covariate(own["name"], tuple(own["levels"]), np.array(own["values"]), own["dummy_baseline"])

        design = saved["design"]
        parts = {
            "covariates": {name: covariate(own) for name, own in design["covariates"].items()},
            "terms": tuple(map(tuple, design["terms"])),
            "random": tuple(map(covariate, design["random"])),
        }
        return cls(pd.DataFrame(**saved["counts"]), Design(**design | parts))


def _row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
