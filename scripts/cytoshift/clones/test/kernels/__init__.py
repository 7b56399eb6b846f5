"""The compiled inner loops. Each works on one gene, spread over a vector of all cells."""
