"""The step that calls guides or lineage clones, where no table of assignments is given."""

from cytoshift.config.calling import CallingJob
from cytoshift.config.clones import Clones
from cytoshift.pipeline.inputs import files_read_as
from cytoshift.pipeline.plan import Plan, tables_in
from cytoshift.results.calling import CALLING_TABLES


def add_calling_step(plan: Plan, clones: Clones) -> None:
    if clones.assignments is None:
        plan.add(
            "call_assignments",
            {"inputs": clones.only(CallingJob)},
            files=files_read_as(clones, CallingJob),
            tables=tables_in("clones", clones, *CALLING_TABLES),
            bundle="calling",
        )
