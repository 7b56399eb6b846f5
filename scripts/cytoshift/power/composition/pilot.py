"""What is known of the samples that a planned study will draw: from a pilot's fit, or else from parameters."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from cytoshift.composition.design.contrasts import Contrast, Step
from cytoshift.composition.design.matrix import Covariate, Design
from cytoshift.composition.fit.approximation import Approximation
from cytoshift.composition.inference.calls import Caller
from cytoshift.composition.inference.tails import effect_tails
from cytoshift.config.formula import Slope
from cytoshift.config.power import CompositionPower
from cytoshift.config.simulation import EIGHT_TYPES
from cytoshift.errors import UserError, examples
from cytoshift.io.tables.covariates import names_individuals
from cytoshift.results.composition import CompositionResult

_TWO_GROUPS = ("control", "treated")


class Sides(NamedTuple):
    """A comparison, as the groups on each side."""

    level: tuple[int, ...]
    baseline: tuple[int, ...]


class Deviations(NamedTuple):
    """How far the true log abundances of a group's real samples lie from its own. Donors x repeats x types."""

    mean: np.ndarray
    sd: np.ndarray  # what the counts leave open


@dataclass(frozen=True)
class Pilot:
    """Arrays end with the cell types."""

    share: pd.Series  # in the baseline
    sd: np.ndarray  # groups x types: between samples
    donor_sd: np.ndarray
    response_sd: np.ndarray  # of a donor's own difference between two groups
    uncertainty: np.ndarray  # the SD of the log of a comparison's error
    planned: np.ndarray  # the comparison in which the type changes
    groups: tuple[str, ...] = _TWO_GROUPS
    comparisons: tuple[Sides, ...] = (Sides((1,), (0,)),)
    named: bool = False  # whether the groups are the pilot's own
    paired: bool = False
    repeats: int = 1  # a donor's samples in a group
    deviations: list[Deviations] = field(default_factory=list)  # for each group; if paired, of the same donors
    cells: np.ndarray = field(default_factory=lambda: np.empty(0))  # of each real sample
    size: int | None = None  # its samples a group
    confounding: float = 1  # by how much the other covariates multiply the error
    unseen: list[str] = field(default_factory=list)  # the types that the baseline lacks

    def label(self, comparison: int) -> str:
        return " against ".join(" + ".join(self.groups[one] for one in side) for side in self.comparisons[comparison])

    @property
    def planned_sd(self) -> np.ndarray:
        """Over both sides of each type's comparison."""
        variance = [np.mean([(self.sd[list(side)] ** 2).mean(0) for side in own], axis=0) for own in self.comparisons]
        return np.sqrt(np.array(variance)[self.planned, np.arange(len(self.planned))])


def assumed_pilot(power: CompositionPower) -> Pilot:
    share = pd.Series(power.proportions or EIGHT_TYPES)
    nothing = np.zeros(len(share))
    sd, first = np.full((2, len(share)), power.sd), np.zeros(len(share), int)
    return Pilot(share / share.sum(), sd, nothing + power.donor_sd, nothing, nothing, first)


