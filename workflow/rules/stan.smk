# Fetching needs the head node's network, and compiling needs more memory than a head node may have.

from cytoshift.composition.fit.cmdstan import is_compiled

FETCH = RuleFiles(PLAN, "fetch_cmdstan")
COMPILE = RuleFiles(PLAN, "compile_model")


rule fetch_cmdstan:
    input:
        settings=FETCH.settings,
    output:
        FETCH.output("cmdstan.json"),
    log:
        FETCH.log(),
    benchmark:
        FETCH.benchmark()
    priority: 1
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(1000),
        runtime=request(30),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step fetch-cmdstan --settings {input.settings:q} --log {log:q}" " --output {output:q}"


rule compile_model:
    input:
        cmdstan=COMPILE.output_of("fetch_cmdstan", "cmdstan.json"),
        settings=COMPILE.settings,
    output:
        model=COMPILE.output("model.json"),
    log:
        COMPILE.log(),
    benchmark:
        COMPILE.benchmark()
    priority: 1
    localrule: is_compiled(RUN.config.cmdstan)
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(4000),
        runtime=request(30),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step compile-model --settings {input.settings:q} --log {log:q}"
        " --cmdstan {input.cmdstan:q} --model {output.model:q}"
