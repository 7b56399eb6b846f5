STUDIES = RuleFiles(PLAN, "simulate_composition_power")
COMPOSITION_POWER = RuleFiles(PLAN, "summarise_composition_power")
STUDY_SIZES = expand("samples-{number}.parquet", number=RUN.config.power.composition.samples)


rule simulate_composition_power:
    input:
        pilot=STUDIES.output_of("summarise_composition", "result.zip"),
        settings=STUDIES.settings,
    output:
        STUDIES.output("samples-{number}.parquet"),
    log:
        STUDIES.log("{number}"),
    benchmark:
        STUDIES.benchmark("{number}")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(800),
        runtime=request(60),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step simulate-composition-power --settings {input.settings:q} --log {log:q}"
        " --pilot {input.pilot:q} --samples {wildcards.number} --output {output:q}"


rule summarise_composition_power:
    input:
        simulations=COMPOSITION_POWER.outputs_of("simulate_composition_power", STUDY_SIZES),
        settings=COMPOSITION_POWER.settings,
    output:
        tables=directory(COMPOSITION_POWER.output("tables")),
        result=COMPOSITION_POWER.output("result.zip"),
    log:
        COMPOSITION_POWER.log(),
    benchmark:
        COMPOSITION_POWER.benchmark()
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(800),
        runtime=request(10),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step summarise-composition-power --settings {input.settings:q} --log {log:q}"
        " --simulations {input.simulations:q} --tables {output.tables:q} --result {output.result:q}"
