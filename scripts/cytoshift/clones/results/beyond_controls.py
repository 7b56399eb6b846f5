"""Whether a target's change stands out from the differences among a screen's control guides.

A guide's cells often descend from a few infected cells, and share what those passed on. The test of pooled cells then
finds too much, most of all in abundant genes that follow a cell's state. The control guides show by how much, gene by
gene. The excess is the same for a target as for one guide, as its further guides bring further founders.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.test.engine import compare_pairs, usable_clones
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.typical import FEWEST_CONTROLS
from cytoshift.config.clones import TestOptions

# In units of the typical control's variance. One control with an effect of its own must not hide every hit.
_LARGEST_SQUARE = 16
_MEDIAN_SQUARE = 0.455  # of a standard normal deviate
_BEYOND_CHANCE = 0.005


class Spread(NamedTuple):
    """Of the controls' z-scores, in each of some genes."""

    variance: np.ndarray  # which chance makes 1
    controls: np.ndarray  # how many could be tested
    excessive: bool  # over all the genes together
    sides: int  # of the test

    def of(self, places: np.ndarray) -> "Spread":
        return self._replace(variance=self.variance[places], controls=self.controls[places])

    def stricter(self, pvalue: np.ndarray) -> np.ndarray:
        """From a target's p-value in each gene, that of a t-test against this spread. It is never smaller."""
        # Where the controls have too few counts to be tested, they show no excess either.
        degrees = np.where(self.controls < FEWEST_CONTROLS, np.inf, self.controls)
        t = _deviates(pvalue, self.sides) / np.sqrt(np.maximum(self.variance, 1))
        return np.maximum(self.sides * special.stdtr(degrees, t), pvalue)

    def with_noise(self, pvalue: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For power: the p-values of random cells, had they differed by chance as much as guides do."""
        z = _deviates(pvalue, self.sides) + rng.normal(0, np.sqrt(np.maximum(self.variance - 1, 0)))
        return special.ndtr(z) if self.sides == 1 else 2 * special.ndtr(-np.abs(z))


class ControlGuides:
    def __init__(self, experiment: Experiment, options: TestOptions, all_pvalues: np.ndarray | None = None) -> None:
        """`all_pvalues` are those of all pairs, if those were tested, which saves testing the controls again."""
        self.experiment, self.options, self.all_pvalues = experiment, options, all_pvalues
        self.controls = np.flatnonzero(usable_clones(experiment, options) & experiment.comparison.control)
        self.sides = 2 if options.alternative == "two-sided" else 1

    @property
    def can_judge_targets(self) -> bool:
        return self.experiment.comparison.pools_targets and len(self.controls) >= FEWEST_CONTROLS

    def spread(self, genes: np.ndarray) -> Spread:
        """In each of these genes, which may repeat."""
        distinct, row = np.unique(genes, return_inverse=True)
        squares = np.ma.masked_invalid(_deviates(self._pvalues(distinct), self.sides) ** 2)
        typical = np.maximum(np.ma.median(squares, axis=1, keepdims=True) / _MEDIAN_SQUARE, 1)
        squares = np.minimum(squares, _LARGEST_SQUARE * typical)
        excessive = squares.count() > 0 and special.chdtrc(squares.count(), squares.sum()) < _BEYOND_CHANCE
        return Spread(squares.mean(axis=1).filled(1), squares.count(axis=1), bool(excessive), self.sides).of(row)

    def _pvalues(self, genes: np.ndarray) -> np.ndarray:
        """The controls', as genes x controls."""
        if self.all_pvalues is not None:
            return self.all_pvalues.reshape(-1, self.experiment.comparison.n_clones)[np.ix_(genes, self.controls)]
        tested = compare_pairs(self.experiment, Pairs.crossing(self.controls, genes), self.options)
        return tested["pvalue"].to_numpy().reshape(len(genes), len(self.controls))


def _deviates(pvalues: np.ndarray, sides: int) -> np.ndarray:
    return special.ndtri(np.minimum(pvalues / sides, 1 - 1e-16))
