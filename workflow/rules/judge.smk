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


# Where outputs differ: how far rounding alone moves them, and which version is right.
use rule outputs as cross_check with:
    wildcard_constraints:
        step="cross_check",


checkpoint rejudge:
    """The verdicts again, with what the cross-checks found."""
    input:
        engine.cross_checked(checkpoints),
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
