# Every other step needs its settings, which are written only once the inputs have passed the check.

CHECK = RuleFiles(PLAN, "check_inputs")
CHECK_SETTINGS = RUN.new_settings(PLAN.of_rule("check_inputs"))
STEP_SETTINGS = RUN.new_settings([step for step in PLAN.steps if step.rule != "check_inputs"])


rule write_check_settings:
    output:
        list(CHECK_SETTINGS),
    log:
        RUN.paths.log("write_settings", "check"),
    priority: 3
    localrule: True
    conda:
        ENVIRONMENT
    params:
        files=lambda wildcards: CHECK_SETTINGS,
    script:
        "../scripts/write_settings.py"


rule check_inputs:
    input:
        CHECK.user_files,
        settings=CHECK.settings,
    output:
        CHECK.output("checksums.json"),
    log:
        CHECK.log(),
    benchmark:
        CHECK.benchmark()
    priority: 3
    retries: 0
    localrule: fits_head_node(PLAN.step("check_inputs").files)
    conda:
        ENVIRONMENT
    resources:
        mem_mb=request(1000, per_input_mb=20, most=4000),
        runtime=request(15, per_input_mb=0.02),
    params:
        cytoshift=RUN.command,
    shell:
        "{params.cytoshift} step check-inputs --settings {input.settings:q} --log {log:q}"
        " --known-checksums {input.settings:q} --output {output:q}"


rule write_settings:
    input:
        rules.check_inputs.output,
    output:
        list(STEP_SETTINGS),
    log:
        RUN.paths.log("write_settings", "steps"),
    priority: 3
    localrule: True
    conda:
        ENVIRONMENT
    params:
        files=lambda wildcards: STEP_SETTINGS,
    script:
        "../scripts/write_settings.py"
