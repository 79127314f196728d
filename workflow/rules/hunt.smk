# A hunt's two steps before the probes. From there on, its suspects are ordinary models.


rule search:
    """One shard: generates models, screens them on every version, and shrinks those that differ."""
    input:
        engine.inputs("search"),
    output:
        "results/jobs/search/{version}/{target}/{models}.txt",
    log:
        "results/logs/search/{version}/{target}/{models}.log",
    benchmark:
        "results/logs/search/{version}/{target}/{models}.tsv"
    threads: engine.threads("search")
    resources:
        **engine.resources("search"),
    params:
        job=engine.command,
    shell:
        "{params.job} measure {output:q} {log:q}"


checkpoint suspects:
    """Merges what the shards found into one model for each cause."""
    input:
        engine.searched,
    output:
        engine.state.path / "suspects.json",
    log:
        "results/logs/suspects.log",
    localrule: True
    params:
        job=engine.command,
    shell:
        "{params.job} suspects {output:q} {log:q}"
