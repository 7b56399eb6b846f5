"""Whether a type varies more between the samples of one group than between those of another.

The sampled model expects groups to differ little in this, which serves the effects well but would hide the one type
that does differ. So the ratios of SDs come from an approximate fit that leaves those differences free.
They are judged by the F distribution, with the degrees of freedom that the ordinary fit gives each group: fewer than
its samples, as the tails are heavy and part of each residual is counting noise.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from cytoshift.composition.design.contrasts import Contrast
from cytoshift.composition.design.study import Study
from cytoshift.composition.fit.approximation import Regressors, approximate_posterior
from cytoshift.composition.fit.priors import LEARNT, Normal, Pooling, Priors
from cytoshift.composition.inference.calls import TESTED
from cytoshift.composition.inference.discoveries import adjust_types, type_weights
from cytoshift.composition.inference.effects import Threshold, assemble
from cytoshift.results.composition import VARIABILITY_EFFECTS

_FEWEST_SAMPLES = 3
_FREE_SD = 1.5  # of the log of a ratio of SDs
_LEAST_DEGREES = 1 / (2 * _FREE_SD**2)  # what that prior is worth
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
    counts, regressors = study.counts.to_numpy(), Regressors.of(design)
    unpooled = approximate_posterior(counts, regressors, priors._replace(groups=_FREE))
    log_ratios = np.array([log_ratio.value for log_ratio in unpooled.log_ratios])
    degrees = approximate_posterior(counts, regressors, priors).sd_information / 2
    table = pd.concat([_comparison(study, log_ratios, degrees, contrast) for contrast in compared], ignore_index=True)
    for _, rows in table.groupby("term"):
        pvalues = rows["pvalue"].to_numpy()
        weight = type_weights(rows["variance"].to_numpy(), np.isfinite(pvalues))
        table.loc[rows.index, "p_adjusted"] = adjust_types(pvalues, weight)
    return assemble(VARIABILITY_EFFECTS, [table], threshold)


def _comparison(study: Study, log_ratios: np.ndarray, by_sample: np.ndarray, contrast: Contrast) -> pd.DataFrame:
    design, (step,) = study.design, contrast.steps
    row = design.spread_row(step.covariate.name, step.difference)
    estimate = row @ log_ratios

    columns = np.column_stack([np.ones(design.samples), design.spread_matrix])
    information = 2 * np.einsum("ji,ik,il->jkl", by_sample, columns, columns)
    variance = np.linalg.inv(information + np.eye(columns.shape[1]) / _FREE_SD**2)[:, 1:, 1:] @ row @ row

    # A log SD from d degrees of freedom has a variance of 1 / (2 d). Other factors take from both groups alike.
    groups = list(contrast.groups(design).values())
    degrees = np.array([by_sample[:, members].sum(1) for members in groups]) + _LEAST_DEGREES
    degrees *= np.minimum((1 / (2 * degrees)).sum(0) / variance, 1)
    below = special.fdtr(*degrees, np.exp(2 * estimate))
    above = special.fdtrc(*degrees, np.exp(2 * estimate))
    numbers = {
        "log2_sd_ratio": estimate / np.log(2),
        "lower": estimate / np.log(2) - np.log2(special.fdtri(*degrees, 0.975)) / 2,
        "upper": estimate / np.log(2) - np.log2(special.fdtri(*degrees, 0.025)) / 2,
        "pvalue": 2 * np.minimum(below, above),
    }
    tested = np.all([np.count_nonzero(study.counts[members], axis=0) >= _FEWEST_SAMPLES for members in groups], axis=0)
    return pd.DataFrame(
        contrast.labels(design)
        | {"cell_type": study.counts.columns, "variance": variance}
        | {name: np.where(tested, values, np.nan) for name, values in numbers.items()}
        | {"status": np.where(tested, TESTED, f"seen in fewer than {_FEWEST_SAMPLES} samples of a group")}
    )
