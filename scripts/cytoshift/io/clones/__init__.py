"""The tables of a clone analysis, matched to the cells and genes of its matrix."""
