import gzip
import re
import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import scipy.io
import yaml
from scipy import sparse

ROOT = Path(__file__).resolve().parents[1]
CYTOSHIFT = [sys.executable, "-m", "cytoshift"]
ONE_CLUSTER_JOB = {"power": {"composition": {"samples": [3], "cells": [500], "lfc": [1], "replicates": 10}}}


def cytoshift(*arguments, cwd=None, status=0, env=None):
    done = subprocess.run([*CYTOSHIFT, *map(str, arguments)], cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def manual_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def write_config(folder, config, name="config.yaml"):
    (folder / name).write_text(yaml.safe_dump(config, allow_unicode=True), encoding="utf-8")
    return folder / name


def read_tsv(path, **keys):
    return pd.read_csv(path, sep="\t", **keys)


def result_tables(outdir):
    """The bytes of every table of results, by its path."""
    paths = (path for part in ("composition", "clones", "power") for path in (outdir / part).rglob("*"))
    return {str(path.relative_to(outdir)): path.read_bytes() for path in paths if path.suffix in (".tsv", ".parquet")}


def named_adata(counts, **obs):
    cells, genes = (
        pd.Index([f"{kind}{n}" for n in range(size)], dtype=object)
        for kind, size in zip("cg", counts.shape, strict=True)
    )
    return anndata.AnnData(sparse.csr_matrix(counts), pd.DataFrame(obs, index=cells), pd.DataFrame(index=genes))


def assigned(**clones):
    rows = [(f"c{cell}", name) for name, cells in clones.items() for cell in cells]
    return pd.DataFrame(rows, columns=["cell", "clone"])


def write_tenx(folder, counts, barcodes, genes, symbols=None, types=None, zipped=True):
    """A Cell Ranger folder from cells x genes."""
    folder.mkdir(parents=True)
    types = types or ["Gene Expression"] * len(genes)
    scipy.io.mmwrite(folder / "matrix.mtx", sparse.coo_array(np.asarray(counts).T), symmetry="general")
    (folder / "barcodes.tsv").write_text("\n".join(barcodes) + "\n")
    rows = zip(genes, symbols or genes, types, strict=True)
    (folder / "features.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    for path in list(folder.iterdir()) * zipped:
        path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    return folder


def read_tenx(folder):
    cells, genes = (
        read_tsv(folder / f"{name}.tsv.gz", header=None, dtype=object)[0].tolist() for name in ("barcodes", "features")
    )
    counts = sparse.csr_matrix(scipy.io.mmread(folder / "matrix.mtx.gz", spmatrix=False).T)
    return anndata.AnnData(counts, pd.DataFrame(index=cells), pd.DataFrame(index=genes))


def composition_data(shared, name):
    return [read_tsv(shared / "composition" / name / f"{table}.tsv", index_col=0) for table in ("counts", "samples")]


def small_project(folder):
    """The files and config of a study that runs in seconds, with both analyses."""
    from cytoshift import simulate_composition, simulate_experiment

    folder.mkdir(parents=True, exist_ok=True)
    proportions = {"T": 0.4, "B": 0.25, "NK": 0.2, "Mono": 0.1, "DC": 0.05}
    counts, samples = simulate_composition(proportions=proportions, samples=6, sd=0.15, lfc={"NK": 2})
    counts.to_csv(folder / "counts.tsv", sep="\t")
    samples.assign(sex=["f", "m"] * 6, age=np.arange(12) * 7 % 12 + 30).to_csv(folder / "samples.tsv", sep="\t")
    keys = {"cells": 400, "genes": 150, "depth": 1500, "n_clones": 12, "genes_per_lfc": 1, "null_genes": 12}
    adata, assignments, pairs = simulate_experiment(**keys)
    write_tenx(folder / "matrix", adata.X.toarray(), list(adata.obs_names), list(adata.var_names))
    assignments.to_csv(folder / "clones.tsv", sep="\t", index=False)
    pairs.to_csv(folder / "pairs.tsv", sep="\t", index=False)
    return {
        "composition": {"counts": "counts.tsv", "samples": "samples.tsv", "formula": "~ condition", "chains": 2},
        "clones": {"matrix": "matrix", "assignments": "clones.tsv", "pairs": "pairs.tsv", "shards": 2},
    }
