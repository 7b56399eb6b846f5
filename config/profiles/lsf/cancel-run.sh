#!/bin/sh
# Cancels your jobs of the results folder whose jobs are named $1.
bkill -J "$1" 0
