"""Prints the CPU seconds of illico's test of every target in an .h5ad, in memory and after a warm-up.

Its arguments are the file, the number of threads, `warm` or `cold`, and optionally the controls' name. A cold run has
no warm-up, and is meant to be timed as a whole. Scaling the counts is left out of the CPU seconds.
"""

import sys
import time
from itertools import pairwise

import anndata
from illico import asymptotic_wilcoxon

path, threads, start_from, *controls = sys.argv[1:]
adata = anndata.read_h5ad(path)
values = adata.X.data
for first, stop in pairwise(adata.X.indptr.tolist()):
    values[first:stop] *= 10_000 / values[first:stop].sum()

for chosen in [adata[:, :50].copy(), adata] if start_from == "warm" else [adata]:
    start = time.process_time()
    asymptotic_wilcoxon(chosen, False, "clone", next(iter(controls), None), n_threads=int(threads))
print(time.process_time() - start)
