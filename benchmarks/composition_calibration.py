"""Simulation-based calibration of the Stan program (Talts et al. 2018).

Parameters are drawn from the prior and counts from the model, in plain NumPy. If the program samples that posterior,
each true value's rank among its draws is uniform. A wrong Jacobian, which no test of gradients can see, skews them.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special, stats

from cytoshift.composition.design.matrix import Covariate, Design
from cytoshift.composition.design.study import Study
from cytoshift.composition.fit.cmdstan import provide_model
from cytoshift.composition.fit.posterior import Posterior
from cytoshift.composition.fit.priors import LEARNT
from cytoshift.composition.fit.sample import run_chain
from cytoshift.composition.fit.stan_data import stan_data
from cytoshift.composition.inference.predictive import hyperbolic_noise
from cytoshift.config.formula import Slope

_STUDIES, _CELLS, _DRAWS = 200, 300, 150
# A real study's traits come from its counts. Here they are fixed beforehand, so that the prior is one.
_TRAITS = np.array([[1, -1, 0], [1, 0, 0], [1, 0, 0.3], [1, 1, 0]])
_PRIOR_SD = np.ones(2)  # the usual prior would give most studies a single cell type


def _design():
    group = Covariate("group", ("a", "b"), np.arange(8) % 2)
    donor = Covariate("donor", tuple("pqrs"), np.arange(8) // 2)
    return replace(Design(8, {"group": group}, (("group",),), (donor,), True), slopes=(Slope("group", "donor"),))


def _simulate(design, rng):
    types = len(_TRAITS)
    kinds = [LEARNT.of_samples(has_random_effects=True), LEARNT.groups, LEARNT.levels, LEARNT.levels]
    pooling = np.array([[rng.normal(*part) for part in prior.normals] for prior in kinds])
    pooling[:, 3] += pooling[:, 0] * [prior.spread_slope for prior in kinds]
    log_sd = rng.normal(pooling[:, :3] @ _TRAITS.T, np.exp(pooling[:, 3:]))
    beta = rng.normal(0, _PRIOR_SD[:, None], (2, types))
    log_share = design.matrix @ beta
    log_share += np.exp(log_sd[0] + design.spread_matrix @ log_sd[1:2]) * hyperbolic_noise(rng, log_share.shape)
    for effect, log_tau in zip(design.random_effects, log_sd[2:], strict=True):
        log_share += effect.loading[:, None] * rng.normal(0, np.exp(log_tau), (effect.levels, types))[effect.level]
    return rng.multinomial(_CELLS, special.softmax(log_share, axis=1)), _quantities(beta, log_sd, pooling)


def _quantities(beta, log_sd, pooling):
    """For the truth, or with the draws as a first axis."""
    found = {"intercept": beta[..., 0, 0] - beta[..., 0, 1], "effect": beta[..., 1, 0] - beta[..., 1, 1]}
    for at, kind in enumerate(("samples", "groups", "intercepts", "slopes")):
        found[f"{kind}: a type's log SD"] = log_sd[..., at, 0]
        found[f"{kind}: typical log SD"] = pooling[..., at, 0]
        found[f"{kind}: log spread"] = pooling[..., at, 3]
    return found


def simulation_based_calibration(data):
    """200 studies of 4 donors in 2 groups, with an intercept and a slope. Uniform ranks have a mean of 0.5."""
    design, executable, rng = _design(), provide_model().executable, np.random.default_rng(19)
    ranks = []
    for seed in range(_STUDIES):
        counts, truth = _simulate(design, rng)
        study = Study(pd.DataFrame(counts), design)
        given = stan_data(study) | {"traits": _TRAITS, "beta_prior_sd": _PRIOR_SD}
        chain = run_chain(executable, given, seed=seed, chain=1, attempt=1, draws=_DRAWS)
        log_sd, pooling = (chain[name].reshape(_DRAWS, 4, -1) for name in ("log_sd", "pooling"))
        draws = _quantities(Posterior(study, [chain]).beta, log_sd, pooling)
        ranks.append({name: ((draws[name] < truth[name]).sum() + rng.random()) / (_DRAWS + 1) for name in truth})
    for name, own in pd.DataFrame(ranks).items():
        uniform = stats.kstest(own, "uniform").pvalue
        yield {"quantity": name, "mean rank": own.mean(), "within 90%": own.between(0.05, 0.95).mean(), "p": uniform}
