#!/bin/sh
# Cancels your jobs of the results folder whose jobs are named $1.
qselect -u "$(id -un)" -N "$1" | xargs -r qdel
