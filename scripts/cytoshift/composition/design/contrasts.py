"""The comparisons that are reported. They are chosen after sampling, so changing them costs nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from cytoshift.composition.design.matrix import Covariate, Design
from cytoshift.composition.design.study import covariate_name
from cytoshift.config.composition import ContrastOptions, NamedContrast
from cytoshift.errors import Problems, UserError
from cytoshift.io.tables.covariates import names_individuals
from cytoshift.io.tables.labels import level_index


class Step(NamedTuple):
    """A move in one covariate. Each side is a number, or the indices of one or more levels, which count equally."""

    covariate: Covariate
    to: tuple[float, ...]
    start: tuple[float, ...]

    @property
    def difference(self) -> np.ndarray:
        to, start = (self.covariate.at(np.array(side)).mean(0, keepdims=True) for side in (self.to, self.start))
        return to - start

    def labels(self) -> tuple[str, str]:
        if levels := self.covariate.levels:
            to, start = (" + ".join(levels[int(at)] for at in side) for side in (self.to, self.start))
            return to, start
        return f"per {self.to[0] - self.start[0]:.6g}", f"mean ({self.start[0]:.4g})"


@dataclass(frozen=True)
class Contrast:
    steps: tuple[Step, ...]  # several for an interaction
    held: dict[str, int]  # the levels of the factors that it interacts with

    @property
    def term(self) -> str:
        return ":".join(step.covariate.name for step in self.steps)

    def labels(self, design: Design) -> dict[str, str]:
        level, baseline = (":".join(side) for side in zip(*(step.labels() for step in self.steps), strict=True))
        within = ", ".join(f"{name} = {design.covariates[name].levels[at]}" for name, at in self.held.items())
        return {"term": self.term, "level": level, "baseline": baseline, "within": within}

    def row(self, design: Design) -> np.ndarray:
        settings = {name: design.covariates[name].at(level) for name, level in self.held.items()}
        return design.rows(settings | {step.covariate.name: step.difference for step in self.steps})[0]

    @property
    def span(self) -> float:
        """Its size in pairs of SDs of its numeric covariates, so that their units cannot change a call."""
        return math.prod(float(step.difference[0, 1]) for step in self.steps if not step.covariate.levels)

    def groups(self, design: Design) -> dict[str, np.ndarray]:
        """Which samples are in each of the groups that it compares. A number alone compares one, unnamed."""
        inside = np.ones(design.samples, bool)
        for name, level in self.held.items():
            inside &= design.covariates[name].values == level
        groups = {"": inside}
        for step in self.steps:
            if step.covariate.levels:
                groups = {
                    f"{outer}:{label}".removeprefix(":"): members & np.isin(step.covariate.values, side)
                    for outer, members in groups.items()
                    for label, side in zip(step.labels(), (step.to, step.start), strict=True)
                }
        return groups


def term_contrasts(contrast: Contrast) -> list[Contrast]:
    """Each level of the contrast's term against all the others. No level is special, so no baseline matters."""
    choices = [
        _against_the_rest(step.covariate, range(len(step.covariate.levels))) if step.covariate.levels else [step]
        for step in contrast.steps
    ]
    return [Contrast(steps, contrast.held) for steps in product(*choices)]


def _against_the_rest(factor: Covariate, order: Sequence[int]) -> list[Step]:
    steps = [Step(factor, (level,), tuple(other for other in order if other != level)) for level in order]
    return steps[1:] if len(steps) == 2 else steps  # the first of two would mirror the second


def level_orders(design: Design, options: ContrastOptions) -> dict[str, list[int]]:
    """Each factor's levels in the order that they are shown."""
    orders = {factor.name: list(range(len(factor.levels))) for factor in design.factors}
    for key, wanted in options.levels.items():
        factor = _factor(design, key, "levels")
        first = [level_index(factor.levels, level, f"levels.{key}") for level in wanted]
        orders[factor.name] = list(dict.fromkeys(first + orders[factor.name]))
    ordered = {_factor(design, key, "levels").name for key in options.levels}
    for name, baseline in _chosen_baselines(design, options).items():
        if name not in ordered:
            orders[name].sort(key=lambda level: level != baseline)
    return orders


