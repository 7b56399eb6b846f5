SHARD = RuleFiles(PLAN, "test_shard")
GATHER = RuleFiles(PLAN, "gather_shards")
NULLS = RuleFiles(PLAN, "check_nulls")
SHARDS = range(PLAN.step("test_shard").settings["shard_count"])


rule test_shard:
    input:
        store=SHARD.outputs_of("store_counts", ["counts.bin", "counts.npz"]),
        plan=SHARD.output_of("list_pairs", "plan"),
        dispersions=SHARD.output_of("estimate_dispersions", "dispersions.parquet"),
        settings=SHARD.settings,
    output:
        pairs=SHARD.output("pairs-{number}.arrow"),
        alterations=SHARD.output("alterations-{number}.arrow"),
    log:
        SHARD.log("{number}"),
    benchmark:
        SHARD.benchmark("{number}")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(1200, per_input_mb=0.12, most=4000),
        runtime=request(20, per_input_mb=0.02),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step test-shard --settings {input.settings:q} --log {log:q}"
        " --store {input.store:q} --plan {input.plan:q} --dispersions {input.dispersions:q}"
        " --shard {wildcards.number} --pairs {output.pairs:q} --alterations {output.alterations:q}"


rule gather_shards:
    input:
        store=GATHER.outputs_of("store_counts", ["counts.bin", "counts.npz"]),
        plan=GATHER.output_of("list_pairs", "plan"),
        dispersions=GATHER.output_of("estimate_dispersions", "dispersions.parquet"),
        pairs=GATHER.outputs_of("test_shard", expand("pairs-{number}.arrow", number=SHARDS)),
        alterations=GATHER.outputs_of("test_shard", expand("alterations-{number}.arrow", number=SHARDS)),
        settings=GATHER.settings,
    output:
        tables=directory(GATHER.output("tables")),
        result=GATHER.output("result.zip"),
    log:
        GATHER.log(),
    benchmark:
        GATHER.benchmark()
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(1400, per_input_mb=2, most=16000, of="pairs"),
        runtime=request(15, per_input_mb=0.005),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step gather-shards --settings {input.settings:q} --log {log:q}"
        " --store {input.store:q} --plan {input.plan:q} --dispersions {input.dispersions:q}"
        " --pairs {input.pairs:q} --alterations {input.alterations:q} --tables {output.tables:q} --result {output.result:q}"


rule check_nulls:
    input:
        store=NULLS.outputs_of("store_counts", ["counts.bin", "counts.npz"]),
        plan=NULLS.output_of("list_pairs", "plan"),
        dispersions=NULLS.output_of("estimate_dispersions", "dispersions.parquet"),
        settings=NULLS.settings,
    output:
        tables=directory(NULLS.output("tables")),
        result=NULLS.output("result.zip"),
    log:
        NULLS.log(),
    benchmark:
        NULLS.benchmark()
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(1200, per_input_mb=0.12, most=4000),
        runtime=request(15, per_input_mb=0.004),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step check-nulls --settings {input.settings:q} --log {log:q}"
        " --store {input.store:q} --plan {input.plan:q} --dispersions {input.dispersions:q}"
        " --tables {output.tables:q} --result {output.result:q}"


if PLAN.config.clones.by:
    TYPES = RuleFiles(PLAN, "compare_cell_types")
    # With all pairs, the table has a row for each clone, gene and type, and far outweighs the counts.
    MEMORY_BY_TYPE = 30 if PLAN.config.clones.pairs == "all" else 1

    rule compare_cell_types:
        input:
            store=TYPES.outputs_of("store_counts", ["counts.bin", "counts.npz"]),
            plan=TYPES.output_of("list_pairs", "plan"),
            dispersions=TYPES.output_of("estimate_dispersions", "dispersions.parquet"),
            settings=TYPES.settings,
        output:
            tables=directory(TYPES.output("tables")),
            result=TYPES.output("result.zip"),
        log:
            TYPES.log(),
        benchmark:
            TYPES.benchmark()
        conda:
            ENVIRONMENT
        resources:
            mem_mb=request(2000, per_input_mb=MEMORY_BY_TYPE, most=32000),
            runtime=request(30, per_input_mb=0.06),
        params:
            cytoshift=RUN.command,
        shell:
            "{params.cytoshift} step compare-cell-types --settings {input.settings:q} --log {log:q}"
            " --store {input.store:q} --plan {input.plan:q} --dispersions {input.dispersions:q}"
            " --tables {output.tables:q} --result {output.result:q}"
