rule workarounds:
    """Try the switches of a version that regressed."""
    input:
        engine.inputs("workarounds"),
    output:
        "results/jobs/workarounds/{version}/{target}/{models}.txt",
    log:
        "results/logs/workarounds/{version}/{target}/{models}.log",
    benchmark:
        "results/logs/workarounds/{version}/{target}/{models}.tsv"
    threads: engine.threads("workarounds")
    resources:
        **engine.resources("workarounds"),
    params:
        job=engine.command,
    shell:
        "{params.job} measure {output:q} {log:q}"


rule nodes:
    """Find the node at which a version fails, or first gives other values."""
    input:
        engine.inputs("nodes"),
    output:
        "results/jobs/nodes/{version}/{target}/{models}.txt",
    log:
        "results/logs/nodes/{version}/{target}/{models}.log",
    benchmark:
        "results/logs/nodes/{version}/{target}/{models}.tsv"
    threads: engine.threads("nodes")
    resources:
        **engine.resources("nodes"),
    params:
        job=engine.command,
    shell:
        "{params.job} measure {output:q} {log:q}"


rule report:
    """The findings, for people and for programs."""
    input:
        engine.explained(checkpoints),
    output:
        engine.state.summary,
        [path for path in engine.reports.values() if not path.endswith(".html")],
        page=report(engine.reports["report_html"], category="inferdiff"),
    log:
        "results/logs/report.log",
    localrule: True
    params:
        job=engine.command,
    shell:
        "{params.job} report {output.page:q} {log:q}"
