"""Simulated studies of one size, and what they take to find a change."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from cytoshift.composition.design.contrasts import Contrast, Step
from cytoshift.composition.design.matrix import Covariate, Design
from cytoshift.composition.inference.calls import Caller
from cytoshift.composition.inference.predictive import hyperbolic_noise
from cytoshift.composition.inference.sensitivity import Sensitivity
from cytoshift.config.formula import Slope
from cytoshift.power.composition.pilot import Pilot
from cytoshift.simulate.composition import LOG_CELLS_SD

# A new donor is one of the pilot's, or else one from the fitted model, which counts as this many of them.
_MODEL_DONORS = 3
_TERM = "group"
_QUANTILES = np.array([0.6, 0.7, 0.8, 0.9])
_LEAST_Z = 2.5  # no change at all is hardly ever found


class Hurdle(NamedTuple):
    """The least change that a study finds. It is skewed over studies, so each side has its own SD. Changes x types."""

    height: np.ndarray  # the median
    below: np.ndarray
    above: np.ndarray

    @classmethod
    def of(cls, least: np.ndarray) -> Self:
        """From its value in each study, along the first axis."""
        height = np.median(least, axis=0)
        below, above = (
            np.abs(np.quantile(least, side, axis=0) - height).sum(0) / ndtri(_QUANTILES).sum()
            for side in (1 - _QUANTILES, _QUANTILES)
        )
        return cls(height, np.minimum(below, height / _LEAST_Z), above)

    def chance(self, change: np.ndarray) -> np.ndarray:
        excess = change - self.height
        return ndtr(excess / np.where(excess < 0, self.below, self.above))


class PlannedStudy:
    """Samples are ordered by group, then donor, then repeat."""

    def __init__(self, pilot: Pilot, donors: int, cells: int, paired: bool) -> None:
        self.pilot, self.cells, self.paired = pilot, cells, paired
        self.shape = len(pilot.groups), donors, pilot.repeats
        group, donor, _ = np.indices(self.shape).reshape(3, -1)
        if not paired:
            donor = donor + donors * group
        factor = Covariate(_TERM, pilot.groups, group)
        grouping = Covariate("donor", tuple(map(str, range(donor.max() + 1))), donor)
        random = (grouping,) if paired or pilot.repeats > 1 else ()
        slopes = (Slope(_TERM, "donor"),) if paired and pilot.response_sd.any() else ()
        self.design = Design(len(group), {_TERM: factor}, ((_TERM,),), random, True, slopes)
        self.caller = Caller(self.design, [Contrast((Step(factor, *sides),), {}) for sides in pilot.comparisons])

    def hurdle(self, changes: np.ndarray, studies: int, fdr: float, rng: np.random.Generator) -> Hurdle:
        """Nothing changes in the studies. A type's change would add to its estimate and leave its reference alone,
        so each study answers for every type and every change.
        """
        asked, place = np.unique(self.pilot.planned, return_inverse=True)
        of_type, noise, heights = (place, np.arange(len(place))), [], []
        for counts in self.draw_counts(studies, rng):
            calls = self.caller(counts)[_TERM]
            comparisons = [Sensitivity(calls, at, fdr) for at in asked]
            # Every group has the same expected counts, so a change does the same to each comparison's error.
            first = comparisons[0]
            growth = np.array([first.error(change, alone=False) for change in changes]) / first.change.error
            noise.append(growth * np.array([own.change.estimate for own in comparisons])[of_type])
            heights.append(growth * np.array([own.change.error * own.critical for own in comparisons])[of_type])
        # A study's error could as well have had the other sign.
        least = np.concatenate([np.add(heights, noise), np.subtract(heights, noise)])
        return Hurdle.of(least * self.pilot.confounding)

    def draw_counts(self, studies: int, rng: np.random.Generator) -> np.ndarray:
        """Studies x samples x types."""
        pilot = self.pilot
        deviation = self._from_model(studies, rng)
        # An unpaired pilot's donors cannot show what pairing would cancel, but the model can.
        if pilot.paired or not (self.paired and pilot.donor_sd.any()):
            self._put_in_real_donors(deviation, rng)
        share = softmax(np.log(pilot.share.to_numpy()) + deviation.reshape(studies, self.design.samples, -1), axis=2)
        if len(pilot.cells):
            relative = rng.choice(pilot.cells, share.shape[:2]) / np.median(pilot.cells)
        else:
            relative = rng.lognormal(0, LOG_CELLS_SD, share.shape[:2])
        return rng.multinomial(np.ceil(self.cells * relative).astype(np.int64), share)

    def _from_model(self, studies: int, rng: np.random.Generator) -> np.ndarray:
        """Studies x groups x donors x repeats x types."""
        pilot, (groups, donors, _), types = self.pilot, self.shape, len(self.pilot.share)
        deviation = pilot.sd[:, None, None] * hyperbolic_noise(rng, (studies, *self.shape, types))
        deviation += rng.normal(0, pilot.donor_sd, (studies, 1 if self.paired else groups, donors, 1, types))
        deviation += rng.normal(0, pilot.response_sd / np.sqrt(2), (studies, groups, donors, 1, types))
        return deviation

    def _put_in_real_donors(self, deviation: np.ndarray, rng: np.random.Generator) -> None:
        """They bring what the model smooths over: each group's own spread, skew, and types that move together."""
        shape = len(deviation), self.shape[1]
        shared = rng.random(shape)
        for group, real in enumerate(self.pilot.deviations):
            quantile = shared if self.paired and self.pilot.paired else rng.random(shape)
            donor = (quantile * (len(real.mean) + _MODEL_DONORS)).astype(int)
            is_real = donor < len(real.mean)
            deviation[:, group][is_real] = rng.normal(real.mean[donor[is_real]], real.sd[donor[is_real]])
