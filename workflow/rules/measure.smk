# One rule for each probe. `models` is a model, or `prelu+3` for that model and the three after it.


rule outputs:
    """What one version computes, and whether it runs at all."""
    input:
        engine.inputs("outputs"),
    output:
        "results/jobs/outputs/{version}/{target}/{models}.txt",
    log:
        "results/logs/outputs/{version}/{target}/{models}.log",
    benchmark:
        "results/logs/outputs/{version}/{target}/{models}.tsv"
    priority: 1
    group:
        engine.group
    threads: engine.threads("outputs")
    resources:
        **engine.resources("outputs"),
    params:
        job=engine.command,
    shell:
        "{params.job} measure {output:q} {log:q}"


rule memory:
    """The peak memory of each phase, in fresh processes."""
    input:
        engine.inputs("memory"),
    output:
        "results/jobs/memory/{version}/{target}/{models}.txt",
    log:
        "results/logs/memory/{version}/{target}/{models}.log",
    benchmark:
        "results/logs/memory/{version}/{target}/{models}.tsv"
    priority: 1
    group:
        engine.group
    threads: engine.threads("memory")
    resources:
        **engine.resources("memory"),
    params:
        job=engine.command,
    shell:
        "{params.job} measure {output:q} {log:q}"


rule leak:
    """Whether memory keeps growing over many inferences and loads."""
    input:
        engine.inputs("leak"),
    output:
        "results/jobs/leak/{version}/{target}/{models}.txt",
    log:
        "results/logs/leak/{version}/{target}/{models}.log",
    benchmark:
        "results/logs/leak/{version}/{target}/{models}.tsv"
    priority: 1
    group:
        engine.group
    threads: engine.threads("leak")
    resources:
        **engine.resources("leak"),
    params:
        job=engine.command,
    shell:
        "{params.job} measure {output:q} {log:q}"


rule layers:
    """Each layer's time, from the framework's profiler."""
    input:
        engine.inputs("layers"),
    output:
        "results/jobs/layers/{version}/{target}/{models}.txt",
    log:
        "results/logs/layers/{version}/{target}/{models}.log",
    benchmark:
        "results/logs/layers/{version}/{target}/{models}.tsv"
    priority: 1
    group:
        engine.group
    threads: engine.threads("layers")
    resources:
        **engine.resources("layers"),
    params:
        job=engine.command,
    shell:
        "{params.job} measure {output:q} {log:q}"


rule batches:
    """Memory and throughput for each batch size."""
    input:
        engine.inputs("batches"),
    output:
        "results/jobs/batches/{version}/{target}/{models}.txt",
    log:
        "results/logs/batches/{version}/{target}/{models}.log",
    benchmark:
        "results/logs/batches/{version}/{target}/{models}.tsv"
    priority: 1
    group:
        engine.group
    threads: engine.threads("batches")
    resources:
        **engine.resources("batches"),
    params:
        job=engine.command,
    shell:
        "{params.job} measure {output:q} {log:q}"


rule latency:
    """Every version of one model, in turns. It runs alone, and is never grouped."""
    input:
        engine.inputs("latency"),
    output:
        "results/jobs/latency/{target}/{models}.txt",
    log:
        "results/logs/latency/{target}/{models}.log",
    benchmark:
        "results/logs/latency/{target}/{models}.tsv"
    threads: engine.threads("latency")
    resources:
        **engine.resources("latency"),
    params:
        job=engine.command,
    shell:
        "{params.job} measure {output:q} {log:q}"
