#!/bin/sh
# Prints running, success or failed for the job whose ID is $1. A job counts as running until the scheduler says
# otherwise. One that it has forgotten is a success here, as Snakemake then looks for the job's outputs.
said=$(squeue --noheader --states=all --format=%T --jobs="${1%%;*}" 2>&1) && said=${said:-COMPLETED}
case $said in
    COMPLETED | *"Invalid job id"*) echo success ;;
    FAILED | CANCELLED | TIMEOUT | OUT_OF_MEMORY | NODE_FAIL | BOOT_FAIL | DEADLINE | PREEMPTED) echo failed ;;
    *) echo running ;;
esac
