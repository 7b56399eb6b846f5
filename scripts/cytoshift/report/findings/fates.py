"""What the test of clones against cell types found."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cytoshift.report.findings.words import Answer, Finding, counted, listing, threshold_in_words
from cytoshift.results.clones import WORDS, Words
from cytoshift.results.fates import CONTROL_CHECK, FateAnalysis

if TYPE_CHECKING:
    import pandas as pd

_ROWS_OF_ALTERATIONS, _ROWS = 10, 30
_SMALL_CLONE = 5


def nouns(result: FateAnalysis) -> Words:
    return WORDS[result.facts["kind"]]


def heading(result: FateAnalysis) -> str:
    return f"Cell types that {nouns(result).clone}s favour or avoid"


def fates_answer(result: FateAnalysis) -> Answer:
    rows = []
    if result.alterations is not None:
        rows = _rows(result.alterations, "alteration", result)[:_ROWS_OF_ALTERATIONS]
    rows += _rows(result.effects, "clone", result)
    return Answer(
        heading(result),
        alarms=_alarms(result),
        findings=[*_of_clones(result), *_of_alterations(result), *_of_coupling(result.coupling)],
        checks=checks_in_words(result.null_checks),
        limits=_limits(result),
        study=_study(result),
        rows=rows[:_ROWS],
    )


def checks_in_words(checks: pd.DataFrame) -> list[str]:
    openings = {
        "passed": "These checks for false hits passed",
        "inflated": "These checks for false hits failed",
        "too few tests": "These checks had too few tests to judge",
    }
    by_verdict = checks.groupby("verdict", sort=False)["check"]
    return [f"{openings[str(verdict)]}: {'; '.join(names)}." for verdict, names in by_verdict]


def named(clone: str) -> str:
    """A bare number would read as an amount."""
    return f"clone {clone}" if clone.isdigit() else clone


def _about(expected: float) -> str:
    if expected < 0.1:
        return "under 0.1"
    return f"{expected:.1f}" if expected < 100 else f"{expected:,.0f}"


def strongest(table: pd.DataFrame) -> pd.DataFrame:
    """By the evidence. Favouring a type comes before avoiding one, which mostly follows from it."""
    ranked = table.dropna(subset="pvalue").assign(avoids=lambda own: own["significant"] & (own["log2_odds_ratio"] < 0))
    order = ranked.sort_values(["significant", "avoids", "pvalue", "lower"], ascending=[False, True, True, False])
    return order.drop(columns="avoids")


def _study(result: FateAnalysis) -> list[str]:
    facts, clone = result.facts, nouns(result).clone
    within = (
        f" of the same {' and '.join(facts['covariates'])}" if facts["covariates"] else ", as if all were of one sample"
    )
    study = [
        f"{counted(facts['cells'], 'cell')}, {counted(len(facts['types']), 'cell type')} and "
        f"{counted(len(result.clones), clone)}. Each {clone} was compared with {facts['against']}{within}."
    ]
    if facts["set_aside"]:
        study.append(
            f"The comparison leaves out the {facts['set_aside']:,} cells of plainly biased {clone}s, which would make "
            "the rest look biased the other way."
        )
    if facts["without_type"]:
        study.append(f"Left out for having no cell type: {counted(facts['without_type'], 'cell')}.")
    if facts["without_clone"]:
        role = "among the other cells" if facts["against"] == "all other cells" else "left out"
        study.append(f"Without a {clone}, and {role}: {counted(facts['without_clone'], 'cell')}.")
    return [*study, threshold_in_words(facts["fdr"])]


def _of_clones(result: FateAnalysis) -> list[str]:
    clone, tested = nouns(result).clone, result.clones[result.clones["status"] == "tested"]
    if tested.empty:
        return [f"No {clone} could be tested, most often for this reason: {result.clones['status'].mode()[0]}."]
    found = result.effects[result.effects["significant"]]
    if found.empty:
        said = f"None of the {counted(len(tested), f'tested {clone}')} clearly favours or avoids any one cell type."
        if overall := tested["significant"].sum():
            said += f" The overall mix of types differs in {overall:,}."
        return [said]
    said = (
        f"Of {counted(len(tested), f'tested {clone}')}, {found['clone'].nunique():,} favoured or avoided a cell type."
    )
    for verb, rows in (("Favoured", found["log2_odds_ratio"] > 0), ("Avoided", found["log2_odds_ratio"] < 0)):
        if rows.any():
            types = found["cell_type"][rows].value_counts()
            said += f" {verb}: {listing([f'{name} by {count:,}' for name, count in types.items()])}."
    return [said]


def _of_alterations(result: FateAnalysis) -> list[str]:
    if result.alterations is None:
        return []
    alteration, table = nouns(result).alteration, result.alterations
    tested = table["alteration"][table["status"] == "tested"].nunique()
    if not tested:
        return [f"No {alteration} could be tested, most often for this reason: {table['status'].mode()[0]}."]
    found = list(strongest(table[table["significant"]])["alteration"].unique())
    how = "With the cells of each target's guides pooled" if alteration == "target" else "With clones as the replicates"
    which = f": {listing(found)}" if found else ""
    return [f"{how}, {len(found):,} of {counted(tested, alteration)} shifted the mix of cell types{which}."]


def _of_coupling(coupling: pd.DataFrame) -> list[str]:
    found, said = coupling[coupling["significant"].astype(bool)].sort_values("pvalue"), []
    for often, rows in (("more", found["log2_ratio"] > 0), ("less", found["log2_ratio"] < 0)):
        pairs = [
            f"{row.cell_type} with {row.other_type} "
            f"({counted(row.shared_clones, 'clone')}, where {_about(row.expected_clones)} were expected)"
            for row in found[rows].itertuples()
        ]
        if pairs:
            said.append(f"Cell types that share a clone {often} often than by chance: {listing(pairs)}.")
    return said


def _rows(table: pd.DataFrame, header: str, result: FateAnalysis) -> list[Finding]:
    others = "the controls" if result.facts["against"] == "the controls" else "other cells"
    rows = []
    for row in strongest(table[table["significant"]]).head(_ROWS).to_dict("records"):
        name, cells = named(row[header]), "its"
        if header == "alteration":
            name, cells = f"the {counted(row['n_clones'], nouns(result).clone)} of {row[header]}", "their"
        note = f"{row['observed']:,} of {cells} {row['n1']:,} cells, where {_about(row['expected'])} were expected"
        estimate = (row["log2_odds_ratio"], row["lower"], row["upper"], row["p_adjusted"])
        rows.append(Finding(f"Odds of being {row['cell_type']}", f"in {name} than in {others}", *estimate, note=note))
    return rows


def _alarms(result: FateAnalysis) -> list[str]:
    alarms = []
    for check in result.null_checks.query("verdict == 'inflated'")["check"]:
        if check == CONTROL_CHECK:
            alarms.append(
                f"The controls differ among themselves in their cell types, so a {nouns(result).clone} that differs "
                "from them may do so for the same reason, and not for what it carries. If they come from different "
                "samples, compare within those. If their cells are kin, go by the test that takes clones as the "
                "replicates: give alterations, with kind: clones."
            )
        else:
            alarms.append("Shuffled cell types give too many small p-values, so some of these results may be false.")
    return alarms


def _limits(result: FateAnalysis) -> list[str]:
    facts, clones, clone = result.facts, result.clones, nouns(result).clone
    limits = ["A type's share can rise only if others fall, so favouring one type often means avoiding another."]
    if facts["kind"] == "clones":
        limits.append(
            "Sister cells share their fate, so one biased clone does not show that what it carries is the cause. "
            "That takes several clones with the same alteration."
        )
    untested = clones["status"][clones["status"] != "tested"].value_counts()
    for status, count in untested.items():
        reason = str(status).replace("fewer cells than min_cells", f"fewer than {facts['min_cells']} cells")
        limits.append(f"Not tested: {counted(count, clone)} ({reason}).")
    if (size := clones["n1"][clones["status"] == "tested"].median()) <= _SMALL_CLONE:
        limits.append(f"Half of the tested {clone}s have {size:.0f} cells or fewer, which can hide even a strong bias.")
    if facts["against"] == "the cells of other clones":
        limits.append(
            f"Cells without a {clone} differ from the typical {clone} in their mix of types, so they are no fair "
            "comparison. Some types may lose their barcodes, or these cells may come from biased clones."
        )
    return limits + facts["notes"]
