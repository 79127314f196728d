"""Config to validated cases and jobs. Runs on every start of Snakemake, so it imports little."""
