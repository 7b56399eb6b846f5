"""The steps that set clones against cell types and against conditions. Each analysis is one short job."""

from collections.abc import Sequence

from cytoshift.config.clones import PairsJob
from cytoshift.config.expansion import Expansion
from cytoshift.config.fates import Fates
from cytoshift.pipeline.inputs import files_read_as, input_files
from cytoshift.pipeline.plan import Plan, tables_in
from cytoshift.results.expansion import EXPANSION_TABLES
from cytoshift.results.fates import FATE_TABLES
from cytoshift.results.tables import ResultTable


def add_fates_step(plan: Plan, fates: Fates) -> None:
    _add(plan, "compare_fates", "fates", fates, FATE_TABLES)


def add_expansion_step(plan: Plan, expansion: Expansion) -> None:
    _add(plan, "compare_clone_sizes", "expansion", expansion, EXPANSION_TABLES)


def _add(plan: Plan, rule: str, folder: str, given: Fates | Expansion, tables: Sequence[ResultTable]) -> None:
    config = plan.config
    section, giver = given.beside(config.clone_giver)
    clones = config.clones if giver else None
    plan.add(
        rule,
        {
            "section": section.only(type(section)),
            "clones": clones.only(PairsJob) if clones else None,
            "seed": config.seed,
            "fdr": config.fdr,
        },
        files=[*input_files(section), *(files_read_as(clones, PairsJob) if clones else [])],
        after=plan.of_rule("call_assignments") if giver else [],
        tables=tables_in(folder, section, *tables),
        bundle=folder,
    )
