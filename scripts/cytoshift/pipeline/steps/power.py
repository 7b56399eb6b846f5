"""The steps of the power analyses."""

from cytoshift.config.clones import Testing
from cytoshift.config.power import ClonePower, ClonePowerSection, CompositionPower
from cytoshift.pipeline.inputs import input_files
from cytoshift.pipeline.plan import Plan, tables_in
from cytoshift.results.power import CLONE_POWER_TABLES, COMPOSITION_POWER_TABLES

# The study's comparison, and what it found: that sets the cut-off, and the call that the report leads with.
_CLONE_STUDY = ("store_counts", "estimate_dispersions", "list_pairs", "gather_shards", "check_nulls")


def add_clone_power_steps(plan: Plan, power: ClonePowerSection) -> None:
    config, study = plan.config, []
    settings = {"power": power.only(ClonePower), "seed": config.seed, "fdr": config.fdr}
    settings["options"] = config.clones.only(Testing) if config.clones else {}
    if power.matrix:
        settings["matrix"] = {"matrix": list(map(str, power.matrix))}
    elif config.clones:
        study = [plan.step(rule) for rule in _CLONE_STUDY]
    plan.add(
        "simulate_clone_power",
        settings,
        files=input_files(power, "matrix"),
        after=study,
        tables=tables_in("power", power, *CLONE_POWER_TABLES),
        bundle="clones_power",
    )


def add_composition_power_steps(plan: Plan, power: CompositionPower) -> None:
    config = plan.config
    plan.add(
        "simulate_composition_power",
        {"power": power.model_dump(mode="json"), "seed": config.seed, "fdr": config.fdr},
        after=[] if config.pilot is None else [plan.step("summarise_composition", config.pilot)],
        tables=tables_in("power", power, *COMPOSITION_POWER_TABLES),
        bundle="composition_power",
    )
