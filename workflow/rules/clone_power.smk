COUNT_MODEL = RuleFiles(PLAN, "model_clone_power")
SCENARIO = RuleFiles(PLAN, "simulate_clone_power")
CLONE_POWER = RuleFiles(PLAN, "summarise_clone_power")
SCENARIOS = expand("scenario-{number}.parquet", number=range(len(RUN.config.power.clones.scenarios)))


rule model_clone_power:
    input:
        COUNT_MODEL.user_files,
        store=COUNT_MODEL.outputs_of("store_counts", ["counts.bin", "counts.npz"]),
        settings=COUNT_MODEL.settings,
    output:
        COUNT_MODEL.output("model.npz"),
    log:
        COUNT_MODEL.log(),
    benchmark:
        COUNT_MODEL.benchmark()
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(1200, per_input_mb=0.06, most=4000),
        runtime=request(15, per_input_mb=0.005),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step model-clone-power --settings {input.settings:q} --log {log:q}"
        " --store {input.store:q} --output {output:q}"


rule simulate_clone_power:
    input:
        model=SCENARIO.output_of("model_clone_power", "model.npz"),
        settings=SCENARIO.settings,
    output:
        SCENARIO.output("scenario-{number}.parquet"),
    log:
        SCENARIO.log("{number}"),
    benchmark:
        SCENARIO.benchmark("{number}")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(2000),
        runtime=request(20),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step simulate-clone-power --settings {input.settings:q} --log {log:q}"
        " --model {input.model:q} --scenario {wildcards.number} --output {output:q}"


rule summarise_clone_power:
    input:
        simulations=CLONE_POWER.outputs_of("simulate_clone_power", SCENARIOS),
        settings=CLONE_POWER.settings,
    output:
        tables=directory(CLONE_POWER.output("tables")),
        result=CLONE_POWER.output("result.zip"),
    log:
        CLONE_POWER.log(),
    benchmark:
        CLONE_POWER.benchmark()
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(800),
        runtime=request(10),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step summarise-clone-power --settings {input.settings:q} --log {log:q}"
        " --simulations {input.simulations:q} --tables {output.tables:q} --result {output.result:q}"
