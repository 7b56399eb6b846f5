"""What a composition analysis found."""

import pandas as pd

from cytoshift.report.findings.words import Answer, counted, folds, listing, percent
from cytoshift.results.composition import CompositionResult

_MOST_CONTRASTS = 12


def _shares(effect: pd.Series) -> str:
    return f"{percent(effect['proportion_baseline'])} to {percent(effect['proportion_level'])}"


def composition_answer(name: str, fit: CompositionResult) -> Answer:
    facts, effects = fit.facts, fit.effects
    alarms, limits = [], list(facts["notes"])
    if facts["failures"]:
        alarms.append(
            f"The chains did not converge ({'; '.join(facts['failures'])}), so nothing is marked significant."
        )
    if misfit := list(fit.variability["cell_type"][fit.variability["exceeds_model"]]):
        sentence = f"Samples vary more than the model allows in {listing(misfit)}."
        if facts["model"] == "multinomial":
            alarms.append(
                f"{sentence} Its intervals are too narrow and many calls will be false: use model: overdispersed."
            )
        else:
            limits.append(f"{sentence} Look for a missing covariate.")

    contrasts = list(effects.groupby(["term", "level", "baseline", "within"], sort=False)) * fit.converged
    if len(contrasts) > _MOST_CONTRASTS:
        contrasts.sort(key=lambda contrast: -contrast[1]["significant"].sum())
    findings = [_contrast(key, own, facts["fdr"]) for key, own in contrasts[:_MOST_CONTRASTS]]
    if len(contrasts) > _MOST_CONTRASTS:
        findings.append(f"{counted(len(contrasts) - _MOST_CONTRASTS, 'more contrast')} are in the table of effects.")
    if effects.empty:
        findings.append("No term was tested. The proportions are estimated below.")
    if effects["significant"].any():
        limits.insert(
            0,
            "Fold changes are relative to the bulk of cell types. The percentages are plain proportions, which also "
            "move when another type does.",
        )
    if fit.counts.shape[1] <= 3:
        limits.append(
            "With so few cell types, a rise in one cannot be told from a fall in the others. Read the proportions."
        )
    if len(fit.outliers):
        limits.append(
            f"Unusual samples, each for at least one cell type: {listing(list(fit.outliers['sample'].unique()))}."
        )
    checks = [
        f"The {facts['chains']} chains converged: R-hat at most {fit.diagnostics['rhat'].max():.3f}, effective sample "
        f"size at least {fit.diagnostics[['ess_bulk', 'ess_tail']].min(axis=None):,.0f}, no divergence, and Geweke's "
        "test passed."
    ]
    return Answer("Cell-type abundance" + f": {name}" * bool(name), alarms, findings, checks * fit.converged, limits)


def _contrast(key: tuple[str, ...], effects: pd.DataFrame, fdr: float) -> str:
    term, level, baseline, within = key
    compared = (
        f"{term}, {level}"
        + f" against {baseline}" * (not baseline.startswith("mean ("))
        + f" (where {within})" * bool(within)
    )
    if effects["pvalue"].isna().all():
        return f"{compared}: not tested, because {effects['status'].iloc[0]}."
    called = effects[effects["significant"]].sort_values("pvalue")
    if called.empty:
        reach = folds(effects["detectable_log2_fold_change"].median())
        said = f"{compared}: no significant change. Typically, a change of {reach} could have been detected."
        moved = effects[effects["proportion_p_adjusted"] < fdr].sort_values("proportion_pvalue")
        shares = listing([f"{row['cell_type']} ({_shares(row)})" for _, row in moved.iterrows()])
        return said + f" Plain proportions did move, but which type drove that is unclear: {shares}." * len(moved[:1])

    def describe(row: pd.Series) -> str:
        if row["absent_from"]:
            return f"{row['cell_type']} (absent from {row['absent_from']})"
        shares = "" if pd.isna(row["ratio"]) else f", {_shares(row)}"
        return f"{row['cell_type']} ({folds(row['log2_fold_change'])}{shares})"

    sides = {"up": called[called["log2_fold_change"] > 0], "down": called[called["log2_fold_change"] <= 0]}
    parts = [
        f"{side}: {listing([describe(row) for _, row in own.iterrows()])}" for side, own in sides.items() if len(own)
    ]
    return f"{compared}. " + ". ".join(part[0].upper() + part[1:] for part in parts) + "."
