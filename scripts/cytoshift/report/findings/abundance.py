"""Which cell types changed, in sentences. Among many comparisons, little is said of those that found nothing."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cytoshift.report.findings.comparisons import Comparison
from cytoshift.report.findings.words import (
    Finding,
    change_in_words,
    counted,
    folds,
    interval_in_words,
    listing,
    p_in_words,
    percent,
)
from cytoshift.results.composition import CANDIDATE, EFFECTS, INCONCLUSIVE, LITTLE_CHANGED, ROOT, CompositionResult

_FEW_COMPARISONS = 4  # up to this many, each gets its own sentences even if it found nothing
_MOST_COMPARISONS = 12
_MOST_LEADS = 3
_MOST_ROWS = 30
_MOST_VERDICTS = 10
_TOO_MANY_SAMPLES = 1000
_LEAD_P_ADJUSTED = 0.5  # a list that went further would be mostly chance


class _Compared(NamedTuple):
    """One comparison's rows, with the strongest first."""

    comparison: Comparison
    effects: pd.DataFrame
    branches: pd.DataFrame  # the significant rows of the tree that the effects do not already show

    @property
    def found(self) -> pd.DataFrame:
        return self.effects[self.effects["significant"]]

    @property
    def has_findings(self) -> bool:
        return not (self.found.empty and self.branches.empty)

    @property
    def tested(self) -> bool:
        return bool(self.effects["pvalue"].notna().any())


def abundance_findings(fit: CompositionResult) -> list[str]:
    compared = _comparisons(fit)
    if not compared:
        return ["No groups were compared. Each cell type's share is estimated below."]
    findings = list(_whole_terms(fit))
    if len(compared) <= _FEW_COMPARISONS:
        with_bounds = len(compared) == 1 or not fit.effects["significant"].any()
        for own in compared:
            findings += _in_full(own, fit, with_bounds)
    else:
        findings += _in_brief(compared, fit)
    if len(_leads(_effects(fit))):
        findings.append(_about_candidates(fit))
    if fit.tree["pvalue"].notna().any() and not fit.tree["significant"].any():
        findings.append("In the tree of cell types, no branch differs significantly from those beside it.")
    return findings + list(_variability(fit))


def opening_rows(fit: CompositionResult) -> list[Finding]:
    """The significant effects or, if there are none at all, each comparison's leading candidate."""
    rows = []
    for own in _comparisons(fit):
        shown = own.found if fit.effects["significant"].any() else _leads(own.effects).head(1)
        for _, effect in shown.iterrows():
            numbers = {name: effect[name] for name in ("lower", "upper", "p_adjusted", "significant")}
            subject, lfc = effect["cell_type"], effect["log2_fold_change"]
            rows.append(Finding(subject, own.comparison.than, lfc, **numbers, note=_note(effect)))
    return sorted(rows, key=lambda row: row.p_adjusted)[:_MOST_ROWS]


def verdict_in_words(effect: pd.Series) -> str:
    """For a row of the table of effects, in folds."""
    if effect["verdict"] == LITTLE_CHANGED:
        return f"{LITTLE_CHANGED}: within {folds(max(-effect['lower'], effect['upper']))}"
    if effect["verdict"] in (CANDIDATE, INCONCLUSIVE):
        return f"{effect['verdict']}: {interval_in_words(effect['lower'], effect['upper'])}"
    return str(effect["verdict"])


def _effects(fit: CompositionResult) -> pd.DataFrame:
    """Results of release 0.1.0 lack the later columns."""
    return fit.effects.reindex(columns=list(EFFECTS.columns))


def _by_comparison(table: pd.DataFrame) -> dict[Comparison, pd.DataFrame]:
    labelled = table if "within" in table else table.assign(within="")
    groups = labelled.groupby(list(Comparison._fields), sort=False)
    return {Comparison(*labels): rows.sort_values(["p_adjusted", "pvalue"], kind="stable") for labels, rows in groups}


