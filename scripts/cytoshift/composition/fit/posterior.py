"""The chains' draws, joined and labelled with the user's names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from cytoshift.composition.design.matrix import Study
from cytoshift.composition.fit.stan_data import spread_design

Draws = dict[str, np.ndarray]
_THINNED_DRAWS = 100
_HYPERPARAMETERS = {
    "spread_mean": "mean log SD",
    "log_spread_sd": "log spread of log SDs",
    "sigma_trend": "trend of log SD with abundance",
    "group_shared": "difference in log SD between groups",
    "log_group_sd": "log spread of those differences",
}


def thinned_positions(draws: int) -> np.ndarray:
    """The draws of a chain for which the random intercepts are kept."""
    return np.arange(0, draws, max(draws // _THINNED_DRAWS, 1))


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

    def by_type(self, name: str) -> np.ndarray:
        """Draws x types x the rest, for a parameter that Stan stores one cell type after another."""
        draws = self.draws(name)
        return draws.reshape(len(draws), self.study.counts.shape[1], -1)

    @cached_property
    def beta(self) -> np.ndarray:
        """Draws x design columns x types."""
        return np.ascontiguousarray(self.by_type("beta").transpose(0, 2, 1))

    def log_sd(self, at: np.ndarray) -> np.ndarray:
        """The draws `at` x groups x types: the log SD between samples, for the groups of `Design.groups`."""
        contrasts, _ = spread_design(self.study.design)
        log_ratio = self.by_type("group_log_ratio")[at].transpose(0, 2, 1)
        return self.draws("log_sigma")[at, None, :] + contrasts @ log_ratio

    def log_tau(self) -> np.ndarray:
        """Draws x random intercepts x types."""
        return self.draws("log_tau").reshape(len(self.beta), -1, self.study.counts.shape[1])

    def coefficients(self) -> tuple[list[str], np.ndarray]:
        """Names, and draws x names x types: each level against the mean of all, whatever the baseline."""
        design = self.study.design
        names, rows = ["intercept"], [design.rows({})[0]]
        for term in design.terms:
            covariates = [design.covariates[name] for name in term]
            # The second of two levels mirrors the first.
            choices = [range(len(own.levels) == 2, len(own.levels)) or [own.values.mean() + 1] for own in covariates]
            for chosen in product(*choices):
                pairs = list(zip(covariates, chosen, strict=True))
                names.append(":".join(f"{own.name}[{own.levels[at]}]" if own.levels else own.name for own, at in pairs))
                rows.append(design.rows({own.name: own.at(at) - own.typical() for own, at in pairs})[0])
        values = np.array(rows) @ self.beta
        # The common shift is arbitrary. Weighting by precision keeps one vague type from blurring the rest.
        weight = 1 / ((values - np.median(values, axis=2, keepdims=True)).var(0) + 0.01)
        return names, values - (values * weight).sum(2, keepdims=True) / weight.sum(1, keepdims=True)

    def monitored(self) -> tuple[list[str], np.ndarray]:
        """Names, and chains x draws x names: everything that convergence is judged on."""
        design, types = self.study.design, self.study.counts.columns
        names, values = self.coefficients()
        blocks = dict(zip(names, values.transpose(1, 0, 2), strict=True))
        if design.overdispersed:
            blocks["log SD between samples"] = self.draws("log_sigma")
        for factor, log_tau in zip(design.random, self.log_tau().transpose(1, 0, 2), strict=True):
            blocks[f"log SD between levels of {factor.name}"] = log_tau
        labels = [f"{name}: {cell_type}" for name in blocks for cell_type in types]
        columns = list(blocks.values())
        for name, meaning in _HYPERPARAMETERS.items():
            columns.append(self.draws(name))
            labels += [f"{meaning} {index + 1}" for index in range(columns[-1].shape[1])]
        return labels, np.hstack(columns).reshape(*self.shape, -1)
