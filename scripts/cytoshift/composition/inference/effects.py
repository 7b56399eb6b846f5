"""The table of effects: for each contrast and cell type, the reference-free change and the plain one."""

import numpy as np
import pandas as pd
from scipy import special

from cytoshift.composition.design.contrasts import Contrast
from cytoshift.composition.design.matrix import Design, Study
from cytoshift.composition.design.replication import welch_degrees
from cytoshift.composition.inference.centre import relative_to_bulk
from cytoshift.composition.inference.proportions import contrast_proportions
from cytoshift.multiple_testing import adjust

TESTED, NO_REPLICATES, NOT_CONVERGED = "tested", "a group has no replicate", "the chains did not converge"
COLUMNS = [
    "term", "level", "baseline", "cell_type", "log2_fold_change", "lower", "upper", "pvalue", "p_adjusted",
    "significant", "within", "status", "absent_from", "detectable_log2_fold_change", "proportion_baseline",
    "proportion_level", "difference", "difference_lower", "difference_upper", "ratio", "ratio_lower",
    "ratio_upper", "proportion_pvalue", "proportion_p_adjusted",
]  # fmt: skip
_POWER = 0.8


def interval(draws: np.ndarray) -> np.ndarray:
    return np.quantile(draws, [0.025, 0.975], axis=0)


def effect_draws(design: Design, beta: np.ndarray, contrast: Contrast) -> np.ndarray:
    """Draws x types, in log2."""
    return relative_to_bulk(contrast.row(design) @ beta, per=_span(contrast)) / np.log(2)


def reference_degrees(design: Design, row: np.ndarray) -> float:
    """The t distribution that the posterior is read as; zero without replicates.

    Pooling variability over cell types about doubles Welch's degrees of freedom.
    """
    degrees = welch_degrees(design, row)
    if not degrees:
        return 0.0
    return max(2 * degrees, 3.0) if design.overdispersed else np.inf


def tail_pvalues(draws: np.ndarray, degrees: float) -> np.ndarray:
    """Twice the posterior probability of the other sign, from a t with the draws' mean and SD."""
    if not degrees:
        return np.full(draws.shape[1], np.nan)
    return np.maximum(2 * special.stdtr(degrees, -np.abs(draws.mean(0)) / _scale(draws, degrees)), 1e-300)


def effects_table(
    study: Study, beta: np.ndarray, contrasts: list[Contrast], fdr: float, converged: bool
) -> pd.DataFrame:
    """`beta` is draws x design columns x types."""
    if not contrasts:
        return pd.DataFrame(columns=COLUMNS).astype(dict.fromkeys(COLUMNS[4:9], float) | {"significant": bool})
    family = pd.Series([contrast.term for contrast in contrasts]).value_counts() * study.counts.shape[1]
    table = pd.concat([_one_contrast(study, beta, own, fdr / family[own.term]) for own in contrasts], ignore_index=True)
    table = table.reindex(columns=COLUMNS)
    for prefix in ("", "proportion_"):
        table[f"{prefix}p_adjusted"] = table.groupby("term")[f"{prefix}pvalue"].transform(
            lambda p: adjust(p.to_numpy())
        )
    table["significant"] = (table["p_adjusted"] < fdr) & converged
    if not converged:
        table["status"] = NOT_CONVERGED
    return table


def _one_contrast(study: Study, beta: np.ndarray, contrast: Contrast, lone_threshold: float) -> pd.DataFrame:
    row = contrast.row(study.design)
    degrees = reference_degrees(study.design, row)
    effect = effect_draws(study.design, beta, contrast)
    table = pd.DataFrame(contrast.labels(study.design) | {"cell_type": study.counts.columns})
    table["log2_fold_change"] = effect.mean(0)
    table["lower"], table["upper"] = interval(effect)
    table["pvalue"] = tail_pvalues(effect, degrees)
    table["status"] = TESTED if degrees else NO_REPLICATES
    table["absent_from"], unseen = _absences(study, contrast)
    # Both groups lack the type, so any effect would only be the prior's.
    table.loc[unseen, "status"] = "absent from both groups"
    if degrees:
        reach = special.stdtrit(degrees, 1 - lone_threshold / 2) + special.stdtrit(degrees, _POWER)
        table["detectable_log2_fold_change"] = reach * _scale(effect, degrees)
    if len(contrast.steps) == 1:
        level, baseline = contrast_proportions(study.design, beta, contrast)
        log_ratio = np.log(level) - np.log(baseline)
        table["proportion_baseline"], table["proportion_level"] = baseline.mean(0), level.mean(0)
        table["difference"] = (level - baseline).mean(0)
        table["difference_lower"], table["difference_upper"] = interval(level - baseline)
        table["ratio"] = np.exp(log_ratio.mean(0))
        table["ratio_lower"], table["ratio_upper"] = np.exp(interval(log_ratio))
        table["proportion_pvalue"] = np.where(unseen, np.nan, tail_pvalues(log_ratio, degrees))
    table.loc[unseen, "pvalue"] = np.nan
    return table


def _span(contrast: Contrast) -> float:
    """The contrast's size in SD pairs of its numeric covariates, so that their units cannot change a call."""
    numeric = [step for step in contrast.steps if not step.covariate.levels]
    return float(np.prod([(to - start) / (2 * covariate.values.std()) for covariate, to, start in numeric]))


def _scale(draws: np.ndarray, degrees: float) -> np.ndarray:
    return draws.std(0) * np.sqrt(1 - 2 / degrees)


def _absences(study: Study, contrast: Contrast) -> tuple[list[str], np.ndarray]:
    """For each type, the compared groups that have no cell of it, and whether that is all of them."""
    design = study.design
    inside = np.ones(design.samples, bool)
    for name, level in contrast.held.items():
        inside &= design.covariates[name].values == level
    groups = {"": inside}
    for covariate, *sides in contrast.steps:
        if covariate.levels:
            groups = {
                f"{label}:{covariate.levels[int(side)]}".removeprefix(":"): members & (covariate.values == side)
                for label, members in groups.items()
                for side in sides
            }
    absent = pd.DataFrame({label: study.counts[members].sum() == 0 for label, members in groups.items()})
    return [", ".join(absent.columns[own]) for own in absent.to_numpy()], absent.all(axis=1).to_numpy()
