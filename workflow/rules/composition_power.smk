COMPOSITION_POWER = RuleFiles(PLAN, "simulate_composition_power")


rule simulate_composition_power:
    input:
        pilot=COMPOSITION_POWER.output_of("summarise_composition", "result.zip"),
        settings=COMPOSITION_POWER.settings,
    output:
        tables=directory(COMPOSITION_POWER.output("tables")),
        result=COMPOSITION_POWER.output("result.zip"),
    log:
        COMPOSITION_POWER.log(),
    benchmark:
        COMPOSITION_POWER.benchmark()
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(1200),
        runtime=request(60),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step simulate-composition-power --settings {input.settings:q} --log {log:q}"
        " --pilot {input.pilot:q} --tables {output.tables:q} --result {output.result:q}"
