"""Whether the findings on clones or guides can be trusted."""

import pandas as pd

from cytoshift.report.findings.words import counted, percent
from cytoshift.results.clones import RANDOM_SETS, SHUFFLED, SIMULATED, WORDS, CloneResult, MainHits, NullChecks, worded

_CHECKS = {
    SHUFFLED: "clones tested against genes picked at random",
    SIMULATED: "simulated counts with no change",
    RANDOM_SETS: "random sets of cells",
}
_OF_CONTROLS = "control clones tested like the others"


def alarms(result: CloneResult, nulls: NullChecks, hits: MainHits) -> list[str]:
    facts, said = result.facts, []
    for _, row in nulls.verdicts[nulls.verdicts["verdict"] == "inflated"].iterrows():
        if row["check"] not in (SIMULATED, RANDOM_SETS):
            said.append(
                f"Clones differ from each other in many genes, whatever their alteration: {_figure(row)}. "
                + _consequence(result, hits, row)
            )
        else:
            advice = "Use test: calibrated." if facts["test"] == "decal" else "Confirm a hit before relying on it."
            said.append(
                f"Some hits may be false, as the test finds too much where nothing changed: {_figure(row)}. {advice}"
            )
    return [worded(text, facts["kind"]) for text in said]


def _consequence(result: CloneResult, hits: MainHits, row: pd.Series) -> str:
    if result.facts["kind"] == "guides":
        said = "Weak hits may therefore be false, so rely on those that several guides show."
        if result.facts["batches"] > 1:
            return f"{said} Batches are allowed for already; a control guide may have effects of its own."
        return f"{said} Give any batch or replicate under covariates."
    if hits.of_alterations:
        return "The test of alterations allows for that, as clones are its replicates. Hits of single clones do not."
    if hits.column != "p_adjusted_between":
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
        untested = (
            f" {tally['listed'] - tally['tested']:,} could not be tested." if tally["tested"] < tally["listed"] else ""
        )
        said.append(f"{found:,} of {counted(tally['listed'], 'positive control')} reached significance.{untested}")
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
