CHAIN = SamplingFiles(PLAN, "sample_chain")
DIAGNOSE = SamplingFiles(PLAN, "diagnose_chains")


rule sample_chain:
    input:
        model=CHAIN.output_of("compile_model", "model.json"),
        data=CHAIN.output_of("aggregate_counts", "stan_data.json"),
        earlier_chain=CHAIN.earlier_chain,
        earlier_diagnosis=CHAIN.earlier_diagnosis,
        settings=CHAIN.settings,
    output:
        CHAIN.output("attempt.{round}/chain-{number}.npz"),
    log:
        CHAIN.log("{round}", "{number}"),
    benchmark:
        CHAIN.benchmark("{round}", "{number}")
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(600, per_input_mb=120, times=CHAIN.chain_length),
        runtime=request(20, per_input_mb=20, times=CHAIN.chain_length),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step sample-chain --settings {input.settings:q} --log {log:q}"
        " --model {input.model:q} --data {input.data:q}"
        " --earlier-chain {input.earlier_chain:q} --earlier-diagnosis {input.earlier_diagnosis:q}"
        " --attempt {wildcards.round} --chain {wildcards.number} --output {output:q}"


checkpoint diagnose_chains:
    input:
        study=DIAGNOSE.output_of("aggregate_counts", "study.json"),
        chains=lambda wildcards: DIAGNOSE.chains(wildcards, wildcards.round),
        settings=DIAGNOSE.settings,
    output:
        DIAGNOSE.output("attempt.{round}/diagnosis.zip"),
    log:
        DIAGNOSE.log("{round}"),
    benchmark:
        DIAGNOSE.benchmark("{round}")
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(800, per_input_mb=8),
        runtime=request(15, per_input_mb=0.05),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step diagnose-chains --settings {input.settings:q} --log {log:q}"
        " --study {input.study:q} --chains {input.chains:q} --attempt {wildcards.round} --output {output:q}"
