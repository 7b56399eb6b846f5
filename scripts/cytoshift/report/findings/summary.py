"""The answers of a whole run."""

from cytoshift.report.findings.calling import calling_answer
from cytoshift.report.findings.clones import clones_answer
from cytoshift.report.findings.composition import composition_answer
from cytoshift.report.findings.expansion import expansion_answer
from cytoshift.report.findings.fates import fates_answer
from cytoshift.report.findings.words import (
    OPENING_ROWS,
    Answer,
    Finding,
    change_in_words,
    interval_in_words,
    p_in_words,
)
from cytoshift.results.run import RunResults

_POWER_HEADINGS = {"clones": "Power for gene expression", "composition": "Power for cell-type abundance"}


def answers(results: RunResults) -> list[Answer]:
    """Those with an alarm come first."""
    found = [composition_answer(name, fit) for name, fit in results.composition.items()]
    if results.clones and results.checks:
        found.append(clones_answer(results.clones, results.checks, results.cell_types))
    if results.fates:
        found.append(fates_answer(results.fates))
    if results.expansion:
        found.append(expansion_answer(results.expansion))
    if results.calling:
        found.append(calling_answer(results.calling))
    for kind, power in results.power.items():
        found.append(Answer(_POWER_HEADINGS[kind], [], [*power.problems, *power.statements], [], []))
    return sorted(found, key=lambda answer: not answer.alarms)


def plain_summary(results: RunResults) -> str:
    """The report's opening, for the terminal."""
    lines = []
    for answer in answers(results):
        own = [*answer.study, *(f"WARNING: {text}" for text in answer.alarms), *answer.findings]
        own += [f"- {_sentence(row)}" for row in answer.rows[:OPENING_ROWS]]
        if len(answer.rows) > OPENING_ROWS:
            own.append("- The report lists more.")
        lines += [answer.heading, *(f"  {text}" for text in [*own, *answer.checks])]
    return "".join(f"{line}\n" for line in lines)


def _sentence(row: Finding) -> str:
    evidence = f"adjusted p = {p_in_words(row.p_adjusted)}"
    if interval := interval_in_words(row.lower, row.upper):
        evidence = f"95% interval: {interval}; {evidence}"
    said = f"{row.subject}: {change_in_words(row.lfc)} {row.comparison} ({evidence})"
    if not row.significant:
        said = f"Not significant: {said}"
    return f"{said}; {row.note.removesuffix('.')}." if row.note else f"{said}."
