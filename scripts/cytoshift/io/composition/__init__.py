"""Counts of cell types, and the covariates of their samples."""
