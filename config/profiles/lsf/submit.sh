#!/bin/sh
# Submits the job script $1, and prints only the job's ID.
asked() { sed -n "s/^# properties = .*\"$1\": \([0-9]*\).*/\1/p" "$script"; }
script=$1 name=${CYTOSHIFT_JOB_NAME:-cytoshift}
megabytes=$(asked mem_mb) minutes=$(asked runtime)

# Without its unit, memory would be in the site's, which may be KB or GB. bsub waits for a silent server by itself.
said=$(bsub -J "$name" -W "$minutes" -M "${megabytes}MB" -R "rusage[mem=${megabytes}MB]" \
    -o .snakemake/cluster-%J.log <"$script" 2>&1) || { echo "$said" && exit 1; }
echo "$said" | sed -n 's/^Job <\([0-9]*\)>.*/\1/p'
