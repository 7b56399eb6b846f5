"""Says how a study's samples were read, so that a wrong reading is seen before the run."""

import numpy as np
import pandas as pd

from cytoshift.composition.design.study import Study
from cytoshift.errors import examples
from cytoshift.io.tables.covariates import describe_covariate, names_individuals
from cytoshift.io.tables.labels import sorted_labels

_MOST_GROUPS = 12  # beyond this, the sizes of each covariate's groups say more


def describe_samples(study: Study) -> list[str]:
    design, lines = study.design, []
    for name, column in design.table(study.counts.index).items():
        is_number = name in design.covariates and not design.covariates[name].levels
        values = column.to_numpy(float) if is_number else pd.Categorical(column, sorted_labels(column))
        lines.append(describe_covariate(name, values, "samples"))

    # With a term such as donor, every sample would be a group of its own.
    factors = [own for own in design.factors if not names_individuals(own.name)]
    labels = [" / ".join(own.levels[own.values[sample]] for own in factors) for sample in range(design.samples)]
    groups = sorted_labels(pd.Index(labels))
    if len(groups) > _MOST_GROUPS:
        return lines
    for group in groups:
        names = study.counts.index[np.array(labels) == group]
        lines.append(f"Samples{f' in {group}' if group else ''} ({len(names):,}): {examples(names, 12)}.")
    return lines
