#!/bin/sh
# Submits the job script $1, and prints only the job's ID.
asked() { sed -n "s/^# properties = .*\"$1\": \([0-9]*\).*/\1/p" "$script"; }
script=$1 name=${CYTOSHIFT_JOB_NAME:-cytoshift}
megabytes=$(asked mem_mb) minutes=$(asked runtime)

# h_vmem limits address space, of which Python reserves about 2 GB more than it uses.
for _ in $(seq 120); do
    said=$(qsub -terse -cwd -V -S /bin/sh -j y -o .snakemake/ -N "$name" \
        -l "h_vmem=$((megabytes + 2000))M,h_rt=$((minutes * 60))" "$script" 2>&1) && echo "$said" | tail -n 1 && exit
    case $said in
        *commlib* | *"unable to contact"* | *"unable to send"*) sleep 5 ;; # qmaster will be back
        *) break ;;
    esac
done
echo "$said"
exit 1
