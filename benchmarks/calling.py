"""Errors and speed of guide and clone calling, on simulations and on public data."""

import multiprocessing
import resource
import tempfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from against_peers import peer
from common import clone_data, main, timed
from scipy import sparse

import cytoshift

SEED = 301  # no constant of the method was set on it
MIXTURE_GUIDES = 12  # sceptre's mixture fits each guide apart, and slowly, so it is compared on these
ONE, MANY = {"guides_per_cell": 1.1}, {"guides_per_cell": 8, "untagged": 0, "cells": 10_000}


def overdispersed(counts, stray, rng):
    """Each stray count's mean varies by a gamma factor of shape 0.5."""
    mean = np.outer(stray.sum(axis=1) / 2 + stray.sum() / 2 / stray.shape[0], stray.sum(axis=0) / stray.sum())
    return counts - stray + sparse.csr_array(rng.poisson(mean * rng.gamma(0.5, 2, mean.shape)))


def jackpots(counts, stray, rng):
    """One stray count in a hundred gains a Pareto number of UMIs, with no upper limit."""
    extra = stray.copy()
    extra.data = (rng.random(stray.nnz) < 0.01) * np.floor(1 + rng.pareto(1.5, stray.nnz)).astype(int)
    return counts + extra


def hidden_libraries(counts, stray, rng):
    """Half the cells, which nothing marks, have a quarter of the depth and another soup of guides."""
    half = counts.shape[0] // 2
    thinned = sparse.csr_array((counts - stray)[half:] + stray[half:][:, rng.permutation(counts.shape[1])])
    thinned.data = rng.binomial(thinned.data, 0.25)
    return sparse.vstack([counts[:half], thinned], format="csr")


SCREENS = {
    "one guide, 60 UMIs, 10% stray": (ONE | {"umis": 60, "stray": 0.1}, None),
    "one guide, 8 UMIs, 40% stray": (ONE | {"umis": 8, "stray": 0.4}, None),
    "one of 20 guides, 100 UMIs, 20% stray": (ONE | {"umis": 100, "stray": 0.2, "n_guides": 20}, None),
    "one of 5,000 guides, 20 UMIs, 20% stray": (ONE | {"umis": 20, "stray": 0.2, "n_guides": 5000}, None),
    "eight guides, 20 UMIs, 25% stray": (MANY | {"umis": 20, "stray": 0.25}, None),
    "thirty guides, 15 UMIs, 20% stray": (
        MANY | {"guides_per_cell": 30, "umis": 15, "stray": 0.2, "n_guides": 1000, "cells": 5000},
        None,
    ),
    "one guide, uneven ambient": (ONE | {"stray": 0.3, "stray_spread": 1}, None),
    "one guide, stray bursts": (ONE | {"stray": 0.1, "burst": 2}, None),
    "one guide, overdispersed stray": (ONE | {"stray": 0.3}, overdispersed),
    "one guide, jackpots": (ONE | {"stray": 0.2}, jackpots),
    "one guide, hidden libraries": (ONE | {"stray": 0.2}, hidden_libraries),
    "eight guides, uneven ambient": (MANY | {"stray": 0.25, "stray_spread": 1}, None),
    "eight guides, stray bursts": (MANY | {"stray": 0.1, "burst": 2}, None),
    "eight guides, overdispersed stray": (MANY | {"stray": 0.25}, overdispersed),
    "eight guides, jackpots": (MANY | {"stray": 0.2}, jackpots),
    "eight guides, hidden libraries": (MANY | {"stray": 0.2}, hidden_libraries),
}


def indicator(assignments, adata):
    places = adata.obs_names.get_indexer(assignments["cell"]), adata.var_names.get_indexer(assignments["clone"])
    return sparse.csr_array((np.ones(len(assignments), int), places), adata.shape)


def errors(called, truth):
    return abs(sparse.csr_array(called).astype(int) - truth[:, : called.shape[1]]).sum()


