"""What a composition analysis found."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cytoshift.report.findings.comparisons import Comparison
from cytoshift.report.findings.words import (
    Answer,
    Finding,
    change_in_words,
    counted,
    folds,
    interval_in_words,
    listing,
    p_in_words,
    percent,
    threshold_in_words,
)
from cytoshift.results.composition import CANDIDATE, EFFECTS, INCONCLUSIVE, LITTLE_CHANGED, ROOT, CompositionResult

_MOST_COMPARISONS = 12
_MOST_CANDIDATES = 3
_MOST_ROWS = 30
_MOST_VERDICTS = 10
_TOO_MANY_SAMPLES = 1000


def composition_answer(name: str, fit: CompositionResult) -> Answer:
    heading = f"Cell-type abundance: {name}" if name else "Cell-type abundance"
    if not fit.converged:
        return Answer(heading, _alarms(fit), [], [], _limits(fit), _study(fit))
    # Results of release 0.1.0 lack the later columns.
    comparisons = _comparisons(fit.effects.reindex(columns=list(EFFECTS.columns)))
    comparisons.sort(key=lambda pair: -pair[1]["significant"].sum())
    findings = list(_whole_terms(fit))
    for comparison, effects in comparisons[:_MOST_COMPARISONS]:
        findings += _conclusion(comparison, effects, fit.facts["fdr"])
    if len(comparisons) > _MOST_COMPARISONS:
        findings.append(f"The table of effects has {counted(len(comparisons) - _MOST_COMPARISONS, 'more comparison')}.")
    if not comparisons:
        findings.append("No groups were compared. Each cell type's share is estimated below.")
    if any((effects["verdict"] == CANDIDATE).any() for _, effects in comparisons):
        findings.append(
            "Candidates are leads, not findings: in each comparison, chance makes one of about every twenty unchanged "
            "types a candidate. The numbers of samples hold only if a change is real, and as large as it looks."
        )
        if fit.facts["random"]:
            findings[-1] += " They also assume that a larger study adds donors, not more samples of the same ones."
    findings += [*_lineages(fit), *_variability(fit)]
    return Answer(heading, _alarms(fit), findings, [_convergence(fit)], _limits(fit), _study(fit), _rows(comparisons))


def verdict_in_words(effect: pd.Series) -> str:
    """For a row of the table of effects, in folds."""
    if effect["verdict"] == LITTLE_CHANGED:
        return f"{LITTLE_CHANGED}: within {folds(max(-effect['lower'], effect['upper']))}"
    if effect["verdict"] in (CANDIDATE, INCONCLUSIVE):
        return f"{effect['verdict']}: {interval_in_words(effect['lower'], effect['upper'])}"
    return str(effect["verdict"])


def _comparisons(table: pd.DataFrame) -> list[tuple[Comparison, pd.DataFrame]]:
    labelled = table if "within" in table else table.assign(within="")
    groups = labelled.groupby(list(Comparison._fields), sort=False)
    return [(Comparison(*labels), rows.sort_values("pvalue", kind="stable")) for labels, rows in groups]


def _study(fit: CompositionResult) -> list[str]:
    cells = fit.counts.sum(axis=1)
    sentences = [
        f"{counted(len(cells), 'sample')} with {cells.sum():,.0f} cells (typically {cells.median():,.0f} a sample), "
        f"in {fit.counts.shape[1]} cell types."
    ]
    for factor, levels in fit.facts["levels"].items():
        if factor in set(fit.effects["term"]):
            sizes = fit.samples[factor].value_counts()
            sentences.append(f"Samples by {factor}: {listing([f'{level} ({sizes[level]})' for level in levels])}.")
    return [" ".join(sentences), threshold_in_words(fit.facts["fdr"])]


def _whole_terms(fit: CompositionResult) -> Iterator[str]:
    """With two groups, the one comparison says it all."""
    for _, overall in fit.overall.dropna(subset="pvalue").iterrows():
        term = overall["term"]
        groups = len(fit.facts["levels"].get(term, ()))
        if groups <= 2:
            continue
        among = f"among the {groups} groups of {term}"
        if overall["within"]:
            among += f", where {overall['within']}"
        types = fit.terms[fit.terms["significant"] & (fit.terms["term"] == term)].sort_values("pvalue")
        if overall["significant"]:
            yield (
                f"The mix of cell types differs {among} (p = {p_in_words(overall['pvalue'])}). "
                f"Taking all groups together, these types differ: {listing(list(types['cell_type']))}."
            )
        else:
            yield f"The mix of cell types does not differ significantly {among} (p = {p_in_words(overall['pvalue'])})."


def _conclusion(comparison: Comparison, effects: pd.DataFrame, fdr: float) -> list[str]:
    if effects["pvalue"].isna().all():
        return [f"{comparison.heading}, nothing could be tested: {effects['status'].iloc[0]}."]
    found = effects[effects["significant"]]
    if found.empty:
        lead = f"{comparison.heading}, no cell type differs significantly."
        reach = effects["detectable_log2_fold_change"].median()
        lead += f" For a typical type, only a rise of {folds(reach)} or more was likely to be found."
        return [lead, *_candidates(effects), *_shares_that_moved(effects, fdr), *_verdicts(effects)]
    sides = {"higher": found[found["log2_fold_change"] > 0], "lower": found[found["log2_fold_change"] <= 0]}
    parts = [f"{side}: {listing(list(rows['cell_type']))}" for side, rows in sides.items() if len(rows)]
    lead = f"{comparison.heading}, significantly {'; '.join(parts)}."
    # A real change moves every other type's share, so only the candidates' are news.
    sentences = [lead, *_candidates(effects), *_shares_that_moved(effects[effects["verdict"] == CANDIDATE], fdr)]
    if open_types := list(effects["cell_type"][effects["verdict"] == INCONCLUSIVE]):
        sentences.append(f"Inconclusive there, as a sizeable change is not ruled out: {listing(open_types)}.")
    return sentences


def _candidates(effects: pd.DataFrame) -> Iterator[str]:
    candidates = effects[effects["verdict"] == CANDIDATE]
    described = []
    for _, effect in candidates.head(_MOST_CANDIDATES).iterrows():
        unit = "samples in all" if effect["baseline"].startswith("mean (") else "samples a group"
        needed = f"about {effect['samples_needed']:.0f}"
        if effect["samples_needed"] > _TOO_MANY_SAMPLES:
            needed = f"over {_TOO_MANY_SAMPLES:,}"
        described.append(
            f"{effect['cell_type']}, {change_in_words(effect['log2_fold_change'])} "
            f"(adjusted p = {p_in_words(effect['p_adjusted'])}; {needed} {unit} would settle it)"
        )
    if len(candidates) > _MOST_CANDIDATES:
        described.append(f"and, less clearly, {listing(list(candidates['cell_type'][_MOST_CANDIDATES:]))}")
    if described:
        yield f"Leading candidates there, not significant: {'; '.join(described)}."


def _shares_that_moved(effects: pd.DataFrame, fdr: float) -> Iterator[str]:
    moved = effects[effects["proportion_p_adjusted"] < fdr].sort_values("proportion_pvalue")
    if len(moved):
        shares = listing([f"{effect['cell_type']} ({_shares(effect)})" for _, effect in moved.iterrows()])
        yield f"These shares of all cells did move, though another type may have driven that: {shares}."


def _verdicts(effects: pd.DataFrame) -> Iterator[str]:
    for verdict in (LITTLE_CHANGED, INCONCLUSIVE):
        rows = [effect for _, effect in effects[effects["verdict"] == verdict].iterrows()]
        bounds = [f"{row['cell_type']} ({verdict_in_words(row).removeprefix(f'{verdict}: ')})" for row in rows]
        if len(bounds) > _MOST_VERDICTS:
            bounds[_MOST_VERDICTS - 1 :] = [f"and {len(bounds) - _MOST_VERDICTS + 1} more in the table of effects"]
        if bounds:
            yield f"{verdict.capitalize()} there: {', '.join(bounds)}."


def _lineages(fit: CompositionResult) -> Iterator[str]:
    if fit.tree["pvalue"].notna().any() and not fit.tree["significant"].any():
        yield "In the tree of cell types, no branch differs significantly from those beside it."
    for comparison, nodes in _comparisons(fit.tree[fit.tree["significant"]])[:_MOST_COMPARISONS]:
        described = []
        for _, node in nodes.iterrows():
            place = "" if node["parent"] == ROOT else f" within {node['parent']}"
            described.append(f"{node['node']}{place} ({change_in_words(node['log2_fold_change'])})")
        yield f"{comparison.heading}, these branches of the tree differ from those beside them: {listing(described)}."


def _variability(fit: CompositionResult) -> Iterator[str]:
    found = fit.variability_effects[fit.variability_effects["significant"]]
    for comparison, rows in _comparisons(found)[:_MOST_COMPARISONS]:
        described = [
            f"{row['cell_type']} ({folds(row['log2_sd_ratio'])} {'more' if row['log2_sd_ratio'] > 0 else 'less'})"
            for _, row in rows.iterrows()
        ]
        yield f"From sample to sample, these types vary more or less {comparison.than}: {listing(described)}."


def _rows(comparisons: list[tuple[Comparison, pd.DataFrame]]) -> list[Finding]:
    """The significant effects or, if there are none at all, each comparison's leading candidate."""
    any_significant = any(effects["significant"].any() for _, effects in comparisons)
    rows = []
    for comparison, effects in comparisons:
        shown = effects[effects["significant"]]
        if not any_significant:
            shown = effects[effects["verdict"] == CANDIDATE].head(1)
        for _, effect in shown.iterrows():
            numbers = {name: effect[name] for name in ("lower", "upper", "p_adjusted", "significant")}
            subject, lfc = effect["cell_type"], effect["log2_fold_change"]
            rows.append(Finding(subject, comparison.than, lfc, **numbers, note=_note(effect)))
    return sorted(rows, key=lambda row: row.p_adjusted)[:_MOST_ROWS]


