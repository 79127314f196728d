# Try the switches of a version that regressed.
use rule outputs as workarounds with:
    wildcard_constraints:
        step="workarounds",


# Find the node at which a version fails, or first gives other values.
use rule outputs as nodes with:
    wildcard_constraints:
        step="nodes",


# Run the models of a program that regressed, each one alone.
use rule outputs as loaded_models with:
    wildcard_constraints:
        step="loaded_models",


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
