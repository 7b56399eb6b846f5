#!/bin/sh
# Prints running, success or failed for the job whose ID is $1. A job counts as running until the scheduler says
# otherwise. One that it has forgotten is a success here, as Snakemake then looks for the job's outputs.
said=$(qstat -f "$1" 2>&1)
case $said in
    *"Job has finished"*) said=$(qstat -x -f "$1" 2>&1) ;; # the server keeps a history
esac
case $said in
    *"Unknown Job Id"* | *"job_state = F"*"Exit_status = 0"*) echo success ;;
    *"job_state = F"*) echo failed ;;
    *) echo running ;;
esac
