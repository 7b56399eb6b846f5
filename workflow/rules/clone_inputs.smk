STORE = RuleFiles(PLAN, "store_counts")
DISPERSIONS = RuleFiles(PLAN, "estimate_dispersions")
PAIRS = RuleFiles(PLAN, "list_pairs")


rule store_counts:
    input:
        STORE.user_files,
        settings=STORE.settings,
    output:
        counts=STORE.output("counts.bin"),
        index=STORE.output("counts.npz"),
    log:
        STORE.log(),
    benchmark:
        STORE.benchmark()
    priority: 2
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(1000, per_input_mb=0.1, most=4000),
        runtime=request(15, per_input_mb=0.02),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step store-counts --settings {input.settings:q} --log {log:q}"
        " --counts {output.counts:q} --index {output.index:q}"


rule estimate_dispersions:
    input:
        DISPERSIONS.user_files,
        store=DISPERSIONS.outputs_of("store_counts", ["counts.bin", "counts.npz"]),
        settings=DISPERSIONS.settings,
    output:
        dispersions=DISPERSIONS.output("dispersions.parquet"),
        tables=directory(DISPERSIONS.output("tables")),
    log:
        DISPERSIONS.log(),
    benchmark:
        DISPERSIONS.benchmark()
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(1200, per_input_mb=0.12, most=4000),
        runtime=request(15, per_input_mb=0.004),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step estimate-dispersions --settings {input.settings:q} --log {log:q}"
        " --store {input.store:q} --dispersions {output.dispersions:q} --tables {output.tables:q}"


rule list_pairs:
    input:
        PAIRS.user_files,
        store=PAIRS.outputs_of("store_counts", ["counts.bin", "counts.npz"]),
        called=PAIRS.output_of("call_assignments", "tables"),
        settings=PAIRS.settings,
    output:
        plan=directory(PAIRS.output("plan")),
    log:
        PAIRS.log(),
    benchmark:
        PAIRS.benchmark()
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(1200, per_input_mb=1, most=4000),
        runtime=request(15),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step list-pairs --settings {input.settings:q} --log {log:q}"
        " --store {input.store:q} --called {input.called:q} --plan {output.plan:q}"
