"""The section on cell-type abundance."""
