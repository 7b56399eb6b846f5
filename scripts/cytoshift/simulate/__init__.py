"""Simulated studies, and the power analyses that are built on them."""
