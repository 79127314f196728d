include: "workflow/Snakefile"


# Snakemake takes the default target only from the first file.
rule default:
    default_target: True
    input:
        rules.all.input,
    localrule: True
