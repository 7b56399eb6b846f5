# These come first in priority, as more of the composition's jobs wait on each other.

AGGREGATE = RuleFiles(PLAN, "aggregate_counts")
SUMMARISE = SamplingFiles(PLAN, "summarise_composition")


rule aggregate_counts:
    input:
        AGGREGATE.user_files,
        settings=AGGREGATE.settings,
    output:
        study=AGGREGATE.output("study.json"),
        data=AGGREGATE.output("stan_data.json"),
        tables=directory(AGGREGATE.output("tables")),
    log:
        AGGREGATE.log(),
    benchmark:
        AGGREGATE.benchmark()
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(1000, per_input_mb=30, most=16000),
        runtime=request(15),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step aggregate-counts --settings {input.settings:q} --log {log:q}"
        " --study {output.study:q} --data {output.data:q} --tables {output.tables:q}"


rule summarise_composition:
    input:
        diagnosis=lambda wildcards: SUMMARISE.accepted(wildcards, checkpoints.diagnose_chains).diagnosis,
        chains=lambda wildcards: SUMMARISE.accepted(wildcards, checkpoints.diagnose_chains).chains,
        study=SUMMARISE.output_of("aggregate_counts", "study.json"),
        settings=SUMMARISE.settings,
    output:
        tables=directory(SUMMARISE.output("tables")),
        result=SUMMARISE.output("result.zip"),
    log:
        SUMMARISE.log(),
    benchmark:
        SUMMARISE.benchmark()
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(800, per_input_mb=10),
        runtime=request(15, per_input_mb=0.05),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step summarise-composition --settings {input.settings:q} --log {log:q}"
        " --study {input.study:q} --chains {input.chains:q} --diagnosis {input.diagnosis:q}"
        " --tables {output.tables:q} --result {output.result:q}"
