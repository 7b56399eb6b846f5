rule store_counts:
    input:
        lambda wildcards: RUN.files(RUN.config.clones, MatrixInputs),
        settings=OUT.settings("store"),
    output:
        OUT.store,
    log:
        OUT.log("store_counts"),
    benchmark:
        OUT.benchmark("store_counts")
    priority: 2
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        turns=ALL_TURNS,
        mem_mb=request(1000, per_input_mb=0.1, most=4000),
        runtime=request(15, per_input_mb=0.02),
    params:
        job=RUN.job("clone_inputs.store"),
    shell:
        "{params.job} {input.settings:q} {log:q}"


rule estimate_dispersions:
    input:
        OUT.store,
        lambda wildcards: RUN.files(RUN.config.clones, DispersionJob),
        settings=OUT.settings("dispersion"),
    output:
        OUT.clones("dispersion.tsv"),
        OUT.clone_work("dispersion.parquet"),
    log:
        OUT.log("estimate_dispersions"),
    benchmark:
        OUT.benchmark("estimate_dispersions")
    conda:
        ENVIRONMENT
    resources:
        turns=1,
        mem_mb=request(1200, per_input_mb=0.06, most=4000),
        runtime=request(15, per_input_mb=0.002),
    params:
        job=RUN.job("clone_inputs.dispersion"),
    shell:
        "{params.job} {input.settings:q} {log:q}"


rule list_pairs:
    input:
        OUT.store,
        lambda wildcards: RUN.files(RUN.config.clones, PairsJob),
        settings=OUT.settings("pairs"),
    output:
        OUT.clone_work("plan.zip"),
        OUT.clone_work("plan.npz"),
    log:
        OUT.log("list_pairs"),
    benchmark:
        OUT.benchmark("list_pairs")
    conda:
        ENVIRONMENT
    resources:
        turns=1,
        mem_mb=request(1200, per_input_mb=0.5, most=4000),
        runtime=request(15),
    params:
        job=RUN.job("clone_inputs.pairs"),
    shell:
        "{params.job} {input.settings:q} {log:q}"
