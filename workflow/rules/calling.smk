CALLING = RuleFiles(PLAN, "call_assignments")


rule call_assignments:
    input:
        CALLING.user_files,
        settings=CALLING.settings,
    output:
        tables=directory(CALLING.output("tables")),
        result=CALLING.output("result.zip"),
    log:
        CALLING.log(),
    benchmark:
        CALLING.benchmark()
    priority: 2
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(1500, per_input_mb=20, most=8000),
        runtime=request(15, per_input_mb=0.02),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step call-assignments --settings {input.settings:q} --log {log:q}"
        " --tables {output.tables:q} --result {output.result:q}"
