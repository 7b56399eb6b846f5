EXPANSION = RuleFiles(PLAN, "compare_clone_sizes")


rule compare_clone_sizes:
    input:
        EXPANSION.user_files,
        called=EXPANSION.output_of("call_assignments", "tables"),
        settings=EXPANSION.settings,
    output:
        tables=directory(EXPANSION.output("tables")),
        result=EXPANSION.output("result.zip"),
    log:
        EXPANSION.log(),
    benchmark:
        EXPANSION.benchmark()
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(2000, per_input_mb=30, most=16000),
        runtime=request(20),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step compare-clone-sizes --settings {input.settings:q} --log {log:q}"
        " --called {input.called:q} --tables {output.tables:q} --result {output.result:q}"