def guides(data):
    """False plus missed (cell, guide) pairs, and warm CPU seconds. 20,000 cells and 200 guides by default."""
    cytoshift.call_guides(cytoshift.simulate_guides().adata)
    for name, (keys, spoil) in SCREENS.items():
        adata, truth = cytoshift.simulate_guides(SEED, **{"cells": 20_000, "n_guides": 200} | keys)
        truth = indicator(truth, adata)
        if spoil:
            counts = sparse.csr_array(adata.X)
            stray = counts - counts * truth
            adata.X = sparse.csr_matrix(spoil(counts, stray, np.random.default_rng(SEED)))
            adata.X.eliminate_zeros()
        seconds, calls = timed(cytoshift.call_guides, adata)
        ours = indicator(calls, adata)
        with tempfile.TemporaryDirectory() as folder:
            sparse.save_npz(Path(folder, "counts.npz"), adata.X)
            (their_seconds,) = peer("guide_calls.py", folder, str(MIXTURE_GUIDES))
            fishash, mixture = (sparse.load_npz(Path(folder, f"{own}.npz")) for own in ("fishash", "mixture"))
        yield {
            "setting": name,
            "precision": (ours * truth).sum() / ours.sum(),
            "recall": (ours * truth).sum() / truth.sum(),
            "errors": errors(ours, truth),
            "fishash": errors(fishash, truth),
            "its precision": truth.multiply(fishash).sum() / fishash.sum(),
            f"errors in {MIXTURE_GUIDES} guides": errors(ours[:, :MIXTURE_GUIDES], truth),
            "mixture": errors(mixture, truth),
            "seconds": seconds,
            "fishash's": their_seconds,
        }


def tapseq(data):
    """All pairs against non-targeting cells. False calls are those of non-targeting guides, each against the others."""
    folder, adata = data / "clones" / "schraivogel_tapseq", clone_data(data, "schraivogel_tapseq")
    stored = pd.read_csv(folder / "sceptre_power_check.tsv", sep="\t")
    positives = stored[["grna_id", "response_id"]].set_axis(["clone", "gene"], axis=1)
    sources = {
        "5 UMIs": pd.read_csv(folder / "assignments_t5.csv").rename(columns={"gRNA": "clone"})[["cell", "clone"]],
        "call_guides": cytoshift.call_guides(anndata.read_h5ad(data / "barcodes/tapseq_guides/guide_counts.h5ad")),
    }
    for name, calls in sources.items():
        table = cytoshift.compare_clones(adata, calls, "all", kind="guides", controls="*non-targeting*")
        inert = calls.groupby("cell")["clone"].transform(lambda own: own.str.contains("non-targeting").all())
        nulls = cytoshift.compare_clones(adata[calls["cell"][inert].unique()], calls[inert], "all", kind="guides")
        yield {
            "calls": name,
            "assignments": len(calls),
            f"of {len(positives)} positive controls": table.merge(positives)["significant"].sum(),
            "all significant": table["significant"].sum(),
            "false calls": nulls["significant"].sum(),
            "null p < 0.01": (nulls["pvalue"].dropna() < 0.01).mean(),
        }


