"""Whether the findings on clones or guides can be trusted."""

import pandas as pd

from cytoshift.report.findings.words import counted, listing, p_in_words, percent, status_in_words
from cytoshift.results.clones import RANDOM_SETS, SHUFFLED, SIMULATED, WORDS, CloneResult, NullChecks, worded
from cytoshift.results.main_hits import MainHits

_CHECKS = {
    SHUFFLED: "clones tested against genes picked at random",
    SIMULATED: "simulated counts with no change",
    RANDOM_SETS: "random sets of cells",
}
_OF_CONTROLS = "control clones tested like the others"
_GUIDES_DIFFER = (
    "That happens when each guide's cells descend from a few infected cells, or when a batch is missing from "
    "covariates. "
)


def alarms(result: CloneResult, nulls: NullChecks, hits: MainHits) -> list[str]:
    facts, said = result.facts, []
    for _, row in nulls.verdicts[nulls.verdicts["verdict"] == "inflated"].iterrows():
        if row["check"] in (SIMULATED, RANDOM_SETS):
            advice = "Use test: calibrated." if facts["test"] == "decal" else "Confirm a hit before relying on it."
            text = f"Some hits may be false, as the test finds too much where nothing changed: {_figure(row)}. {advice}"
        else:
            text = f"Clones differ from each other in many genes, whatever their alteration: {_figure(row)}. "
            text += _GUIDES_DIFFER if facts["kind"] == "guides" else ""
            text += _consequence(result, hits, row)
        said.append(worded(text, facts["kind"]) + _clearest_control(nulls, row))
    return said


def _clearest_control(nulls: NullChecks, row: pd.Series) -> str:
    if row["check"] in _CHECKS or not row["discoveries"]:
        return ""
    pairs = nulls.pairs[nulls.pairs.iloc[:, 0] == row["check"]]
    pair = pairs.iloc[pairs["pvalue"].argmin()]
    return (
        f" Among the controls, {pair.iloc[1]} stands out most, in {pair.get('symbol', pair.iloc[2])} "
        f"(p = {p_in_words(pair['pvalue'])}). It may have an effect of its own."
    )


def _consequence(result: CloneResult, hits: MainHits, row: pd.Series) -> str:
    if result.facts["kind"] == "guides":
        if hits.is_stricter:
            return "So a change counts as significant only if it stands out from those differences too."
        return (
            "There are too few control guides to allow for it. Weak hits may therefore be false, so rely on those "
            "that several guides show."
        )
    if hits.of_alterations:
        return "The test of alterations allows for that, as clones are its replicates. Hits of single clones do not."
    if not hits.is_stricter:
        return "There are too few clones to allow for that, so a hit cannot be put down to a clone's alteration."
    if row["verdict_between"] == "inflated":
        return "So a change counts only if it stands out among clones, but even that test finds too much here."
    return "So a change counts as significant only if it stands out among clones too."


def _figure(row: pd.Series) -> str:
    return (
        f"with {_CHECKS.get(row['check'], _OF_CONTROLS)}, {percent(row['share_judged'])} of p-values were below "
        f"{row['judged_at']:g}, where at most {100 * row['judged_at']:g}% are expected"
    )


def checks(result: CloneResult, nulls: NullChecks, hits: MainHits) -> list[str]:
    facts, said = result.facts, []
    verdicts = nulls.verdicts.assign(name=[_CHECKS.get(name, _OF_CONTROLS) for name in nulls.verdicts["check"]])
    passed = verdicts[verdicts["verdict"] == "passed"]
    of_controls = passed["name"] == _OF_CONTROLS
    for _, row in passed[of_controls].iterrows():
        said.append(
            f"The control clones, tested like the others, passed their check: {percent(row['share_judged'])} of their "
            f"p-values were below 0.05, near enough to the 5% that chance gives or below it, and "
            f"{row['discoveries']:,} of their {counted(row['pairs'], 'pair')} would be significant."
        )
    if len(others := passed["name"][~of_controls]):
        said.append(f"These checks for false hits passed: {'; '.join(others)}.")
    if len(unrun := verdicts["name"][verdicts["verdict"] == "too few pairs"]):
        said.append(f"There were too few pairs for these checks for false hits: {'; '.join(unrun)}.")
    said = [worded(text, facts["kind"]) for text in said]

    if tally := facts["positives"]:
        found = int((result.positives[hits.column] < facts["fdr"]).sum())
        listed = counted(tally["listed"], "positive control")
        said.append(f"{found:,} of {listed} reached significance.{_untested(result.positives)}")
    if truth := facts["evaluation"]:
        found, missed, wrong = (
            int(truth[name] or 0) for name in ("true_positives", "false_negatives", "false_positives")
        )
        said.append(
            f"Against the known truth, the test of single {WORDS[facts['kind']].clone}s found {found:,} of "
            f"{counted(found + missed, 'real change')}, "
            f"with {counted(wrong, 'false hit')}."
        )
    return said


def _untested(positives: pd.DataFrame) -> str:
    statuses = positives["status"][positives["pvalue"].isna()].astype(str).unique()
    if not len(statuses):
        return ""
    reasons = listing([status_in_words(status) for status in statuses])
    return f" {positives['pvalue'].isna().sum():,} could not be tested ({reasons})."
