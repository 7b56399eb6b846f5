"""The steps of the power analyses."""

from cytoshift.config.clones import CellsJob, Testing
from cytoshift.config.power import ClonePower, ClonePowerSection, CompositionPower
from cytoshift.pipeline.inputs import files_read_as, input_files
from cytoshift.pipeline.plan import Plan, Step, tables_in
from cytoshift.results.power import CLONE_POWER_TABLES, COMPOSITION_POWER_TABLES


def add_clone_power_steps(plan: Plan, power: ClonePowerSection) -> None:
    config, parameters = plan.config, power.only(ClonePower)
    options = config.clones.only(Testing) if config.clones else {}
    scenarios = plan.add(
        "simulate_clone_power",
        {"power": parameters, "options": options, "seed": config.seed},
        after=[_add_count_model(plan, power)],
    )
    plan.add(
        "summarise_clone_power",
        {"power": parameters, "fdr": config.fdr},
        after=[scenarios],
        tables=tables_in("power", power, *CLONE_POWER_TABLES),
        bundle="clones_power",
    )


def _add_count_model(plan: Plan, power: ClonePowerSection) -> Step:
    """From the section's own matrix, or else from the study's, or else from parameters."""
    rule, clones = "model_clone_power", plan.config.clones
    if power.matrix:
        return plan.add(rule, {"matrix": {"matrix": list(map(str, power.matrix))}}, files=input_files(power, "matrix"))
    if clones:
        store = plan.step("store_counts")
        return plan.add(rule, {"study": clones.only(CellsJob)}, files=files_read_as(clones, CellsJob), after=[store])
    return plan.add(rule, {"parameters": power.only(ClonePower), "seed": plan.config.seed})


def add_composition_power_steps(plan: Plan, power: CompositionPower) -> None:
    config = plan.config
    pilot = [] if config.pilot is None else [plan.step("summarise_composition", config.pilot)]
    # Each number of samples is a job, so a further one leaves the others as they are.
    shared = power.model_dump(mode="json", exclude={"samples"})
    studies = plan.add("simulate_composition_power", {"power": shared, "seed": config.seed}, after=pilot)
    plan.add(
        "summarise_composition_power",
        {"power": power.model_dump(mode="json"), "fdr": config.fdr},
        after=[studies],
        tables=tables_in("power", power, *COMPOSITION_POWER_TABLES),
        bundle="composition_power",
    )
