rule model_clone_power:
    input:
        OUT.store if RUN.config.clones else [],
        settings=OUT.settings("clone_power_model"),
    output:
        OUT.work / "power" / "model.npz",
    log:
        OUT.log("model_clone_power"),
    benchmark:
        OUT.benchmark("model_clone_power")
    conda:
        ENVIRONMENT
    resources:
        turns=1,
        mem_mb=request(1200, per_input_mb=0.06, most=4000),
        runtime=request(15, per_input_mb=0.005),
    params:
        job=RUN.job("power.clone_model"),
    shell:
        "{params.job} {input.settings:q} {log:q}"


rule simulate_clone_power:
    input:
        rules.model_clone_power.output,
        settings=OUT.settings("clone_power"),
    output:
        OUT.power_part("clones", "{number}"),
    log:
        OUT.log("simulate_clone_power", "{number}"),
    benchmark:
        OUT.benchmark("simulate_clone_power", "{number}")
    conda:
        ENVIRONMENT
    resources:
        turns=1,
        mem_mb=request(2000),
        runtime=request(20),
    params:
        job=RUN.job("power.clones"),
    shell:
        "{params.job} {input.settings:q} {log:q} {wildcards.number}"


rule summarise_clone_power:
    input:
        [OUT.power_part("clones", number) for number in range(len(RUN.config.power.clones.scenarios))],
        settings=OUT.settings("clone_power_summary"),
    output:
        [OUT.power(f"clones{table}") for table in ("", "_by_depth", "_by_expression", "_false_calls")],
        OUT.bundle("clones_power"),
    log:
        OUT.log("summarise_clone_power"),
    benchmark:
        OUT.benchmark("summarise_clone_power")
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        turns=1,
        mem_mb=request(800),
        runtime=request(10),
    params:
        job=RUN.job("power.clone_summary"),
    shell:
        "{params.job} {input.settings:q} {log:q}"
