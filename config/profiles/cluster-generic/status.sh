#!/bin/sh
# Prints running, success or failed for the job whose ID is given.
job=${1%%;*}
state=$(squeue --noheader --states=all --format=%T --jobs="$job" 2>/dev/null)
[ -n "$state" ] || state=$(sacct --noheader --allocations --parsable2 --format=State --jobs="$job" 2>/dev/null)
case $state in
    COMPLETED) echo success ;;
    PENDING | CONFIGURING | RUNNING | COMPLETING | SUSPENDED | REQUEUE* | RESIZING) echo running ;;
    *) echo failed ;;
esac