def build_contrasts(design: Design, options: ContrastOptions) -> list[Contrast]:
    orders = level_orders(design, options)
    baselines = {name: order[0] for name, order in orders.items()} | _chosen_baselines(design, options)
    units = {covariate_name(design.covariates, key, "per"): unit for key, unit in options.per.items()}
    if categorical := set(units) & set(orders):
        raise UserError(f"per: {min(categorical)!r} is categorical, so it has no unit. Remove it from per.")
    terms = [":".join(term) for term in design.terms]
    random = [factor.name for factor in design.random]
    untested = [set(covariate_name(terms + random, key, "adjust_for").split(":")) for key in options.adjust_for]
    untested += [{name} for name in _individuals(design, options)]

    def held_for(names: set[str]) -> dict[str, int]:
        partners = {name for term in design.terms if names <= set(term) for name in term} - names
        return {name: level for name, level in baselines.items() if name in partners}

    def steps(covariate: Covariate) -> list[Step]:
        if not covariate.levels:
            mean = covariate.values.mean()
            return [Step(covariate, (mean + units.get(covariate.name, 1),), (mean,))]
        baseline = baselines[covariate.name]
        others = [level for level in orders[covariate.name] if level != baseline]
        if options.contrasts == "rest":
            return _against_the_rest(covariate, [baseline, *others])
        pairs = combinations([baseline, *others], 2) if options.contrasts == "pairwise" else product([baseline], others)
        return [Step(covariate, (to,), (start,)) for start, to in pairs]

    if isinstance(options.contrasts, str):
        return [
            Contrast(chosen, held_for(set(term)))
            for term in design.terms
            if not any(names <= set(term) for names in untested)
            for chosen in product(*(steps(design.covariates[name]) for name in term))
        ]
    contrasts, problems = [], Problems()
    for named in options.contrasts:
        with problems.collect():
            step, within = _named(design, named)
            contrasts.append(Contrast((step,), held_for({step.covariate.name}) | within))
    problems.raise_any()
    return list({str(contrast.labels(design)): contrast for contrast in contrasts}.values())


def _individuals(design: Design, options: ContrastOptions) -> set[str]:
    """A factor such as donor is there to pair the samples, unless it is all there is or it is given a baseline."""
    names = {factor.name for factor in design.factors if names_individuals(factor.name)}
    if names == set(design.covariates):
        return set()
    return names - set(_chosen_baselines(design, options))


def _named(design: Design, named: NamedContrast) -> tuple[Step, dict[str, int]]:
    factor = _factor(design, named.term, "contrasts")
    to, start = (
        tuple(dict.fromkeys(level_index(factor.levels, level, f"contrasts, {factor.name}") for level in side))
        for side in (named.level, named.baseline)
    )
    if both := set(to) & set(start):
        raise UserError(f"contrasts: {factor.levels[min(both)]!r} is compared with itself. Change level or baseline.")
    within = {}
    for key, level in named.within.items():
        other = _factor(design, key, "contrasts, within")
        if other is factor or not any({factor.name, other.name} <= set(term) for term in design.terms):
            raise UserError(
                f"contrasts: the formula gives {factor.name!r} the same effect at every level of {other.name!r}. "
                f"Write {factor.name} * {other.name} in it, or remove within."
            )
        within[other.name] = level_index(other.levels, level, f"contrasts, within {other.name}")
    return Step(factor, to, start), within


def _chosen_baselines(design: Design, options: ContrastOptions) -> dict[str, int]:
    baselines, problems = {}, Problems()
    for key, level in options.baseline.items():
        with problems.collect():
            factor = _factor(design, key, "baseline")
            baselines[factor.name] = level_index(factor.levels, level, f"baseline.{key}")
    problems.raise_any()
    return baselines


def _factor(design: Design, name: str, key: str) -> Covariate:
    covariate = design.covariates[covariate_name(design.covariates, name, key)]
    if not covariate.levels:
        raise UserError(f"{key}: {name!r} holds numbers, so it has no levels. List it under categorical if it should.")
    return covariate
