#!/bin/sh
# Submits the job script $1, and prints only the job's ID.
asked() { sed -n "s/^# properties = .*\"$1\": \([0-9]*\).*/\1/p" "$script"; }
script=$1 name=${CYTOSHIFT_JOB_NAME:-cytoshift}
megabytes=$(asked mem_mb) minutes=$(asked runtime)

for _ in $(seq 120); do
    said=$(sbatch --parsable --job-name="$name" --mem="$megabytes" --time="$minutes" \
        --output=.snakemake/cluster-%j.log "$script" 2>&1) && echo "$said" | tail -n 1 && exit
    case $said in
        *"Unable to contact"* | *"timed out"* | *"temporarily unable"*) sleep 5 ;; # the controller will be back
        *) break ;;
    esac
done
echo "$said"
exit 1
