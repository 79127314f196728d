# All that needs the network runs where Snakemake does: a cluster's nodes may have none.


rule prepare:
    """Every environment and model, and no measurement."""
    input:
        engine.prepared,
    localrule: True


rule environment:
    """Install one version's lock in the cache."""
    output:
        "results/jobs/environment/{version}.txt",
    log:
        "results/logs/environment/{version}.log",
    priority: 3
    localrule: True
    params:
        job=engine.command,
    shell:
        "{params.job} environment {output:q} {log:q}"


rule compile:
    """Build a version from source, with the toolchain that `environment` installed."""
    input:
        "results/jobs/environment/{version}.txt",
    output:
        "results/jobs/compile/{version}.txt",
    log:
        "results/logs/compile/{version}.log",
    threads: engine.build_cores
    resources:
        **engine.build_resources(),
    params:
        job=engine.command,
    shell:
        "{params.job} compile {output:q} {log:q}"


rule model:
    """Generate built-in models, and write the input tensors that every version reads."""
    output:
        "results/jobs/model/{models}.txt",
    log:
        "results/logs/model/{models}.log",
    priority: 3
    localrule: True
    params:
        job=engine.command,
    shell:
        "{params.job} model {output:q} {log:q}"


rule charts:
    """Bundle the script that draws the report's charts, while the environments download."""
    output:
        "results/jobs/charts/script.txt",
    log:
        "results/logs/charts.log",
    priority: 3
    localrule: True
    params:
        job=engine.command,
    shell:
        "{params.job} charts {output:q} {log:q}"
