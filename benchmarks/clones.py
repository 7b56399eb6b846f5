"""Calibration and power of the clone test."""

import anndata
import numpy as np
import pandas as pd
from common import clone_data, main
from guarded_score_test import guarded_pvalue
from scipy import special

import cytoshift
from cytoshift.clones.design.comparison import Comparison
from cytoshift.clones.design.membership import membership
from cytoshift.clones.design.pairs import Pairs
from cytoshift.clones.design.strata import lay_out_cells
from cytoshift.clones.test.dispersion import dispersion_table
from cytoshift.clones.test.engine import compare_pairs
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.kernels.pairs import fit_nulls
from cytoshift.config.clones import TestOptions
from cytoshift.io.matrices.h5ad import from_anndata
from cytoshift.io.matrices.matrix import Matrix
from cytoshift.io.matrices.store import store_in_memory
from cytoshift.multiple_testing import adjust

REAL = ("pbmc3k", "gasperini_k562", "larry")
NULL_PAIRS = 200_000


def totals(adata, axis):
    return np.asarray(adata.X.sum(axis)).ravel()


def assigned(adata, sets):
    clone = np.repeat(np.arange(len(sets)), [len(cells) for cells in sets])
    return pd.DataFrame({"cell": adata.obs_names[np.concatenate(sets)], "clone": clone})


def with_batch_effect(adata, rng):
    """Half the cells keep a random 30 to 100% of each gene's counts."""
    second, counts = rng.random(adata.n_obs) < 0.5, adata.X.tocoo()
    counts.data = rng.binomial(
        counts.data, np.where(second[counts.row], rng.uniform(0.3, 1, adata.n_vars)[counts.col], 1)
    )
    return anndata.AnnData(counts.tocsr(), adata.obs.assign(batch=np.where(second, "b", "a")), adata.var)


def with_gradient(adata, rng):
    """Along a numeric covariate, each gene keeps less and less of its counts, down to a random 30 to 100%."""
    score, counts = rng.random(adata.n_obs), adata.X.tocoo()
    counts.data = rng.binomial(counts.data, rng.uniform(0.3, 1, adata.n_vars)[counts.col] ** score[counts.row])
    return anndata.AnnData(counts.tocsr(), adata.obs.assign(score=score), adata.var)


def ways_to_draw(plain, rng):
    """Each way's name, its counts with their covariates, and each cell's weight."""
    depth = totals(plain, 1).clip(1).astype(float)
    yield "uniform", plain, np.ones(len(depth))
    yield "by depth", plain, depth
    yield "by 1/depth", plain, 1 / depth
    batched = with_batch_effect(plain, rng)
    yield "in one batch", batched, (batched.obs["batch"] == "b").to_numpy(float)
    graded = with_gradient(plain, rng)
    yield "by a numeric covariate", graded, np.exp(3 * graded.obs["score"].to_numpy())


