"""The compiled model, with the flags that ship, against finite differences and against SciPy."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from cytoshift import compare_composition, simulate_composition
from cytoshift.composition.design.study import build_study
from cytoshift.composition.fit.cmdstan import provide_model
from cytoshift.composition.fit.priors import LEARNT, type_traits
from cytoshift.composition.fit.stan_data import stan_data
from cytoshift.config.composition import ModelOptions
from cytoshift.io.composition.samples import samples_from_frames
from cytoshift.io.output import write_json


@pytest.mark.parametrize("model", ["overdispersed", "multinomial"])
@pytest.mark.parametrize("formula", ["~ 1", "~ condition * age + sex", "~ age + (1 + age | donor) + (1 | batch)"])
def test_gradient_agrees_with_finite_differences(tmp_path, model, formula):
    counts, samples = simulate_composition(
        proportions={"a": 6, "b": 3, "c": 1, "d": 0.02}, samples=6, cells=60, paired=True
    )
    samples = samples.assign(age=np.arange(12) * 5 % 12, sex=["f", "m", "m"] * 4, batch=["x", "y", "z"] * 4)
    options = ModelOptions(formula=formula, model=model)
    study, _ = build_study(samples_from_frames(counts, samples, options.columns), options, {})
    write_json(tmp_path / "data.json", stan_data(study))
    command = [provide_model().executable, "diagnose", "test=gradient", "epsilon=1e-5", "init=1", "random", "seed=3"]
    said = subprocess.run([*command, "data", "file=data.json"], cwd=tmp_path, capture_output=True, text=True).stdout
    rows = np.array([line.split() for line in said.partition("finite diff")[2].splitlines()[1:] if line.strip()], float)
    assert len(rows) >= 5
    assert np.abs(rows[:, 2]).max() > 0.1
    np.testing.assert_allclose(rows[:, 2], rows[:, 3], rtol=1e-4, atol=1e-5)


def test_published_model_gives_the_dirichlet_posterior():
    """With flat priors on log abundances, the posterior of one group's proportions is Dirichlet(counts)."""
    counts = pd.DataFrame({"a": [30, 22], "b": [5, 4], "c": [100, 90]}, index=["x", "y"])
    fitted = compare_composition(counts, formula="~ 1", model="multinomial").proportions
    exact = stats.beta(counts.sum(), counts.to_numpy().sum() - counts.sum())
    np.testing.assert_allclose(
        fitted[["proportion", "lower", "upper"]].T, [exact.mean(), exact.ppf(0.025), exact.ppf(0.975)], atol=0.004
    )


def test_default_model_agrees_with_plain_importance_sampling():
    """The model as documented, drawn from its prior without any of the sampler's changes of coordinates."""
    counts = pd.DataFrame({"a": [9, 2, 14, 5, 1, 8], "b": [3, 9, 2, 7, 6, 1]}, index=list("uvwxyz"))
    samples = pd.DataFrame({"donor": list("ppqqrr")}, index=counts.index)
    fit = compare_composition(counts, samples, formula="~ (1 | donor)", draws=4000)

    rng, draws = np.random.default_rng(0), 60_000
    traits = type_traits(counts.to_numpy(), np.zeros(len(counts), int))

    def spreads(prior):
        *line, log_spread = (rng.normal(*part, draws) for part in prior.normals)
        log_spread += prior.spread_slope * line[0]
        return np.exp(rng.normal(np.transpose(line) @ traits.T, np.exp(log_spread)[:, None]))

    sigma, tau = spreads(LEARNT.of_samples(has_random_effects=True)), spreads(LEARNT.levels)
    logit = rng.normal(0, 1.5, draws)
    weight = stats.norm.pdf(logit, 0, 10 * np.sqrt(2)) / stats.norm.pdf(logit, 0, 1.5)
    hyperbolic = stats.genhyperbolic(1, 1, 0)
    noise = hyperbolic.rvs((200_000,), random_state=rng) / hyperbolic.std()
    for donor in range(3):
        shared = logit[:, None] + np.hypot(*tau.T)[:, None] * rng.normal(size=(draws, 30))
        likelihood = np.ones_like(shared)
        for a, b in counts.to_numpy()[2 * donor : 2 * donor + 2]:
            own = (
                shared
                + sigma[:, [0]] * rng.choice(noise, shared.shape)
                - sigma[:, [1]] * rng.choice(noise, shared.shape)
            )
            likelihood *= special.expit(own) ** a * special.expit(-own) ** b
        weight *= likelihood.mean(1)

    posterior = fit.posterior.posterior
    assert fit.proportions["proportion"][0] == pytest.approx(
        np.average(special.expit(logit), weights=weight), abs=0.015
    )
    for name, prior in (("sd_between_samples", sigma), ("sd_between_levels", tau)):
        assert float(np.log(posterior[name]).mean()) == pytest.approx(
            np.average(np.log(prior).mean(1), weights=weight), abs=0.06
        )
