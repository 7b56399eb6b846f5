"""What a clone analysis found."""

from cytoshift.report.findings.words import LISTED, Answer, counted, folds
from cytoshift.results.clones import CloneResult, NullChecks


def clones_answer(result: CloneResult, nulls: NullChecks) -> Answer:
    facts, calls = result.facts, result.facts["calls"]
    tested, verdicts = facts["statuses"].get("tested", 0), nulls.verdicts.set_index("check")
    inflated = list(verdicts.index[verdicts["verdict"] == "inflated"])
    alarms = []
    if "shuffled pairs" in inflated:
        alarms.append(
            f"{'Random' if facts['all_pairs'] else 'Shuffled'} clone and gene pairs give too many small p-values "
            f"({verdicts['share_below_0.05']['shuffled pairs']:.0%} below 0.05), so clones differ in many genes, "
            "whatever their alteration. pvalue and significant answer 'does this clone differ from other cells?'. "
            + (
                "pvalue_between answers 'does it differ more than clones usually do?': use that one to attribute a "
                "change to the alteration."
                if calls["between_tested"]
                else "There are too few clones for pvalue_between, so a change cannot be attributed to the alteration."
            )
        )
    if others := [name for name in inflated if name != "shuffled pairs"]:
        advice = "Use test: calibrated." if facts["test"] == "decal" else "Treat the calls with caution."
        alarms.append(
            f"The test gives too many small p-values on {' and '.join(others)}, so calls may be false. {advice}"
        )

    findings = [
        f"{calls['down'] + calls['up']:,} of {counted(tested, 'tested pair')} changed significantly "
        f"at {facts['fdr']:g} ({facts['adjust']}): {calls['down']:,} down and {calls['up']:,} up."
        if tested
        else "No pair could be tested. The reasons are counted below."
    ]
    if len(top := result.top[result.top["significant"]].head(LISTED)):
        gene = "symbol" if "symbol" in top else facts["headers"]["gene"]
        strongest = [
            f"{row[gene]} in {row[facts['headers']['clone']]} "
            + ("(no counts)" if row["x1"] == 0 else f"({folds(row['lfc'])} {'up' if row['lfc'] > 0 else 'down'})")
            for _, row in top.iterrows()
        ]
        findings.append(f"The strongest: {', '.join(strongest)}.")
    if calls["between_tested"] and (len(top) or calls["between"]):
        findings.append(
            f"Significant against the spread between clones too (p_adjusted_between): {calls['between']:,}."
        )
    if own := facts["alterations"]:
        findings.append(
            f"With clones as the replicates, {own['found']:,} of "
            f"{counted(own['tested'], 'alteration and gene pair')} changed."
        )

    checks = [
        "Null checks: "
        + ", ".join(
            f"{name} {verdict}"
            for name, verdict in verdicts["verdict"].replace("too few pairs", "not run (too few pairs)").items()
        )
        + "."
    ]
    if own := facts["positives"]:
        checks.append(f"{own['found']:,} of {counted(own['listed'], 'positive control')} were found.")
    if truth := facts["evaluation"]:
        checks.append(
            f"Against the known truth: {truth['true_positives']:,} of "
            f"{counted(truth['true_positives'] + truth['false_negatives'], 'real change')} found, with "
            f"{counted(truth['false_positives'], 'false call')}."
        )
    limits = list(facts["notes"])
    if tested < facts["pairs"]:
        limits.insert(
            0,
            f"{counted(facts['pairs'] - tested, 'pair')} could not be tested, most often: "
            + max(set(facts["statuses"]) - {"tested"}, key=lambda status: (facts["statuses"][status], status))
            + ".",
        )
    if facts["test"] == "decal":
        limits.append("The published decal test cannot call a complete knock-out, and overcalls on real counts.")
    return Answer("Gene expression in clones", alarms, findings, checks, limits)
