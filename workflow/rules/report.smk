rule bundle:
    """Stands for many results: Snakemake's time to start a job grows with the square of its inputs."""
    input:
        engine.bundle,
    output:
        touch(folder.bundles / "{first}"),
    localrule: True


checkpoint judge:
    """Measurements to findings, and the list of jobs that explain the regressions."""
    input:
        engine.bundles(),
        ancient([*plan.environments, *plan.models]),
    output:
        folder.judged,
        folder.agenda,
    localrule: True
    shell:
        "{command} judge {output[0]:q}"


rule explain:
    """Try the switches of a version that regressed, or find its guilty node."""
    input:
        ancient(engine.needs),
    output:
        "results/{kind}/{job}.json",
    log:
        "results/{kind}/{job}.log",
    wildcard_constraints:
        kind="switches|nodes",
    threads: engine.threads
    resources:
        **engine.resources(),
    shell:
        "{command} explain {output:q}"


def explanations(wildcards):
    checkpoints.judge.get()
    return engine.explanations()


rule report:
    """The findings, for people and for programs."""
    input:
        folder.judged,
        explanations,
    output:
        folder.summary,
        reports,
    localrule: True
    shell:
        "{command} report {output[0]:q}"
