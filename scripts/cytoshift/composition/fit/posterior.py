"""The chains' draws, joined and labelled with the user's names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from cytoshift.composition.design.matrix import Covariate
from cytoshift.composition.design.study import Study
from cytoshift.composition.fit.sample import Draws


class Monitored(NamedTuple):
    """Everything that convergence is judged on."""

    names: list[str]
    values: np.ndarray  # chains x draws x names
    is_sd: np.ndarray


@dataclass(frozen=True)
class Posterior:
    study: Study
    chains: Sequence[Draws]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.chains), len(self.chains[0]["beta"])

    def draws(self, name: str) -> np.ndarray:
        """All chains, one after another."""
        return np.concatenate([chain[name] for chain in self.chains])

    @cached_property
    def beta(self) -> np.ndarray:
        """Draws x design columns x types."""
        draws = self.draws("beta")
        return np.ascontiguousarray(draws.reshape(len(draws), self.study.counts.shape[1], -1).transpose(0, 2, 1))

    @cached_property
    def _log_sds(self) -> np.ndarray:
        """Draws x kinds x types. The kinds are the SD of e, its contrasts between groups, and each random effect's."""
        draws, types = self.draws("log_sd"), self.study.counts.shape[1]
        return draws.reshape(len(draws), draws.shape[1] // types, types)

    @property
    def log_sigma(self) -> np.ndarray:
        """Draws x types, for the default model."""
        return self._log_sds[:, 0]

    @property
    def log_tau(self) -> np.ndarray:
        """Draws x random effects x types."""
        return self._log_sds[:, self._log_sds.shape[1] - len(self.study.design.random_effects) :]

    def sample_sd(self, draw: int) -> np.ndarray:
        """Samples x types: the SD of e in one draw."""
        design = self.study.design
        if not design.overdispersed:
            return np.zeros(self.study.counts.shape)
        log_ratios = self._log_sds[draw, 1 : 1 + design.spread_matrix.shape[1]]
        return np.exp(self.log_sigma[draw] + design.spread_matrix @ log_ratios)

    def coefficients(self) -> tuple[list[str], np.ndarray]:
        """Names, and draws x names x types: each level against the mean of all, whatever the baseline."""
        design = self.study.design
        names, rows = ["intercept"], [design.rows({})[0]]
        for term in design.terms:
            covariates = [design.covariates[name] for name in term]
            choices = [_monitored_values(covariate) for covariate in covariates]
            for chosen in product(*choices):
                pairs = list(zip(covariates, chosen, strict=True))
                names.append(":".join(_value_name(own, at) for own, at in pairs))
                rows.append(design.rows({own.name: own.at(at) - own.typical() for own, at in pairs})[0])
        values = np.array(rows) @ self.beta
        # The common shift is arbitrary. Weighting by precision keeps one vague type from blurring the rest.
        weight = 1 / ((values - np.median(values, axis=2, keepdims=True)).var(0) + 0.01)
        return names, values - (values * weight).sum(2, keepdims=True) / weight.sum(1, keepdims=True)

    def monitored(self) -> Monitored:
        design, types = self.study.design, self.study.counts.columns
        names, values = self.coefficients()
        blocks = dict(zip(names, values.transpose(1, 0, 2), strict=True))
        if design.overdispersed:
            blocks["log SD between samples"] = self.log_sigma
        for effect, log_tau in zip(design.random_effects, self.log_tau.transpose(1, 0, 2), strict=True):
            blocks[f"log SD between levels of {effect.name}"] = log_tau
        labels = [f"{name}: {cell_type}" for name in blocks for cell_type in types]
        is_sd = np.arange(len(labels)) >= len(names) * len(types)
        return Monitored(labels, np.hstack(list(blocks.values())).reshape(*self.shape, -1), is_sd)


def _value_name(covariate: Covariate, value: float) -> str:
    return f"{covariate.name}[{covariate.levels[int(value)]}]" if covariate.levels else covariate.name


def _monitored_values(covariate: Covariate) -> Sequence[float]:
    if not covariate.levels:
        return [covariate.values.mean() + 1]
    if len(covariate.levels) == 2:
        return [1]  # the other level mirrors it
    return range(len(covariate.levels))
