"""The answers of a whole run."""

from cytoshift.report.findings.clones import clones_answer
from cytoshift.report.findings.composition import composition_answer
from cytoshift.report.findings.words import Answer
from cytoshift.results.run import RunResults


def answers(results: RunResults) -> list[Answer]:
    """Those with an alarm come first."""
    found = [composition_answer(name, fit) for name, fit in results.composition.items()]
    if results.clones and results.checks:
        found.append(clones_answer(results.clones, results.checks))
    found += [Answer(f"Power: {kind}", [], power.statements, [], []) for kind, power in results.power.items()]
    return sorted(found, key=lambda answer: not answer.alarms)


def plain_summary(results: RunResults) -> str:
    parts = [
        "\n  ".join(
            [
                answer.heading,
                *(f"WARNING: {text}" for text in answer.alarms),
                *answer.findings,
                *answer.checks,
            ]
        )
        for answer in answers(results)
    ]
    return "\n".join(parts) + "\n"
