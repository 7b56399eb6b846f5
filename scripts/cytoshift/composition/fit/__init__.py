"""Sampling with Stan, and whether the chains converged."""
