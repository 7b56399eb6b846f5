REPORT = RuleFiles(PLAN, "report")


rule report:
    input:
        results=[step.folder / "result.zip" for step in PLAN.steps if step.bundle],
        clone_tables=REPORT.output_of("gather_shards", "tables"),
        type_tables=REPORT.output_of("compare_cell_types", "tables"),
        checksums=REPORT.output_of("check_inputs", "checksums.json"),
        model=REPORT.output_of("compile_model", "model.json"),
        settings=REPORT.settings,
    output:
        directory(REPORT.output("tables")),
    log:
        REPORT.log(),
    benchmark:
        REPORT.benchmark()
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(1500),
        runtime=request(15),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step report --settings {input.settings:q} --log {log:q}"
        " --results {input.results:q} --clone-tables {input.clone_tables:q} {input.type_tables:q}"
        " --checksums {input.checksums:q} --model {input.model:q} --output {output:q}"