def _comparisons(fit: CompositionResult) -> list[_Compared]:
    """With the most findings first."""
    in_tree = _by_comparison(fit.tree[fit.tree["significant"]])
    compared = []
    for comparison, effects in _by_comparison(_effects(fit)).items():
        branches = in_tree.get(comparison, fit.tree.head(0))
        already_shown = branches["node"].isin(effects["cell_type"][effects["significant"]])
        compared.append(_Compared(comparison, effects, branches[~already_shown]))
    return sorted(compared, key=lambda own: (-len(own.found), -len(own.branches)))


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
        if not overall["significant"]:
            yield f"The mix of cell types does not differ significantly {among} (p = {p_in_words(overall['pvalue'])})."
            continue
        types = fit.terms[fit.terms["significant"] & (fit.terms["term"] == term)].sort_values("pvalue")["cell_type"]
        sentence = (
            f"The mix of cell types differs {among} (p = {p_in_words(overall['pvalue'])}). "
            f"Taking all groups together, these types differ: {listing(list(types))}."
        )
        placed = fit.effects["cell_type"][fit.effects["significant"] & (fit.effects["term"] == term)]
        if unplaced := list(types[~types.isin(placed)]):
            sentence += f" For {listing(unplaced)}, none of the comparisons below is clear enough alone to say where."
        yield sentence


def _in_full(own: _Compared, fit: CompositionResult, with_bounds: bool) -> Iterator[str]:
    yield _conclusion(own)
    if not own.tested:
        return
    leads = _leads(own.effects).head(_MOST_LEADS)
    if len(leads):
        described = [f"{effect['cell_type']}, {_lead(effect, '', fit)}" for _, effect in leads.iterrows()]
        yield f"Leading candidates there, not significant: {'; '.join(described)}."
    if own.found.empty:
        yield from _shares_that_moved(own.effects, fit.facts["fdr"])
    others = own.effects.drop([*own.found.index, *leads.index])
    yield from _verdicts(others) if with_bounds else _tally(others)


def _in_brief(compared: list[_Compared], fit: CompositionResult) -> Iterator[str]:
    with_findings = [own for own in compared if own.has_findings]
    yield from map(_conclusion, with_findings[:_MOST_COMPARISONS])
    if unsaid := with_findings[_MOST_COMPARISONS:]:
        yield f"The tables have findings in {counted(len(unsaid), 'more comparison')}."
    if quiet := [own for own in compared if own.tested and not own.has_findings]:
        reach = pd.concat(own.effects["detectable_log2_fold_change"] for own in quiet).median()
        yield (
            f"No cell type differs significantly in {len(quiet)} of the {len(compared)} comparisons. {_reach(reach)} "
            "The table of effects says which types changed little, and which are inconclusive."
        )
    if untested := [own for own in compared if not own.tested]:
        reason = untested[0].effects["status"].iloc[0]
        yield f"Nothing could be tested in {len(untested)} of the {len(compared)} comparisons: {reason}."

    described = []
    for _, effect in _leads(_effects(fit)).head(_MOST_LEADS).iterrows():
        comparison = Comparison(*effect[list(Comparison._fields)])
        described.append(f"{effect['cell_type']}, {_lead(effect, f' {comparison.than}', fit)}")
    if described:
        yield f"Leading candidates, not significant: {'; '.join(described)}."


def _conclusion(own: _Compared) -> str:
    heading, found = own.comparison.heading, own.found
    if not own.tested:
        return f"{heading}, nothing could be tested: {own.effects['status'].iloc[0]}."
    if not own.has_findings:
        reach = own.effects["detectable_log2_fold_change"].median()
        return f"{heading}, no cell type differs significantly. {_reach(reach)}"
    if found.empty:
        sentence = f"{heading}, no cell type differs significantly from the bulk of the others."
    else:
        sides = {"higher": found[found["log2_fold_change"] > 0], "lower": found[found["log2_fold_change"] <= 0]}
        parts = [f"{side}: {listing(list(rows['cell_type']))}" for side, rows in sides.items() if len(rows)]
        sentence = f"{heading}, significantly {'; '.join(parts)}."
    if own.branches.empty:
        return sentence
    described = []
    for _, node in own.branches.iterrows():
        place = "" if node["parent"] == ROOT else f" within {node['parent']}"
        described.append(f"{node['node']}{place} ({change_in_words(node['log2_fold_change'])})")
    return f"{sentence} Measured against just the branches beside them in the tree, these differ: {listing(described)}."


