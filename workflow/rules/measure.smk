# One rule for each probe. `models` is a model, or `prelu+3` for that model and the three after it.


rule outputs:
    """What one version computes, and whether it runs at all. Every other rule that runs tasks inherits this one."""
    input:
        engine.inputs,
    output:
        "results/jobs/{step}/{version}/{target}/{models}.txt",
    log:
        "results/logs/{step}/{version}/{target}/{models}.log",
    benchmark:
        "results/logs/{step}/{version}/{target}/{models}.tsv"
    wildcard_constraints:
        step="outputs",
    priority: engine.priority
    group:
        engine.group
    threads: engine.threads
    resources:
        **engine.resources(),
    params:
        job=engine.command,
    shell:
        "{params.job} measure {output:q} {log:q}"


# The peak memory of each phase, in fresh processes.
use rule outputs as memory with:
    wildcard_constraints:
        step="memory",


# Whether memory keeps growing over many inferences and loads.
use rule outputs as leak with:
    wildcard_constraints:
        step="leak",


# Each layer's time, from the framework's profiler.
use rule outputs as layers with:
    wildcard_constraints:
        step="layers",


# Memory, throughput and outputs for each batch size.
use rule outputs as batches with:
    wildcard_constraints:
        step="batches",


# Every version of one model, in turns. It runs alone, after the other probes.
use rule outputs as latency with:
    wildcard_constraints:
        step="latency",


# The same with several callers at once: throughput, the tail, and whether each gets its own answer.
use rule outputs as concurrency with:
    wildcard_constraints:
        step="concurrency",
