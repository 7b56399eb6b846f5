rule report:
    input:
        rules.check_inputs.output,
        RUN.bundles(),
        rules.compile_model.output if RUN.config.composition else [],
        settings=OUT.settings("report"),
    output:
        OUT.root / "report.html",
        OUT.root / "provenance.json",
        OUT.root / "summary.txt",
    log:
        OUT.log("report"),
    benchmark:
        OUT.benchmark("report")
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        turns=1,
        mem_mb=request(1500),
        runtime=request(15),
    params:
        job=RUN.job("report.write"),
    shell:
        "{params.job} {input.settings:q} {log:q}"


rule finish:
    input:
        rules.report.output,
        lambda wildcards: RUN.clone_tables(checkpoints),
        settings=OUT.settings("report"),
    output:
        OUT.work / "finished",
    log:
        OUT.log("finish"),
    benchmark:
        OUT.benchmark("finish")
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        turns=1,
        mem_mb=request(200),
        runtime=request(5),
    params:
        job=RUN.job("verdict.require_convergence"),
    shell:
        "{params.job} {input.settings:q} {log:q}"
