# Only these rules write outside work/ and logs/.

PUBLISH = RuleFiles(PLAN, "publish")
FINISH = RuleFiles(PLAN, "finish")
RESULT_SOURCES = RUN.result_sources()


rule publish:
    input:
        outputs=[output for step in PLAN.steps for output in step.published().values()],
        settings=PUBLISH.settings,
    output:
        manifest=RUN.manifest,
    log:
        PUBLISH.log(),
    benchmark:
        PUBLISH.benchmark()
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(200),
        runtime=request(15),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step publish --settings {input.settings:q} --log {log:q}"
        " --outputs {input.outputs:q} --manifest {output.manifest:q}"


# Declares each file of the results folder, so that other rules can ask for it and a deleted one comes back.
rule restore_result:
    input:
        ancient(RUN.manifest),
        origin=lambda wildcards: RESULT_SOURCES[wildcards.result],
    output:
        RUN.paths.root / "{result}",
    log:
        RUN.paths.logs / "restore_result" / "{result}.log",
    wildcard_constraints:
        result=any_of(RESULT_SOURCES),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step restore-result --origin {input.origin:q} --output {output:q} --log {log:q}"


rule finish:
    input:
        RUN.manifest,
        fits=FINISH.output_of("summarise_composition", "result.zip"),
        settings=FINISH.settings,
    output:
        FINISH.output("finished"),
    log:
        FINISH.log(),
    benchmark:
        FINISH.benchmark()
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(200),
        runtime=request(5),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step finish --settings {input.settings:q} --log {log:q}"
        " --fits {input.fits:q} --output {output:q}"
