"""The comparisons that are reported. They are chosen after sampling, so changing them costs nothing."""

from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from cytoshift.composition.design.matrix import Covariate, Design
from cytoshift.composition.design.study import covariate_name, level_index
from cytoshift.config.composition import ContrastOptions, NamedContrast
from cytoshift.errors import Problems, UserError


class Step(NamedTuple):
    """A move in one covariate, between two level indices or two numbers."""

    covariate: Covariate
    to: float
    start: float

    def labels(self) -> tuple[str, str]:
        if levels := self.covariate.levels:
            return levels[int(self.to)], levels[int(self.start)]
        return f"per {self.to - self.start:.6g}", f"mean ({self.start:.4g})"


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
        for covariate, to, start in self.steps:
            settings[covariate.name] = covariate.at(to) - covariate.at(start)
        return design.rows(settings)[0]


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

    def held_for(names: set[str]) -> dict[str, int]:
        partners = {name for term in design.terms if names <= set(term) for name in term} - names
        return {name: level for name, level in baselines.items() if name in partners}

    def steps(covariate: Covariate) -> list[Step]:
        if not covariate.levels:
            mean = covariate.values.mean()
            return [Step(covariate, mean + units.get(covariate.name, 1), mean)]
        baseline = baselines[covariate.name]
        others = [level for level in orders[covariate.name] if level != baseline]
        pairs = combinations([baseline, *others], 2) if options.contrasts == "pairwise" else product([baseline], others)
        return [Step(covariate, to, start) for start, to in pairs]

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


def _named(design: Design, named: NamedContrast) -> tuple[Step, dict[str, int]]:
    factor = _factor(design, named.term, "contrasts")
    to, start = (
        level_index(factor.levels, level, f"contrasts, {factor.name}") for level in (named.level, named.baseline)
    )
    if to == start:
        raise UserError(f"contrasts: {named.level!r} is compared with itself. Change level or baseline.")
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
