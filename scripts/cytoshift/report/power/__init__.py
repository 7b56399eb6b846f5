"""The section on power."""
