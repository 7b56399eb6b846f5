# The pattern for any scheduler, shown with Slurm's commands. For SGE, LSF or PBS, copy this folder and
# change the three commands; the submit command must print only the job's ID.
executor: cluster-generic
cluster-generic-submit-cmd: >-
  sbatch --parsable --job-name=cytoshift-{rule} --cpus-per-task={threads}
  --mem={resources.mem_mb} --time={resources.runtime} --output=.snakemake/cluster-%j.log
cluster-generic-status-cmd: status.sh # without it, a killed job is never noticed
cluster-generic-cancel-cmd: scancel
jobs: 100
local-cores: 2
retries: 2 # each retry doubles the job's memory and time
latency-wait: 60