def nulls(data):
    """Random sets of real cells, 200,000 pairs a run and two runs a row. The last column is for mu >= 1.5."""
    rng = np.random.default_rng(1)
    for name in REAL:
        for draw, adata, weights in ways_to_draw(clone_data(data, name), rng):
            weight = weights / weights.sum()
            clones = NULL_PAIRS // (totals(adata, 0) >= 0.05 * adata.n_obs).sum() + 1
            for smallest, largest in ((2, 30), (100, min(2000, adata.n_obs // 4))):
                runs = []
                for _ in range(2):
                    sets = [
                        rng.choice(adata.n_obs, rng.integers(smallest, largest + 1), False, weight)
                        for _ in range(clones)
                    ]
                    runs.append(
                        cytoshift.compare_clones(adata, assigned(adata, sets), "all", covariates=list(adata.obs))
                    )
                tested = pd.concat(runs).dropna(subset="pvalue")
                yield {
                    "data": name,
                    "cells": f"{smallest}-{largest}",
                    "drawn": draw,
                    "discoveries": tested["significant"].sum() / 2,
                    "p<0.001 / nominal": (tested["pvalue"] < 0.001).mean() * 1000,
                    "p<0.05": (tested["pvalue"][tested["mu"] >= 1.5] < 0.05).mean(),
                }


def planted(adata, genes, sets, fold, rng):
    """These genes' counts, thinned in each one's clone or, for an increase, in all other cells."""
    counts = adata.X[:, genes].tocsc()
    for column, cells in enumerate(sets):
        entries = slice(counts.indptr[column], counts.indptr[column + 1])
        thinned = np.isin(counts.indices[entries], cells) == (fold < 1)
        counts.data[entries] = rng.binomial(counts.data[entries], np.where(thinned, min(fold, 1 / max(fold, 1e-9)), 1))
    depth = totals(adata, 1)
    return anndata.AnnData(
        counts, pd.DataFrame({"depth": depth}, adata.obs_names), pd.DataFrame(index=map(str, range(len(genes))))
    )


def gene_thetas(adata):
    return cytoshift.compare_clones(adata, assigned(adata, [[0, 1]]), "all")["theta"].to_numpy()


def power(data):
    """Share of 1,500 planted changes with p < 0.001, in clones of 5 to 20 cells and genes with mu >= 1."""
    rng = np.random.default_rng(2)
    for name in REAL:
        adata = clone_data(data, name)[:10_000].copy()
        theta, eligible = gene_thetas(adata), np.flatnonzero(totals(adata, 0) >= adata.n_obs)
        for fold in (0, 0.25, 0.5, 2, 4):
            genes = rng.choice(eligible, 1500)
            sets = [rng.choice(adata.n_obs, rng.integers(5, 21), replace=False) for _ in genes]
            changed = planted(adata, genes, sets, fold, rng)
            pairs = pd.DataFrame({"clone": range(len(genes)), "gene": changed.var_names})
            keys = {"theta": pd.Series(theta[genes], changed.var_names), "depth_column": "depth", "min_x": 0}
            row = {"data": name, "fold": fold}
            for test in ("calibrated", "decal"):
                row[test] = (
                    cytoshift.compare_clones(changed, assigned(adata, sets), pairs, test=test, **keys)["pvalue"] < 0.001
                ).mean()
            depth = changed.obs["depth"].to_numpy(float)
            guarded = [
                guarded_pvalue(changed.X[:, at].toarray().ravel(), depth, theta[gene], sets[at])
                for at, gene in enumerate(genes)
            ]
            yield row | {"guarded score": np.mean(np.array(guarded) < 0.001)}


def permutations(data):
    """One-sided p over that of a million permutations, for cell sets at tails from 0.1 down to 1e-4."""
    rng = np.random.default_rng(3)
    for name in REAL:
        adata = clone_data(data, name)
        store = store_in_memory(Matrix([from_anndata(adata, None)]).slabs(), *adata.shape)
        layout = lay_out_cells(store.depth)
        table = dispersion_table(store, layout)
        ratios = []
        for size in (2, 5, 12, 30, 150):
            for mean in (0.08, 0.3, 1, 3, 15):
                gene = np.abs(np.log(table["mu"].clip(1e-9) / mean)).argmin()
                scores = next(fit_nulls(store, np.array([gene]), table["theta"].to_numpy(), layout)).scores
                sets = _random_sets(layout, rng.choice(layout.stratum, size, replace=False), rng)
                sums = scores[sets].sum(1)
                ranks = np.array([100, 300, 1000, 10_000, 100_000])
                chosen = np.argsort(sums)[np.r_[ranks, -ranks]]
                exact = np.r_[
                    [(sums <= sums[at]).mean() for at in chosen[:5]], [(sums >= sums[at]).mean() for at in chosen[5:]]
                ]
                clones = membership(np.repeat(np.arange(10), size), sets[chosen].ravel(), 10)
                z = compare_pairs(
                    _experiment(store, layout, clones, table),
                    Pairs(np.arange(10), np.full(10, gene)),
                    TestOptions(),
                )["z"]
                ratios += list((special.ndtr(z * np.repeat([1, -1], 5)) / exact)[exact < 0.2])
        ratios = np.array(ratios)
        yield {
            "data": name,
            "cases": len(ratios),
            "lowest": ratios.min(),
            "median": np.median(ratios),
            "below 1/1.5": (ratios < 1 / 1.5).sum(),
            "above 1.5": (ratios > 1.5).sum(),
        }


def _experiment(store, layout, sets, dispersion):
    return Experiment(
        store, Comparison.of_sets(layout, sets, dispersion["mu"].to_numpy()), dispersion["theta"].to_numpy()
    )


def _random_sets(layout, strata, rng, count=1_000_000):
    """Sets with one cell, without replacement, for each entry of `strata`."""
    parts = []
    for stratum, size in zip(*np.unique(strata, return_counts=True), strict=True):
        cells = np.flatnonzero(layout.stratum == stratum).astype(np.int32)
        chosen = np.empty((size, count), np.int32)
        for step, top in enumerate(range(len(cells) - size, len(cells))):  # Floyd's algorithm
            pick = rng.integers(0, top + 1, count, np.int32)
            chosen[step] = np.where((chosen[:step] == pick).any(0), top, pick)
        parts.append(cells[chosen])
    return np.vstack(parts).T


def between_clones(data):
    """Simulated clones that inherit differences in every gene; 10 runs a row, 5% of pairs changed fourfold."""
    for clones, sd in ((20, 0.3), (100, 0.15), (100, 0.3)):
        runs = []
        for seed in range(10):
            keys = {
                "n_clones": clones,
                "clone_size": [5, 40],
                "clone_sd": sd,
                "lfc": [-2, 2],
                "genes_per_lfc": 2,
                "null_genes": 76,
            }
            runs.append(
                cytoshift.compare_clones(
                    *cytoshift.simulate_experiment(seed=seed, genes=8000, depth=30_000, cells=3000, **keys)
                )
            )
        for column in ("p_adjusted", "p_adjusted_between"):
            called = [run["expected_lfc"][run[column] < 0.05] for run in runs]
            yield {
                "clones": clones,
                "clone_sd": sd,
                "column": column,
                "fdr": np.mean([(own == 0).sum() / max(len(own), 1) for own in called]),
                "power": np.mean([(own != 0).sum() for own in called]) / (4 * clones),
            }


def tapseq(data):
    """schraivogel_tapseq against non-targeting cells, on the pairs of the stored sceptre results."""
    folder, adata = data / "clones" / "schraivogel_tapseq", clone_data(data, "schraivogel_tapseq")
    adata.obs["batch"] = adata.obs_names.str.split("-").str[0]
    guides = pd.read_csv(folder / "assignments_t5.csv").rename(columns={"gRNA": "clone"})
    for single in (False, True):
        cells = guides[~guides["cell"].duplicated(keep=False)] if single else guides
        for kind in ("power_check", "calibration_check"):
            stored = pd.read_csv(folder / f"sceptre_{kind}.tsv", sep="\t").dropna(subset="p_value")
            keys = {"controls": "*non-targeting*", "covariates": "batch", "min_mu": 0, "fdr": 0.1}
            ours = cytoshift.compare_clones(adata, cells, stored[["grna_id", "response_id"]], **keys)
            theirs = adjust(stored["p_value"].to_numpy())
            yield {
                "cells": "with one guide" if single else "all",
                "pairs": f"{len(stored)} of the {kind}",
                **{f"ours at {fdr}": (ours["p_adjusted"] < fdr).sum() for fdr in (0.05, 0.1)},
                **{f"sceptre at {fdr}": (theirs < fdr).sum() for fdr in (0.05, 0.1)},
            }


def abundant_changes(data):
    """Five clones of 300 real cells each lose 90% of one of the five most abundant genes. All pairs, 5 runs a row."""
    rng = np.random.default_rng(5)
    for name in ("schraivogel_tapseq", "gasperini_k562", "pbmc3k"):
        adata = clone_data(data, name)[:20_000].copy()
        genes, runs = np.argsort(-totals(adata, 0))[:5], {"default": [], "plain totals": []}
        for _ in range(5):
            sets, counts = rng.choice(adata.n_obs, (5, 300), replace=False), adata.X.tocsc()
            for gene, cells in zip(genes, sets, strict=True):
                own = slice(counts.indptr[gene], counts.indptr[gene + 1])
                counts.data[own] = rng.binomial(counts.data[own], np.where(np.isin(counts.indices[own], cells), 0.1, 1))
            changed = anndata.AnnData(counts, adata.obs.assign(total=counts.sum(1).A1), adata.var)
            for depth, column in zip(runs, (None, "total"), strict=True):
                table = cytoshift.compare_clones(changed, assigned(adata, sets), "all", depth_column=column)
                runs[depth].append(
                    table.assign(real=table["gene"] == adata.var_names[genes[table["clone"].astype(int)]])
                )
        for depth, tables in runs.items():
            table = pd.concat(tables)
            yield {
                "data": name,
                "depth": depth,
                "true calls": table["significant"][table["real"]].sum() / 5,
                "calls in unchanged genes": table["significant"][~table["gene"].isin(adata.var_names[genes])].sum() / 5,
                "worst error of lfc": (table["lfc"][table["real"]] - np.log2(0.1)).abs().max(),
            }


if __name__ == "__main__":
    main(__doc__, [nulls, power, permutations, between_clones, tapseq, abundant_changes])
