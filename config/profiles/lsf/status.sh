#!/bin/sh
# Prints running, success or failed for the job whose ID is $1. A job counts as running until the scheduler says
# otherwise. One that it has forgotten is a success here, as Snakemake then looks for the job's outputs.
case $(bjobs -noheader -o stat "$1" 2>&1) in
    DONE* | *"is not found"*) echo success ;;
    EXIT* | ZOMBI*) echo failed ;;
    *) echo running ;;
esac
