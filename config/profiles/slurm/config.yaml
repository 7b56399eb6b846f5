# Give the account and partition when you run: --default-resources slurm_account=lab slurm_partition=short
executor: slurm
jobs: 100
local-cores: 2
retries: 2 # each retry doubles the job's memory and time
latency-wait: 60
slurm-status-command: squeue # sacct hangs on a cluster without an accounting database
slurm-init-seconds-before-status-checks: 10
