checkpoint judge:
    """Measurements to verdicts, and the list of follow-up tasks."""
    input:
        engine.measured(checkpoints),
    output:
        engine.state.path / "judge.json",
    log:
        "results/logs/judge.log",
    localrule: True
    params:
        job=engine.command,
    shell:
        "{params.job} judge {output:q} {log:q}"


rule referees:
    """Where outputs differ: how far rounding alone moves them, and which version is right."""
    input:
        engine.inputs("referees"),
    output:
        "results/jobs/referees/{version}/{target}/{models}.txt",
    log:
        "results/logs/referees/{version}/{target}/{models}.log",
    benchmark:
        "results/logs/referees/{version}/{target}/{models}.tsv"
    threads: engine.threads("referees")
    resources:
        **engine.resources("referees"),
    params:
        job=engine.command,
    shell:
        "{params.job} measure {output:q} {log:q}"


checkpoint rejudge:
    """The verdicts again, with what the referees found."""
    input:
        engine.refereed(checkpoints),
    output:
        engine.state.path / "rejudge.json",
    log:
        "results/logs/rejudge.log",
    localrule: True
    params:
        job=engine.command,
    shell:
        "{params.job} judge {output:q} {log:q}"


rule verdicts:
    """The final verdicts, with no search for causes and no report."""
    input:
        engine.verdicts(checkpoints),
    localrule: True
