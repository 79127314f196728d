# All that needs the network runs where Snakemake does: a cluster's nodes may have none.


rule prepare:
    """Every environment and model, and no measurement."""
    input:
        *plan.environments,
        *plan.models,
    localrule: True


rule environment:
    """Lock one version if it has no lock yet, and install it in the cache."""
    output:
        "results/envs/{job}.json",
    priority: 2
    localrule: True
    shell:
        "{command} environment {output:q}"


rule compile:
    """Build OpenCV from source, with the toolchain that `environment` installed."""
    input:
        ancient("results/envs/{job}.json"),
    output:
        "results/builds/{job}.json",
    threads: engine.build_cores()
    resources:
        **engine.build_resources(),
    shell:
        "{command} compile {output:q}"


rule model:
    """Generate a built-in model, and write the input tensors that every version reads."""
    output:
        "results/models/{job}/model.json",
    priority: 2
    localrule: True
    shell:
        "{command} model {output:q}"
