"""The steps of the composition analyses."""

from cytoshift.config.composition import Analysis, ContrastOptions, ModelOptions
from cytoshift.config.composition_inputs import CompositionInputs
from cytoshift.locations import SHIPPED
from cytoshift.pipeline.inputs import files_read_as
from cytoshift.pipeline.plan import Plan, Step, tables_in
from cytoshift.results.composition import COUNTS, FIT_TABLES, POSTERIOR
from cytoshift.results.files import bundle_name


def add_composition_steps(plan: Plan) -> None:
    cmdstan = str(plan.config.cmdstan) if plan.config.cmdstan else None
    fetched = plan.add("fetch_cmdstan", {"cmdstan": cmdstan})
    model = plan.add("compile_model", {}, after=[fetched], data_files=(SHIPPED / "stan").rglob("*.stan"))
    for name, analysis in plan.config.analyses.items():
        _add_analysis(plan, name, analysis, model)


def _add_analysis(plan: Plan, name: str, analysis: Analysis, model: Step) -> None:
    config, folder = plan.config, f"composition/{name}"
    # Only the published model's priors depend on the baseline.
    baseline = analysis.baseline if analysis.model == "multinomial" else {}
    study = plan.add(
        "aggregate_counts",
        {"inputs": analysis.only(CompositionInputs), "model": analysis.only(ModelOptions), "baseline": baseline},
        analysis=name,
        files=files_read_as(analysis, CompositionInputs),
        tables=tables_in(folder, analysis, COUNTS),
    )
    # The number of chains is no setting of one chain, so a further chain leaves the others as they are.
    chains = plan.add(
        "sample_chain", {"seed": config.seed, "draws": analysis.draws}, analysis=name, after=[model, study]
    )
    diagnosis = plan.add("diagnose_chains", {"chain_count": analysis.chains}, analysis=name, after=[study, chains])
    plan.add(
        "summarise_composition",
        {
            "options": analysis.only(ContrastOptions),
            "max_attempts": analysis.max_attempts,
            "seed": config.seed,
            "fdr": config.fdr,
        },
        analysis=name,
        after=[study, chains, diagnosis],
        tables=tables_in(folder, analysis, *FIT_TABLES, POSTERIOR),
        bundle=bundle_name("composition", name),
    )
