rule simulate_composition_power:
    input:
        [] if RUN.config.pilot is None else OUT.bundle("composition", RUN.config.pilot),
        settings=OUT.settings("composition_power"),
    output:
        OUT.power_part("composition", "{number}"),
    log:
        OUT.log("simulate_composition_power", "{number}"),
    benchmark:
        OUT.benchmark("simulate_composition_power", "{number}")
    conda:
        ENVIRONMENT
    resources:
        turns=1,
        mem_mb=request(800),
        runtime=request(60),
    params:
        job=RUN.job("power.composition"),
    shell:
        "{params.job} {input.settings:q} {log:q} {wildcards.number}"


rule summarise_composition_power:
    input:
        [OUT.power_part("composition", number) for number in RUN.config.power.composition.samples],
        settings=OUT.settings("composition_power_summary"),
    output:
        OUT.power("composition"),
        OUT.bundle("composition_power"),
    log:
        OUT.log("summarise_composition_power"),
    benchmark:
        OUT.benchmark("summarise_composition_power")
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        turns=1,
        mem_mb=request(800),
        runtime=request(10),
    params:
        job=RUN.job("power.composition_summary"),
    shell:
        "{params.job} {input.settings:q} {log:q}"
