"""How much a clone's size varies between replicates, beyond counting noise.

A few samples say little about one clone's dispersion, but thousands of clones show how dispersions are distributed.
That distribution is fitted, with no assumed shape, for clones of like size. With a clone's own replicates it gives a
probability for each dispersion, over which its p-value is then averaged. For normal data, this is the moderated t test.
"""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import softmax

from cytoshift.fates.expansion.negative_binomial import Regression, fit_clones

DISPERSIONS = np.geomspace(0.001, 32, 61)
_FITTED = DISPERSIONS[::6].copy()
# The distribution is a mixture of these bumps, so that it is never surer of one value than to about 35%.
_BUMPS = softmax(-0.5 * (np.log(DISPERSIONS / DISPERSIONS[::3, None]) / 0.35) ** 2, axis=1)
# Imagined clones that hold each fit to its start: the study's to all dispersions alike, a size class's to the study's.
_STUDY_ANCHOR, _CLASS_ANCHOR = 2, 10
_CLONES_PER_CLASS, _MOST_CLASSES = 200, 5
_ROUNDS = 200


def dispersion_weights(counts: np.ndarray, regression: Regression, replicated: np.ndarray) -> np.ndarray:
    """Clones x DISPERSIONS: the probability of each. Clones that are not `replicated` take their size class's."""
    evidence = fit_clones(counts, regression, _FITTED).log_evidence
    between_nodes = CubicSpline(np.log(_FITTED), np.eye(len(_FITTED)))(np.log(DISPERSIONS))
    likelihood = softmax(evidence @ between_nodes.T, axis=1)
    likelihood[~replicated] = 1.0
    of_bumps = likelihood @ _BUMPS.T

    study = _mixture(of_bumps[replicated], np.full(len(_BUMPS), 1 / len(_BUMPS)), _STUDY_ANCHOR)
    size = counts.sum(1)
    classes = np.clip(replicated.sum() // _CLONES_PER_CLASS, 1, _MOST_CLASSES)
    size_class = np.searchsorted(np.quantile(size[replicated], np.arange(1, classes) / classes), size)
    for own in np.unique(size_class):
        members = size_class == own
        likelihood[members] *= _mixture(of_bumps[members & replicated], study, _CLASS_ANCHOR) @ _BUMPS
    return likelihood / likelihood.sum(1, keepdims=True)


def _mixture(likelihood: np.ndarray, start: np.ndarray, anchor: float) -> np.ndarray:
    """The likeliest weights of the bumps, by expectation and maximisation."""
    weights = start
    for _ in range(_ROUNDS):
        members = weights * ((1 / (likelihood @ weights)) @ likelihood)
        weights = (members + anchor * start) / (len(likelihood) + anchor)
    return weights