def _pairs(*labels):
    sizes = pd.concat(labels, axis=1, ignore_index=True).value_counts()
    return (sizes * (sizes - 1) // 2).sum()


def pair_scores(called, true):
    together = _pairs(called, true)
    return together / _pairs(called), together / _pairs(true)


LINEAGES = {
    "standard": {},
    "8 bases, 6% misread": {"barcode_length": 8, "misreads": 0.06, "library_size": 20_000},
    "7 barcodes a clone, 30% dropout": {"barcodes_per_clone": 7, "dropout": 0.3},
    "one barcode a clone, 5% dropout": {"barcodes_per_clone": 1, "dropout": 0.05, "library_size": 200_000},
    "very unequal clones": {"size_spread": 2},
    "12% doublets": {"doublets": 0.12},
    "8 UMIs": {"umis": 8},
    "30% dropout": {"dropout": 0.3},
    "30% stray, in bursts": {"stray": 0.3, "burst": 2},
    "library of 3,000": {"library_size": 3000},
}


def lineages(data):
    """Pairs of single cells, the mean of 15 runs of 8,000 cells in 500 clones. The ceiling is the recall if every cell
    that shows a true barcode were placed. The last columns count a doublet as a cell of its first clone."""
    for name, keys in LINEAGES.items():
        runs = []
        for seed in range(SEED + 100, SEED + 115):
            umis, truth = cytoshift.simulate_barcodes(seed, cells=8000, n_clones=500, **keys)
            called, single = (
                truth["cell"].map(cytoshift.call_clones(umis).set_index("cell")["clone"]),
                ~truth["doublet"],
            )
            ceiling = pair_scores(truth["clone"][single & truth["seen"]], truth["clone"][single])[1]
            runs.append(
                [*pair_scores(called[single], truth["clone"][single]), ceiling, *pair_scores(called, truth["clone"])]
            )
        columns = ["precision", "recall", "ceiling", "precision with doublets", "recall with doublets"]
        means = dict(zip(columns, np.mean(runs, axis=0), strict=True))
        yield {"setting": name, **means, "worst precision": np.min(runs, axis=0)[0]}


def celltag(data):
    """celltag_d15 beside the authors' clones, among the cells that they assigned."""
    folder = data / "barcodes"
    umis = pd.read_csv(folder / "celltag_d15/umis.tsv.gz", sep="\t")
    authors = pd.read_csv(folder / "celltag_timecourse/celltag_data.txt.gz", sep=" ")["CellTagD0"].dropna()
    authors = authors[authors.index.str.endswith("-6")].rename(lambda cell: cell[:-1] + "1")
    for whitelist in (folder / "celltag_d15/whitelist.csv.gz", None):
        ours = cytoshift.call_clones(umis, whitelist).set_index("cell")["clone"]
        shared, joined = pair_scores(ours.reindex(authors.index), authors)
        yield {
            "whitelist": bool(whitelist),
            "their pairs joined": joined,
            "our pairs that they join": shared,
            "our cells": len(ours),
            "theirs": len(authors),
            "clones": ours.nunique(),
        }


def _call_saved(function, path):
    """In a process of its own, so that the peak memory is that of the input and the calling."""
    if function == "call_guides":
        cytoshift.call_guides(cytoshift.simulate_guides().adata)
        counts = anndata.read_h5ad(path)
    else:
        cytoshift.call_clones(cytoshift.simulate_barcodes().umis)
        counts = pd.read_parquet(path)
    seconds, _ = timed(getattr(cytoshift, function), counts)
    return {"seconds": seconds, "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}


def _save_simulation(function, keys, path):
    if function == "call_guides":
        adata = cytoshift.simulate_guides(SEED, **keys).adata
        adata.write_h5ad(path)
        return adata.X.nnz
    umis = cytoshift.simulate_barcodes(SEED, **keys).umis
    umis.to_parquet(path)
    return len(umis)


def scale(data):
    """CPU seconds after a warm-up, and peak memory."""
    workloads = [
        ("call_guides", {"cells": 250_000, "n_guides": 20_000}),
        ("call_guides", {"cells": 1_000_000, "n_guides": 20_000}),
        ("call_guides", {"cells": 1_000_000, "n_guides": 20_000, "guides_per_cell": 8, "umis": 20, "stray": 0.2}),
        ("call_clones", {"cells": 250_000, "n_clones": 25_000}),
        ("call_clones", {"cells": 1_000_000, "n_clones": 100_000}),
    ]
    for function, keys in workloads:
        with (
            tempfile.TemporaryDirectory() as folder,
            multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
        ):
            entries = pool.apply(_save_simulation, (function, keys, Path(folder, "counts")))
            used = pool.apply(_call_saved, (function, Path(folder, "counts")))
        yield {"function": function, "input": keys, "counts": entries, **used}


if __name__ == "__main__":
    main(__doc__, [guides, tapseq, lineages, celltag, scale])