def fitted_pilot(result: CompositionResult, group: str | None) -> Pilot:
    """For the first covariate with groups. Without one, two groups are each like all the samples."""
    if result.facts["model"] == "multinomial":
        raise UserError("A multinomial fit has no variation between samples to simulate. Fit the default model.")
    asked = _first_term(result)
    term = asked["term"].iloc[0] if len(asked) else None
    design, counts = _design(result, term), result.counts.to_numpy()
    fit = Caller(design, []).fit(counts)
    if term:
        held = _held(design, asked["within"].iloc[0])
        steps = [_step(design.covariates[term], row.level, row.baseline) for row in asked.itertuples()]
        levels = sorted({int(level) for step in steps for level in step.to + step.start})
        members = [Contrast((Step(steps[0].covariate, (level,), ()),), held).groups(design) for level in levels]
        masks = [next(iter(own.values())) for own in members]
        groups = tuple(design.covariates[term].levels[level] for level in levels)
        sides = [
            Sides(*(tuple(levels.index(int(at)) for at in side) for side in (step.to, step.start))) for step in steps
        ]
    else:
        masks, groups, sides = [np.ones(design.samples, bool)] * 2, _TWO_GROUPS, [Sides((1,), (0,))]

    donors = _Donors(design, masks, term)
    mean, sd = _deviations(fit, donors.name)
    spread = np.array([(mean[mask] ** 2 + sd[mask] ** 2).mean(0) for mask in masks])
    planned = _hardest(sides, groups, spread, group)
    chosen = int(np.bincount(planned).argmax())  # stands for all, in what they nearly share
    level, baseline = (np.any([masks[own] for own in side], axis=0) for side in sides[chosen])
    size = 2 / (len(sides[chosen].level) / level.sum() + len(sides[chosen].baseline) / baseline.sum())
    row = Contrast((steps[chosen],), held).row(design) if term else design.matrix.mean(0)
    # The fitted means lie closer to the samples than the true ones do.
    mean *= np.sqrt(donors.independent / max(donors.independent - design.matrix.shape[1], 1))

    taus = {own.name: np.exp(tau.value) for own, tau in zip(design.random_effects, fit.log_taus, strict=True)}
    slopes = [tau for name, tau in taus.items() if name.startswith(f"{donors.name}_{term}")]
    nothing = np.zeros(counts.shape[1])
    return Pilot(
        share=pd.Series(softmax(fit.solution.fitted[:, baseline].mean(1)), result.counts.columns),
        sd=np.sqrt([fit.sample_variance[:, mask].mean(1) for mask in masks]),
        donor_sd=taus.get(donors.name, nothing),
        response_sd=np.mean(slopes, axis=0) if slopes else nothing,
        uncertainty=_uncertainty(fit, row, baseline),
        planned=planned,
        groups=groups,
        comparisons=tuple(sides),
        named=term is not None,
        paired=donors.paired,
        repeats=donors.repeats,
        deviations=[Deviations(mean[rows], sd[rows]) for rows in donors.rows],
        cells=counts[level | baseline].sum(1),
        size=round(size) if term else None,
        confounding=_confounding(design, row, masks, sides[chosen]) if term else 1,
        unseen=list(result.counts.columns[~counts[baseline].any(0)]),
    )


def _first_term(result: CompositionResult) -> pd.DataFrame:
    """Its comparisons."""
    effects = result.effects
    asked = effects[effects["term"].isin(list(result.facts["levels"]))].drop_duplicates(
        ["term", "level", "baseline", "within"]
    )
    first = asked.head(1)
    return asked[asked["term"].isin(first["term"]) & asked["within"].isin(first["within"])]


def _design(result: CompositionResult, term: str | None) -> Design:
    """From the result's tables, which every release has. A fixed factor of individuals is taken as random."""
    columns = {}
    for name, values in result.samples.items():
        if name in result.facts["levels"] or name in result.facts["random"]:
            codes, levels = pd.factorize(values)
            columns[name] = Covariate(name, tuple(levels), codes)
        else:
            columns[name] = Covariate(name, (), values.to_numpy(float))
    tested = {name for own in result.effects["term"].unique() for name in own.split(":")}
    random = list(result.facts["random"])
    fixed = [name for name in columns if name not in random or name in result.facts["levels"]]
    for name in fixed:
        if name != term and columns[name].levels and _pairs_samples(columns[name], columns.get(term), name in tested):
            random.append(name)
    fixed = [name for name in fixed if name not in random]
    interactions = [tuple(own.split(":")) for own in result.effects["term"].unique() if ":" in own]
    slopes = [
        Slope(name, grouping)
        for name in fixed
        for grouping in random
        if {f"sd_{grouping}_{name}", f"sd_{grouping}_{name}_1"} & set(result.variability)
    ]
    return Design(
        len(result.samples),
        {name: columns[name] for name in fixed},
        (*((name,) for name in fixed), *(own for own in interactions if set(own) <= set(fixed))),
        tuple(sorted((columns[name] for name in random), key=lambda own: len(own.levels))),
        overdispersed=True,
        slopes=tuple(slopes),
    )


def _pairs_samples(factor: Covariate, compared: Covariate | None, tested: bool) -> bool:
    if compared is None:
        return False
    once_in_each_group = len(set(zip(factor.values, compared.values, strict=True))) == len(factor.values)
    return once_in_each_group or (names_individuals(factor.name) and not tested)


