"""Whether a type varies more between the samples of one group than between those of another.

The sampled model expects groups to differ little in this, which serves the effects well but would hide the one type
that does differ. So the test refits the approximation with those differences left free.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from cytoshift.composition.design.contrasts import Contrast
from cytoshift.composition.design.study import Study
from cytoshift.composition.fit.approximation import Approximation, Regressors, approximate_posterior
from cytoshift.composition.fit.priors import LEARNT, Normal, Pooling, Priors
from cytoshift.composition.inference.calls import TESTED
from cytoshift.composition.inference.effects import Threshold, assemble
from cytoshift.multiple_testing import adjust
from cytoshift.results.composition import VARIABILITY_EFFECTS

_FEWEST_SAMPLES = 3
_FREE_SD = 1.5  # of the log of a ratio of SDs
_ZERO = Normal(0, 1e-3)
_FREE = Pooling(_ZERO, _ZERO, _ZERO, Normal(np.log(_FREE_SD), 1e-3))


def variability_effects_table(
    study: Study, contrasts: Sequence[Contrast], threshold: Threshold, priors: Priors = LEARNT
) -> pd.DataFrame:
    """For each comparison of the levels of one factor. Its SDs do not depend on the levels of other factors."""
    design = study.design
    steps = [contrast.steps[0] for contrast in contrasts if len(contrast.steps) == 1]
    plain = {(step.covariate.name, step.labels()): Contrast((step,), {}) for step in steps}
    compared = [contrast for contrast in plain.values() if contrast.term in design.spread_factors]
    if not compared:
        return assemble(VARIABILITY_EFFECTS, [], threshold)
    fit = approximate_posterior(study.counts.to_numpy(), Regressors.of(design), priors._replace(groups=_FREE))
    table = pd.concat([_comparison(study, fit, contrast) for contrast in compared], ignore_index=True)
    table["p_adjusted"] = table.groupby("term")["pvalue"].transform(lambda pvalues: adjust(pvalues.to_numpy()))
    return assemble(VARIABILITY_EFFECTS, [table], threshold)


def _comparison(study: Study, fit: Approximation, contrast: Contrast) -> pd.DataFrame:
    design, (step,) = study.design, contrast.steps
    row = design.spread_row(step.covariate.name, step.difference)
    estimate = row @ np.array([log_ratio.value for log_ratio in fit.log_ratios])

    columns = np.column_stack([np.ones(design.samples), design.spread_matrix])
    information = np.einsum("ji,ik,il->jkl", fit.sd_information, columns, columns)
    covariance = np.linalg.inv(information + np.eye(columns.shape[1]) / _FREE_SD**2)[:, 1:, 1:]
    error = np.sqrt(covariance @ row @ row)

    groups = list(contrast.groups(design).values())
    # A group's SD rests on the samples in which the type was seen, and Welch's formula combines the two groups.
    seen = np.array([np.count_nonzero(study.counts[members], axis=0) for members in groups])
    free = np.maximum(seen - 1, 1)
    degrees = (1 / free).sum(0) ** 2 / (1 / free**3).sum(0)
    tested = (seen >= _FEWEST_SAMPLES).all(0)
    reach = special.stdtrit(degrees, 0.975) * error
    numbers = {
        "log2_sd_ratio": estimate / np.log(2),
        "lower": (estimate - reach) / np.log(2),
        "upper": (estimate + reach) / np.log(2),
        "pvalue": 2 * special.stdtr(degrees, -np.abs(estimate / error)),
    }
    return pd.DataFrame(
        contrast.labels(design)
        | {"cell_type": study.counts.columns}
        | {name: np.where(tested, values, np.nan) for name, values in numbers.items()}
        | {"status": np.where(tested, TESTED, f"seen in fewer than {_FEWEST_SAMPLES} samples of a group")}
    )
