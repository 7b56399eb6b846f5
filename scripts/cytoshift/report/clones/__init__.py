"""The section on gene expression in clones or under guides."""