def _held(design: Design, within: str) -> dict[str, int]:
    return {
        factor.name: at
        for factor in design.factors
        for at, level in enumerate(factor.levels)
        if f", {factor.name} = {level}, " in f", {within}, "
    }


def _step(factor: Covariate, level: str, baseline: str) -> Step:
    def side(label: str) -> tuple[int, ...]:
        return tuple(map(factor.levels.index, [label] if label in factor.levels else label.split(" + ")))

    return Step(factor, side(level), side(baseline))


def _hardest(sides: list[Sides], groups: tuple[str, ...], spread: np.ndarray, wanted: str | None) -> np.ndarray:
    """For each type, the comparison whose groups vary most, so that a size that serves it serves the others."""
    offered = [at for at, own in enumerate(sides) if wanted is None or wanted in [groups[one] for one in own.level]]
    if not offered:
        known = dict.fromkeys(groups[one] for own in sides for one in own.level)
        raise UserError(f"power.composition.group: {wanted!r} is compared with no baseline. Choose {examples(known)}.")
    variance = [sum(spread[list(side)].mean(0) / len(side) for side in sides[at]) for at in offered]
    return np.array(offered)[np.argmax(variance, axis=0)]


class _Donors:
    """What a larger study would have more of: the levels of the finest grouping, or else single samples.

    A grouping that spans the groups with many samples in each, such as a batch, stays as it is.
    """

    def __init__(self, design: Design, masks: list[np.ndarray], term: str | None) -> None:
        self.name, self.paired, self.repeats = "", False, 1
        donor = np.arange(design.samples)
        if design.random:
            grouping = design.random[-1]
            held = np.array([np.bincount(grouping.values[mask], minlength=len(grouping.levels)) for mask in masks])
            crossed = term is not None and np.count_nonzero(held, axis=0)[held.any(0)].mean() >= 1.5
            repeats = round(np.median(held[held > 0])) if term else 1
            if not crossed or repeats == 1 or Slope(str(term), grouping.name) in design.slopes:
                self.name, self.paired, self.repeats, donor = grouping.name, bool(crossed), repeats, grouping.values
        present = [np.unique(donor[mask]) for mask in masks]
        self.independent = len(set(zip(donor, np.argmax(masks, axis=0), strict=True)))
        if self.paired:
            present = [np.array(sorted(set.intersection(*map(set, present))), int)] * len(masks)
        # For each group, donors x repeats: places among the samples.
        self.rows = [
            np.array([np.resize(np.flatnonzero(mask & (donor == one)), self.repeats) for one in own], int).reshape(
                -1, self.repeats
            )
            for mask, own in zip(masks, present, strict=True)
        ]


def _deviations(fit: Approximation, donors: str) -> tuple[np.ndarray, np.ndarray]:
    """Samples x types: the posterior mean and SD of each sample's own effect together with its donor's."""
    variance = 1 / (fit.count_precision + 1 / fit.sample_variance)
    mean = np.log(fit.count_precision) - variance / 2 - fit.offset - fit.solution.fitted
    first = 0
    for effect in fit.regressors.random:
        if donors and (effect.name == donors or effect.name.startswith(f"{donors}_")):
            mean += effect.loading * fit.solution.effects[:, first + effect.level]
        first += effect.levels
    return mean.T, np.sqrt(variance.T)


def _uncertainty(fit: Approximation, row: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """From the SDs, and for a rare type from its share too."""
    tails = effect_tails(fit, row)
    of_sds = (tails.chance * np.log(tails.stretch) ** 2).sum(1)
    weight = fit.weight[:, baseline]
    counting_share = np.minimum(weight / fit.count_precision[:, baseline], 1).mean(1)
    return np.sqrt(of_sds + counting_share**2 / (4 * (weight.sum(1) + 1)))


def _confounding(design: Design, row: np.ndarray, masks: list[np.ndarray], sides: Sides) -> float:
    alone = sum(1 / (len(side) ** 2 * masks[group].sum()) for side in sides for group in side)
    return float(np.sqrt(max(row @ np.linalg.pinv(design.matrix.T @ design.matrix) @ row / alone, 1)))
