"""Clones against cell types and conditions. Neither analysis needs an expression matrix."""