def _note(effect: pd.Series) -> str:
    if effect["absent_from"]:
        return f"never seen in {effect['absent_from']}, so the change could be far larger"
    if np.isnan(effect["ratio"]) or effect["baseline"].startswith("mean ("):
        return ""
    return _shares(effect)


def _shares(effect: pd.Series) -> str:
    baseline, level = percent(effect["proportion_baseline"]), percent(effect["proportion_level"])
    if effect["baseline"].startswith("mean ("):
        return f"its share is {change_in_words(np.log2(effect['ratio']))} {effect['level']}"
    return f"{baseline} of cells in {effect['baseline']}, {level} in {effect['level']}"


def _misfits(fit: CompositionResult) -> str:
    types = list(fit.variability["cell_type"][fit.variability["exceeds_model"]])
    return f"Samples vary more than the model allows in {listing(types)}." if types else ""


def _alarms(fit: CompositionResult) -> list[str]:
    alarms = []
    if not fit.converged:
        alarms.append(
            f"The fit did not converge ({'; '.join(fit.facts['failures'])}), so nothing is marked significant."
        )
    if fit.facts["model"] == "multinomial" and (misfits := _misfits(fit)):
        alarms.append(
            f"{misfits} Its intervals are too narrow and many findings will be false: use model: overdispersed."
        )
    return alarms


def _convergence(fit: CompositionResult) -> str:
    return (
        f"The model was fitted {fit.facts['chains']} times over, and the fits agree: it converged (R-hat at most "
        f"{fit.diagnostics['rhat'].max():.3f}, no divergence, and Geweke's test passed)."
    )


def _limits(fit: CompositionResult) -> list[str]:
    limits = list(fit.facts["notes"])
    if len(fit.effects):
        limits.append(
            "Fold changes are measured against the cell types that did not change. Percentages are plain shares of "
            "all cells, which also move when another type does."
        )
    if fit.facts["model"] != "multinomial" and (misfits := _misfits(fit)):
        limits.append(f"{misfits} Look for a missing covariate.")
    if fit.counts.shape[1] <= 3:
        limits.append(
            "With so few cell types, a rise in one cannot be told from a fall in the others. Read the shares."
        )
    if len(fit.outliers):
        samples = listing(list(fit.outliers["sample"].unique()))
        limits.append(f"Unusual samples, each for at least one cell type: {samples}.")
    return limits
