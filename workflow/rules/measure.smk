rule probe:
    """One probe of one model, version and target."""
    input:
        ancient(engine.needs),
    output:
        "results/{kind}/{job}.json",
    log:
        "results/{kind}/{job}.log",
    wildcard_constraints:
        kind="outputs|memory|leak|layers|batches",
    priority: 1
    group:
        engine.group
    threads: engine.threads
    resources:
        **engine.resources(),
    shell:
        "{command} measure {output:q}"


rule timing:
    """Every version of one model and target, in turns. It runs alone, and is never grouped."""
    input:
        ancient(engine.needs),
    output:
        "results/{kind}/{job}.json",
    log:
        "results/{kind}/{job}.log",
    wildcard_constraints:
        kind="latency",
    threads: engine.threads
    resources:
        **engine.resources(),
    shell:
        "{command} measure {output:q}"
