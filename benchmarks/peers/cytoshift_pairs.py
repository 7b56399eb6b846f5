"""Prints the CPU and wall seconds of `compare_clones`, in memory and after a warm-up, in any version of cytoshift.

Its arguments are an .h5ad, the keywords as JSON, and optionally the tables of assignments and of pairs.
"""

import json
import sys
import time

import anndata
import pandas as pd

import cytoshift

path, keys, *tables = sys.argv[1:]
adata = anndata.read_h5ad(path)
assignments, pairs = map(pd.read_csv, tables) if tables else (None, "all")

cytoshift.compare_clones(adata[:, :50].copy(), assignments, "all", **json.loads(keys))
cpu, wall = time.process_time(), time.perf_counter()
cytoshift.compare_clones(adata, assignments, pairs, **json.loads(keys))
print(time.process_time() - cpu, time.perf_counter() - wall)
