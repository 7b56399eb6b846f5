"""The steps that every run begins and ends with."""

from importlib.metadata import version

from cytoshift.locations import PACKAGE
from cytoshift.pipeline.inputs import input_files
from cytoshift.pipeline.plan import Plan, Tables
from cytoshift.results.files import REPORT, RUN_FILES

# No value of these keys can disagree with an input.
_NEED_NO_CHECK = {"outdir", "report", "seed", "fdr"}


def add_check_step(plan: Plan) -> None:
    config = plan.config.model_dump(mode="json", exclude=_NEED_NO_CHECK, exclude_unset=True)
    plan.add("check_inputs", {"config": config}, files=input_files(plan.config))


def add_report_steps(plan: Plan) -> None:
    config = plan.config.model_copy(update={"outdir": plan.config.outdir.absolute()})
    bundled = [step for step in plan.steps if step.bundle]
    plan.add(
        "report",
        {
            "config": config.model_dump(mode="json", exclude_none=True, exclude={"power": config.unused_power_keys}),
            "bundles": [step.bundle for step in bundled],
            "versions": {"cytoshift": plan.version, "snakemake": version("snakemake")},
        },
        after=[*bundled, plan.step("check_inputs"), *plan.of_rule("compile_model")],
        data_files=(path for path in (PACKAGE / "report" / "templates").rglob("*") if path.is_file()),
        tables=Tables(".", RUN_FILES),
    )
    publishing = [step for step in plan.steps if step.published()]
    places = [place for step in publishing for place in step.published()]
    publish = plan.add("publish", {"outdir": str(config.outdir), "places": places}, after=publishing)
    plan.add(
        "finish",
        {"analyses": list(config.analyses), "report": str(config.outdir / REPORT.file)},
        after=[publish, *plan.of_rule("summarise_composition")],
    )
