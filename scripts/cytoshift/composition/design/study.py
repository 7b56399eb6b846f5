"""Builds a study from counts, covariates and a formula, and refuses designs that cannot be fitted."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from cytoshift import limits
from cytoshift.composition.design.matrix import Covariate, Design
from cytoshift.composition.design.replication import mostly_unpaired
from cytoshift.config.composition import ModelOptions
from cytoshift.config.formula import parse_formula
from cytoshift.errors import Problems, UserError, examples, suggestion
from cytoshift.io.composition.join import SampleData
from cytoshift.io.tables.labels import level_index, sorted_labels
from cytoshift.io.tables.table import folded


@dataclass(frozen=True)
class Study:
    """Counts and design. Samples and cell types are sorted, so the order in a file cannot matter."""

    counts: pd.DataFrame
    design: Design
    ancestors: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of each cell type, from the coarsest

    def to_json(self) -> dict[str, Any]:
        return {"counts": self.counts.to_dict("split"), "design": asdict(self.design), "ancestors": self.ancestors}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        ancestors = {name: tuple(lineages) for name, lineages in saved["ancestors"].items()}
        return cls(pd.DataFrame(**saved["counts"]), Design.from_json(saved["design"]), ancestors)


def covariate_name(names: Iterable[str], wanted: str, key: str) -> str:
    known = list(names)
    for name in known:
        if folded(name) == folded(wanted):
            return name
    raise UserError(
        f"{key}: {wanted!r} is not a term of the formula.{suggestion(wanted, known)} "
        f"Its terms are {examples(known, 20) or 'none'}."
    )


def build_study(data: SampleData, options: ModelOptions, baseline: Mapping[str, str]) -> tuple[Study, list[str]]:
    """The study, and notes on what was left out. `baseline` only reaches the published model's priors."""
    counts = data.counts.loc[sorted_labels(data.counts.index), sorted_labels(data.counts.columns)]
    rows = data.counts.index.get_indexer(counts.index)
    formula = parse_formula(options.formula)
    problems = Problems()
    declared = set(formula.random)
    with problems.collect():
        declared |= {covariate_name(formula.columns, name, "categorical") for name in options.categorical}

    covariates = {}
    for name in formula.columns:
        with problems.collect():
            values = data.covariate(name, categorical=name in declared)[rows]
            if len(pd.unique(values)) < 2:
                source = data.columns[name].source
                raise UserError(
                    f"{source}: {name!r} is {str(values[0])!r} in every sample. Take it out of the formula."
                )
            if isinstance(values, np.ndarray):
                covariates[name] = Covariate(name, (), values)
                continue
            levels = tuple(values.categories)
            if name in formula.random and len(levels) == len(counts):
                raise UserError(
                    f"formula: (1 | {name}) has one sample for each level, so it groups nothing. Remove it."
                )
            chosen = {folded(key): level for key, level in baseline.items()}.get(folded(name), levels[0])
            dummy = level_index(levels, chosen, f"baseline.{name}") if options.model == "multinomial" else None
            covariates[name] = Covariate(name, levels, values.codes.astype(int), dummy)
    problems.raise_any()

    # One repeat cannot say how much a donor's samples vary, yet the fit would rest on that pair and find false changes.
    repeated = [name for name in formula.random if len(counts) - len(covariates[name].levels) > 1]
    notes = data.notes + [
        f"Only one {name} has a second sample, which is too little to pair by, so all samples count as independent."
        for name in formula.random
        if name not in repeated
    ]
    design = Design(
        samples=len(counts),
        covariates={name: covariates[name] for name in formula.fixed},
        terms=formula.terms,
        random=tuple(sorted((covariates[name] for name in repeated), key=lambda own: len(own.levels))),
        overdispersed=options.model == "overdispersed",
        slopes=tuple(slope for slope in formula.slopes if slope.grouping in repeated),
    )
    limits.enforce(
        "model coefficients",
        sum(design.term_widths.values()),
        "formula",
        "Write a column with many levels as a random intercept, such as (1 | donor).",
    )
    _refuse_confounding(design)
    _refuse_flat_slopes(design)
    # The fit eliminates the largest random effect level by level, and solves for all the others together.
    together = sum(effect.levels for effect in design.random_effects[:-1])
    limits.enforce(
        "counts times random levels squared",
        counts.size * together**2,
        "formula",
        "Keep only the random effect that has the most levels, and small ones; or analyse fewer samples or types.",
    )
    return Study(counts, design, data.ancestors), notes + mostly_unpaired(design)


def _refuse_flat_slopes(design: Design) -> None:
    groupings = {grouping.name: grouping for grouping in design.random}
    for name, grouping in design.slopes:
        pairs = set(zip(groupings[grouping].values, design.covariates[name].values, strict=True))
        if len(pairs) == len(groupings[grouping].levels):
            raise UserError(
                f"formula: {name!r} never changes within a level of {grouping!r}, so it can have no slope there. "
                f"Write (1 | {grouping})."
            )


def _refuse_confounding(design: Design) -> None:
    terms = np.array([":".join(term) for term in design.column_terms])

    def rank(kept: Iterable[str]) -> int:
        return int(np.linalg.matrix_rank(design.matrix[:, np.isin(terms, list(kept))], tol=1e-8))

    def deficient(kept: list[str]) -> bool:
        return rank(kept) < np.isin(terms, kept).sum()

    involved = list(dict.fromkeys(terms))
    if not deficient(involved):
        return
    for term in reversed(involved[1:]):
        if deficient(rest := [other for other in involved if other != term]):
            involved = rest
    named = " and ".join(repr(str(term)) for term in involved[1:])
    cause = "some combinations of their levels have no sample" if ":" in named else "one determines the other"
    raise UserError(
        f"formula: {named} are confounded in these samples: {cause}, so their effects cannot be told apart. "
        "Remove a term, or write a grouping such as donor as a random intercept, (1 | donor)."
    )
