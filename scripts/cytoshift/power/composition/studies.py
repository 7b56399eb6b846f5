"""Simulated studies of one size, and what they take to find a change."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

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


class Hurdle(NamedTuple):
    """A true change is found if it exceeds `height` plus normal noise of SD `blur`. Both are changes x types."""

    height: np.ndarray
    blur: np.ndarray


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
        estimates, errors, heights = [], [], []
        for counts in self.draw_counts(studies, rng):
            calls = self.caller(counts)[_TERM]
            sensitivity = Sensitivity(calls, 0, fdr)
            error = np.array([sensitivity.error(change, alone=False) for change in changes])
            estimates.append(sensitivity.change.estimate)
            errors.append(error / sensitivity.change.error)
            heights.append(error * sensitivity.critical)
        noise = np.array(estimates)[:, None] * errors
        height, blur = np.mean(heights, axis=0), np.sqrt(np.var(noise, axis=0) + np.var(heights, axis=0))
        return Hurdle(height * self.pilot.confounding, blur * self.pilot.confounding)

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
