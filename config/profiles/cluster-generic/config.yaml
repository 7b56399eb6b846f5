# The pattern for any scheduler, shown with Slurm's commands. For another, copy this folder and change its scripts.
executor: cluster-generic
cluster-generic-submit-cmd: submit.sh
cluster-generic-status-cmd: status.sh # without it, a killed job is never noticed
cluster-generic-cancel-cmd: scancel
jobs: 100
local-cores: 2
retries: 2 # each retry doubles the job's memory and time
latency-wait: 60
