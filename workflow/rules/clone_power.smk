CLONE_POWER = RuleFiles(PLAN, "simulate_clone_power")


rule simulate_clone_power:
    input:
        CLONE_POWER.user_files,
        store=CLONE_POWER.outputs_of("store_counts", ["counts.bin", "counts.npz"]),
        plan=CLONE_POWER.output_of("list_pairs", "plan"),
        dispersions=CLONE_POWER.output_of("estimate_dispersions", "dispersions.parquet"),
        hits=CLONE_POWER.output_of("gather_shards", "result.zip"),
        checks=CLONE_POWER.output_of("check_nulls", "result.zip"),
        settings=CLONE_POWER.settings,
    output:
        tables=directory(CLONE_POWER.output("tables")),
        result=CLONE_POWER.output("result.zip"),
    log:
        CLONE_POWER.log(),
    benchmark:
        CLONE_POWER.benchmark()
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(2000, per_input_mb=0.06, most=4000),
        runtime=request(20, per_input_mb=0.005),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step simulate-clone-power --settings {input.settings:q} --log {log:q}"
        " --store {input.store:q} --plan {input.plan:q} --dispersions {input.dispersions:q}"
        " --hits {input.hits:q} --checks {input.checks:q} --tables {output.tables:q} --result {output.result:q}"
