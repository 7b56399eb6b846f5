"""The last job. It fails the run, once the report is written, if any chains did not converge."""

from typing import Any

from cytoshift.errors import UserError
from cytoshift.io.output import write_text
from cytoshift.layout import Layout
from cytoshift.results.bundle import load_values


def require_convergence(out: Layout, settings: dict[str, Any]) -> None:
    problems = [
        f"The chains{f' of {name}' * bool(name)} did not converge in {facts['attempt']} attempt(s): "
        f"{'; '.join(facts['failures'])}. Nothing is marked significant. See {out.root / 'report.html'}, then "
        "raise composition.draws or max_attempts, or simplify the formula."
        for name in settings["analyses"]
        if (facts := load_values(out.bundle("composition", name))["facts"])["failures"]
    ]
    if problems:
        raise UserError(*problems)
    write_text(out.work / "finished", "")
