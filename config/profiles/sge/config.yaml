# Grid Engine. To name a queue or a project, copy this folder and add its option in submit.sh.
executor: cluster-generic
cluster-generic-submit-cmd: submit.sh
cluster-generic-status-cmd: status.sh # without it, a killed job is never noticed
cluster-generic-cancel-cmd: qdel
jobs: 100
local-cores: 2
retries: 2 # each retry doubles the job's memory and time
latency-wait: 60
