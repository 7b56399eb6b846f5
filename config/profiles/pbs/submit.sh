#!/bin/sh
# Submits the job script $1, and prints only the job's ID.
asked() { sed -n "s/^# properties = .*\"$1\": \([0-9]*\).*/\1/p" "$script"; }
script=$1 name=${CYTOSHIFT_JOB_NAME:-cytoshift}
megabytes=$(asked mem_mb) minutes=$(asked runtime)

for _ in $(seq 120); do
    said=$(qsub -V -S /bin/sh -j oe -o "$PWD/.snakemake/" -N "$name" -l "select=1:ncpus=1:mem=${megabytes}mb" \
        -l "walltime=$((minutes / 60)):$((minutes % 60)):00" "$script" 2>&1) && echo "$said" | tail -n 1 && exit
    case $said in
        *"cannot connect to server"*) sleep 5 ;; # it will be back
        *) break ;;
    esac
done
echo "$said"
exit 1
