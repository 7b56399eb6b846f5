"""The step that calls guides or lineage clones, where no table of assignments is given."""

from typing import Any

from cytoshift.config.calling import CallingJob, TableCallingJob
from cytoshift.pipeline.inputs import files_read_as, input_files
from cytoshift.pipeline.plan import Plan, tables_in
from cytoshift.results.calling import CALLING_TABLES


def add_calling_step(plan: Plan) -> None:
    clones, job = plan.config.clones, plan.config.table_calling
    settings: dict[str, Any]
    if job:
        settings, files = {"for_matrix": None, "for_table": job.only(TableCallingJob)}, input_files(job)
    elif clones and clones.assignments is None:
        settings, files = {"for_matrix": clones.only(CallingJob), "for_table": None}, files_read_as(clones, CallingJob)
    else:
        return
    tables = tables_in("clones", job or clones, *CALLING_TABLES)
    plan.add("call_assignments", settings, files=files, tables=tables, bundle="calling")
