# `--profile profiles/slurm`. The account, partitions and GPU type go under `slurm:` in your config.
executor: slurm
jobs: 50
local-cores: 4 # for downloads, judging and the report, on the login node
retries: 2 # each with twice the memory and time
latency-wait: 60
slurm-requeue: true # after pre-emption
slurm-status-command: squeue # sacct hangs where there is no accounting
slurm-init-seconds-before-status-checks: 5
