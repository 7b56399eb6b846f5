FATES = RuleFiles(PLAN, "compare_fates")


rule compare_fates:
    input:
        FATES.user_files,
        called=FATES.output_of("call_assignments", "tables"),
        settings=FATES.settings,
    output:
        tables=directory(FATES.output("tables")),
        result=FATES.output("result.zip"),
    log:
        FATES.log(),
    benchmark:
        FATES.benchmark()
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(2000, per_input_mb=30, most=16000),
        runtime=request(20),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step compare-fates --settings {input.settings:q} --log {log:q}"
        " --called {input.called:q} --tables {output.tables:q} --result {output.result:q}"
