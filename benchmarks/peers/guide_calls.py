"""Saves the calls of fishash, and of sceptre's mixture for the first guides. Prints fishash's warm CPU seconds."""

import sys
import time
from pathlib import Path

from pysceptre import assign_grnas_fishash, assign_grnas_mixture
from pysceptre.assignment import mixture_design_matrix
from scipy import sparse

folder, mixture_guides = Path(sys.argv[1]), int(sys.argv[2])
counts = sparse.csr_matrix(sparse.load_npz(folder / "counts.npz").T)
guides = [str(guide) for guide in range(counts.shape[0])]

assign_grnas_fishash(counts[:, :500], guides)
start = time.process_time()
called = assign_grnas_fishash(counts, guides)
seconds = time.process_time() - start
sparse.save_npz(folder / "fishash.npz", called.assigned.T)
if mixture_guides:
    design, _ = mixture_design_matrix(counts)
    called = assign_grnas_mixture(counts[:mixture_guides], guides[:mixture_guides], design)
    sparse.save_npz(folder / "mixture.npz", called.assigned.T)
print(seconds)
