# A hunt's two steps before the probes. From there on, its suspects are ordinary models.


# One shard: generates models, screens them on every version, and shrinks those that differ.
use rule outputs as search with:
    wildcard_constraints:
        step="search",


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