def _reach(log2_fold: float) -> str:
    return f"For a typical type, only a rise of {folds(log2_fold)} or more was likely to be found."


def _leads(effects: pd.DataFrame) -> pd.DataFrame:
    leads = effects[(effects["verdict"] == CANDIDATE) & (effects["p_adjusted"] < _LEAD_P_ADJUSTED)]
    return leads.sort_values(["p_adjusted", "pvalue"], kind="stable")


def _lead(effect: pd.Series, where: str, fit: CompositionResult) -> str:
    needed = f"about {effect['samples_needed']:.0f}"
    if effect["samples_needed"] > _TOO_MANY_SAMPLES:
        needed = f"over {_TOO_MANY_SAMPLES:,}"
    unit = "individuals" if fit.individuals else "samples"
    among = "in all" if effect["baseline"].startswith("mean (") else "a group"
    return (
        f"{change_in_words(effect['log2_fold_change'])}{where} "
        f"(adjusted p = {p_in_words(effect['p_adjusted'])}; {needed} {unit} {among} would probably settle it)"
    )


def _about_candidates(fit: CompositionResult) -> str:
    sentences = (
        "Candidates are leads, not findings: in each comparison, chance makes one of about every twenty unchanged "
        "types a candidate. The numbers needed hold only if a change is real, and as large as it looks."
    )
    if fit.facts["random"] and not fit.individuals:
        sentences += f" They also assume that a larger study adds to the {' and '.join(fit.facts['random'])} too."
    return sentences


def _shares_that_moved(effects: pd.DataFrame, fdr: float) -> Iterator[str]:
    moved = effects[effects["proportion_p_adjusted"] < fdr].sort_values("proportion_pvalue")
    if len(moved):
        shares = listing([f"{effect['cell_type']} ({_shares(effect)})" for _, effect in moved.iterrows()])
        yield f"Plain shares of all cells did change there, but which types caused that is not clear: {shares}."


def _verdicts(effects: pd.DataFrame) -> Iterator[str]:
    openings = {
        CANDIDATE: "Weaker candidates there, which may well be chance",
        LITTLE_CHANGED: "Little changed there",
        INCONCLUSIVE: "Inconclusive there",
    }
    for verdict, opening in openings.items():
        rows = [effect for _, effect in effects[effects["verdict"] == verdict].iterrows()]
        bounds = [f"{row['cell_type']} ({verdict_in_words(row).removeprefix(f'{verdict}: ')})" for row in rows]
        if len(bounds) > _MOST_VERDICTS:
            bounds[_MOST_VERDICTS - 1 :] = [f"and {len(bounds) - _MOST_VERDICTS + 1} more in the table of effects"]
        if bounds:
            yield f"{opening}: {', '.join(bounds)}."


def _tally(effects: pd.DataFrame) -> Iterator[str]:
    if open_types := list(effects["cell_type"][effects["verdict"].isin([CANDIDATE, INCONCLUSIVE])]):
        yield f"Inconclusive there, as a sizeable change is not ruled out: {listing(open_types)}."


def _variability(fit: CompositionResult) -> Iterator[str]:
    found = fit.variability_effects[fit.variability_effects["significant"]]
    for comparison, rows in list(_by_comparison(found).items())[:_MOST_COMPARISONS]:
        for word, side in (("more", rows[rows["log2_sd_ratio"] > 0]), ("less", rows[rows["log2_sd_ratio"] <= 0])):
            if described := [f"{row['cell_type']} ({folds(row['log2_sd_ratio'])})" for _, row in side.iterrows()]:
                yield f"From sample to sample, these types vary {word} {comparison.than}: {listing(described)}."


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
