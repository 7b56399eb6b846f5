#!/bin/sh
# Cancels your jobs of the results folder whose jobs are named $1.
# Snakemake's plugin adds an ID of its own to the name.
squeue --noheader --user="$(id -un)" --format="%A %j" | awk -v name="$1_" 'index($2, name) == 1 { print $1 }' |
    xargs -r scancel
