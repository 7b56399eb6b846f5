#!/bin/sh
# Prints running, success or failed for the job whose ID is $1. A job counts as running until the scheduler says
# otherwise. One that it has forgotten is a success here, as Snakemake then looks for the job's outputs.
listed=$(qstat -u "$(id -un)" 2>/dev/null) || { echo running && exit; }
case $(echo "$listed" | awk -v job="$1" '$1 == job { print $5 }') in
    "") echo success ;;
    E*) qdel "$1" >/dev/null 2>&1; echo failed ;; # it would stay in the queue for ever
    *) echo running ;;
esac
