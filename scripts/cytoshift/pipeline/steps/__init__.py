"""Which steps each analysis has, what each depends on, and what it publishes."""

from cytoshift.config.run import Config
from cytoshift.pipeline.checksums import Checksums
from cytoshift.pipeline.plan import Plan
from cytoshift.pipeline.steps.calling import add_calling_step
from cytoshift.pipeline.steps.clones import add_clone_steps
from cytoshift.pipeline.steps.composition import add_composition_steps
from cytoshift.pipeline.steps.every_run import add_check_step, add_report_steps
from cytoshift.pipeline.steps.fates import add_expansion_step, add_fates_step
from cytoshift.pipeline.steps.power import add_clone_power_steps, add_composition_power_steps


def plan_run(config: Config, checksums: Checksums) -> Plan:
    plan = Plan(config, checksums)
    add_check_step(plan)
    if config.composition:
        add_composition_steps(plan)
    add_calling_step(plan)
    if config.clones:
        add_clone_steps(plan, config.clones)
    if config.fates:
        add_fates_step(plan, config.fates)
    if config.expansion:
        add_expansion_step(plan, config.expansion)
    if config.power and config.power.clones:
        add_clone_power_steps(plan, config.power.clones)
    if config.power and config.power.composition:
        add_composition_power_steps(plan, config.power.composition)
    add_report_steps(plan)
    return plan
