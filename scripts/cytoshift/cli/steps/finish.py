"""Fails the run, once its report is published, if any chains did not converge."""

from cytoshift.cli.steps import Inputs, Output
from cytoshift.errors import Problems
from cytoshift.results.bundle import load_values


def run(fits: Inputs, output: Output, *, analyses: list[str], report: str) -> None:
    problems = Problems()
    for name, fit in zip(analyses, fits, strict=True):
        facts = load_values(fit)["facts"]
        if facts["failures"]:
            chains = f"The chains of {name}" if name else "The chains"
            problems.add(
                f"{chains} did not converge in {facts['attempt']} attempt(s): {'; '.join(facts['failures'])}. Nothing "
                f"is marked significant. See {report}, then raise composition.draws or max_attempts, or simplify "
                "the formula."
            )
    problems.raise_any()
    output.touch()
