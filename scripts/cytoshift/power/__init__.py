"""How many samples, cells and reads are needed."""
