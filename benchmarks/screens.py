"""Screens, shared responses and confounded batches: the comparisons that the clone test is used in."""

import tempfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from against_peers import peer
from common import clone_data, main
from scipy import sparse

import cytoshift
from cytoshift.multiple_testing import adjust
from cytoshift.results.main_hits import main_hits
from cytoshift.simulate.screen import simulate_screen


def rates(real, called):
    return {"fdr": (called & ~real).sum() / max(called.sum(), 1), "power": (called & real).sum() / max(real.sum(), 1)}


def _public_screen(data, name):
    """The counts with their batches, a row for each guide of each cell, and the pairs of targets and genes."""
    folder, adata = data / "clones" / name, clone_data(data, name)
    if name == "gasperini_k562":
        adata.obs["batch"] = pd.read_csv(folder / "cells.tsv", sep="\t", index_col=0)["batch"]
        guides = pd.read_csv(folder / "assignments.tsv", sep="\t")
        pairs = pd.concat([pd.read_csv(folder / f"{own}_pairs.tsv", sep="\t") for own in ("discovery", "positive")])
        pairs = pairs.rename(columns={"grna_group": "grna_target"})
    else:
        adata.obs["batch"] = adata.obs_names.str.split("-").str[0]
        guides = pd.read_csv(folder / "assignments_t5.csv").rename(columns={"gRNA": "guide"})
        guides["target"] = guides["guide"].str.extract("DS_(non-targeting|[A-Z0-9]+)")
        pairs = pd.read_csv(folder / "sceptre_discovery_analysis.tsv", sep="\t")
    return adata, guides, pairs[["grna_target", "response_id"]].drop_duplicates(ignore_index=True)


def _sceptre(adata, guides, pairs, moi):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sparse.save_npz(folder / "counts.npz", adata.X)
        tables = {"guides": guides.assign(row=adata.obs_names.get_indexer(guides["cell"])), "pairs": pairs}
        for key, table in (tables | {"batch": adata.obs, "genes": pd.DataFrame({"gene": adata.var_names})}).items():
            table.to_csv(folder / f"{key}.csv", index=False)
        peer("sceptre_screen.py", folder, moi)
        table = pd.read_csv(folder / f"{moi}.csv")
    return table["p_value"][~table["control"]].to_numpy(), table["p_value"][table["control"]].to_numpy()


def against_sceptre(data):
    """Hits by target, and false calls among single control guides in the same genes, at an FDR of 0.05 and 0.1."""
    for name in ("schraivogel_tapseq", "gasperini_k562"):
        adata, guides, pairs = _public_screen(data, name)
        controls = guides["guide"][guides["target"] == "non-targeting"].unique()
        crossed = pd.MultiIndex.from_product([controls, pairs["response_id"].unique()], names=pairs.columns)
        keys = {"alterations": guides[["guide", "target"]], "covariates": "batch", "clone_column": "guide"}
        results = {}
        for method, chosen in (("against controls", "non-targeting"), ("against all cells", [])):
            results[f"cytoshift, {method}"] = [
                cytoshift.compare_clones(adata, guides, own, controls=chosen, **keys)["pvalue"].to_numpy()
                for own in (pairs, crossed.to_frame(index=False))
            ]
        results["pysceptre, against controls"] = _sceptre(adata, guides, pairs, "low")
        results["pysceptre, against all cells"] = _sceptre(adata, guides, pairs, "high")
        if "HBE1" in adata.var_names:  # it holds 44% of all counts, and some targets change it
            others = adata[:, adata.var_names != "HBE1"], guides, pairs[pairs["response_id"] != "HBE1"]
            results["pysceptre, against controls, without HBE1"] = _sceptre(*others, "low")
        for method, pvalues in results.items():
            row = {"data": name, "method": method}
            for what, own in zip(("hits", "false"), pvalues, strict=True):
                row |= {f"{what} at {fdr}": (adjust(own) < fdr).sum() for fdr in (0.05, 0.1)}
            yield row


def shared_response(data):
    """Simulated screens in which a third of 24 targets share a response; 5 runs a row, of 10,000 cells."""
    for response_genes in (0.1, 0.3):
        for controls in (["NT*"], []):
            runs = []
            for seed in range(11, 16):
                screen = simulate_screen(cells=10_000, genes=1500, targets=24, response_genes=response_genes, seed=seed)
                analysis = cytoshift.analyse_clones(
                    screen.adata, screen.guides, alterations=screen.targets, controls=controls, clone_column="guide"
                )
                table = analysis.alterations.dropna(subset="pvalue").astype({"alteration": str, "gene": str})
                truth = table.merge(screen.truth, "left", left_on=["alteration", "gene"], right_on=["target", "gene"])
                inflated = (analysis.checks.verdicts["verdict"] == "inflated").any()
                runs.append(rates(truth["target"].notna(), truth["significant"]) | {"inflated": inflated})
            yield {"genes responding": response_genes, "controls": bool(controls), **pd.DataFrame(runs).mean()}


def _founded_screen(rng, sd, controls, targets=20, genes=300):
    """The counts with each cell's guide, the guides' targets, and the true changes as targets x genes."""
    names = pd.Series(
        [f"T{own // 4}_{own % 4}" for own in range(4 * targets)] + [f"NT{own}" for own in range(controls)]
    )
    guide = np.repeat(np.arange(len(names)), rng.integers(40, 160, len(names)))
    founder = 15 * guide + rng.integers(0, 15, len(guide))
    inherited = rng.normal(0, sd, (founder.max() + 1, genes)) * (rng.random(genes) < 0.2)
    lfc = (rng.random((targets, genes)) < 0.03) * rng.uniform(0.14, 1, (targets, genes))
    lfc *= rng.choice([-1, 1], lfc.shape)
    of_guide = np.r_[np.repeat(lfc, 4, axis=0), np.zeros((controls, genes))]
    depth = rng.lognormal(0, 0.3, len(guide))
    mean = depth[:, None] * rng.lognormal(1, 1, genes) * np.exp(inherited[founder]) * 2 ** of_guide[guide]
    obs = pd.DataFrame({"depth": depth, "clone": names.to_numpy()[guide]}).rename(index=str)
    counts = sparse.csr_matrix(rng.negative_binomial(10, 10 / (10 + mean)))
    adata = anndata.AnnData(counts, obs, pd.DataFrame(index=[f"g{own}" for own in range(genes)]))
    carriers = pd.DataFrame({"guide": names[: 4 * targets], "target": names[: 4 * targets].str[:-2]})
    return adata, carriers, pd.DataFrame(lfc, carriers["target"].unique(), adata.var_names)


def founder_cells(data):
    """Screens in which each guide's cells descend from 15 founders, which pass on differences in a fifth of the genes.

    20 targets of 4 guides change 3% of 300 genes each, by 10% to twofold. 20 runs a row.
    """
    rng = np.random.default_rng(28)
    for sd, controls in ((0, 30), (0, 8), (0.1, 30), (0.25, 30), (0.25, 8)):
        runs = []
        for _ in range(20):
            adata, targets, lfc = _founded_screen(rng, sd, controls)
            analysis = cytoshift.analyse_clones(adata, alterations=targets, controls="NT*", depth_column="depth")
            table, column = analysis.alterations, main_hits(analysis.summary, analysis.checks).column
            real = lfc.stack()[pd.MultiIndex.from_frame(table[["alteration", "gene"]])].to_numpy() != 0
            row = {"stricter list leads": column == "p_adjusted_between"}
            for name, own in (("pooled", "p_adjusted"), ("summary's", column)):
                row |= {f"{name} {key}": value for key, value in rates(real, table[own].to_numpy() < 0.05).items()}
            runs.append(row)
        yield {"founders' SD": sd, "controls": controls, **pd.DataFrame(runs).mean()}


def controls_as_targets(data):
    """Sets of four control guides of the TAP-seq screen, each against the other 26. 70 sets."""
    rng = np.random.default_rng(27)
    adata, guides, _ = _public_screen(data, "schraivogel_tapseq")
    controls = guides["guide"][guides["target"] == "non-targeting"].unique()
    tables = []
    for _ in range(70):
        names = dict(zip(rng.permutation(controls), ["made up"] * 4 + ["non-targeting"] * 26, strict=True))
        own = guides.assign(target=guides["guide"].map(names).fillna(guides["target"]))
        keys = {"alterations": own[["guide", "target"]], "covariates": "batch", "clone_column": "guide"}
        table = cytoshift.analyse_clones(adata, own, controls="non-targeting", **keys).alterations
        hits = table[["p_adjusted", "p_adjusted_between"]] < 0.05
        made_up = table["alteration"] == "made up"
        tables.append(pd.DataFrame({"hits of the 14 targets": hits[~made_up].sum(), "of the set": hits[made_up].sum()}))
    yield from pd.concat(tables).groupby(level=0).mean().reset_index(names="by").to_dict("records")


def split_at_random(data):
    """Real cells dealt at random to guides that share no cell, with no controls. All pairs, 4 runs a row."""
    rng = np.random.default_rng(25)
    for name in ("pbmc3k", "larry", "schraivogel_tapseq"):
        adata = clone_data(data, name)
        log_depth = np.log(adata.X.sum(1).A1.clip(1))
        for guides, by_depth in ((3, 0), (10, 0), (60, 0), (10, 1), (60, 1)):
            runs = []
            for _ in range(4):
                order = np.argsort(by_depth * log_depth + rng.normal(0, 1, adata.n_obs))
                adata.obs["clone"] = (np.argsort(order) * guides // adata.n_obs).astype(str)
                runs.append(cytoshift.compare_clones(adata, None, "all", kind="guides").dropna(subset="pvalue"))
            table = pd.concat(runs)
            row = {
                "data": name,
                "guides": guides,
                "by depth": bool(by_depth),
                "discoveries": table["significant"].sum() / 4,
            }
            yield row | {f"p<{level} / nominal": (table["pvalue"] < level).mean() / level for level in (0.05, 0.001)}


def _clones_with(rng, lfc, sd, batch_of=None, genes=400):
    """Clones x genes of true changes, on top of inherited differences. Gives the counts and the assignments."""
    clone = np.repeat(np.arange(len(lfc)), rng.integers(10, 41, len(lfc)))
    batch = np.zeros(len(clone), int) if batch_of is None else batch_of(clone)
    level = np.exp(rng.normal(0, sd, lfc.shape)) * 2.0**lfc
    depth, by_batch = rng.lognormal(0, 0.3, len(clone)), rng.lognormal(0, 0.3, (batch.max() + 1, genes))
    mean = depth[:, None] * rng.lognormal(1, 0.8, genes) * level[clone] * by_batch[batch]
    obs = pd.DataFrame({"depth": depth, "batch": batch, "clone": [f"k{own:03}" for own in clone]}).rename(index=str)
    counts = sparse.csr_matrix(rng.negative_binomial(10, 10 / (10 + mean)))
    return anndata.AnnData(counts, obs, pd.DataFrame(index=[f"g{own}" for own in range(genes)]))


def many_clones_change(data):
    """The test between clones, where a share of the clones change each of 40 genes in 400 fourfold. 10 runs a row."""
    rng = np.random.default_rng(21)
    designs = [(100, 0.3, 0), (100, 0.3, 20), (100, 0.1, 0), (40, 0.3, 0), (20, 0.3, 0), (100, 0, 0), (20, 0, 0)]
    for clones, share, controls in designs:
        for sd in (0.15, 0.3):
            runs = []
            for _ in range(10):
                lfc = np.zeros((clones, 400))
                lfc[controls:, :40] = (rng.random((clones - controls, 40)) < share) * rng.choice([-2, 2], 40)
                names = [f"k{own:03}" for own in range(controls)]
                adata = _clones_with(rng, lfc, sd)
                table = cytoshift.compare_clones(adata, None, "all", depth_column="depth", controls=names)
                runs.append(rates(lfc.T.ravel() != 0, table["p_adjusted_between"].to_numpy() < 0.05))
            yield {"clones": clones, "share": share, "controls": controls, "sd": sd, **pd.DataFrame(runs).mean()}


def confounded_alterations(data):
    """6 carriers among 24 clones in three libraries, with 40 genes in 400 down eightfold. 10 runs a row."""
    rng = np.random.default_rng(22)
    designs = {
        "spread evenly": lambda clone: rng.integers(0, 3, len(clone)),
        "carriers mostly in one library": lambda clone: np.where(
            rng.random(len(clone)) < 0.85, np.where(clone < 6, 0, 1 + clone % 2), rng.integers(0, 3, len(clone))
        ),
        "carriers and two others fill it": lambda clone: np.where(clone < 8, 0, 1 + clone % 2),
    }
    carriers = pd.DataFrame({"clone": [f"k{own:03}" for own in range(6)], "alteration": "del"})
    lfc = np.zeros((24, 400))
    lfc[:6, :40] = -3
    for name, batch_of in designs.items():
        for sd in (0, 0.3):
            keys = {"alterations": carriers, "depth_column": "depth", "covariates": "batch"}
            table = pd.concat(
                cytoshift.analyse_clones(_clones_with(rng, lfc, sd, batch_of), None, "all", **keys).alterations
                for _ in range(10)
            )
            real = np.tile(lfc[0] != 0, 10)
            row = {"design": name, "sd": sd, "lfc": table["lfc"][real].mean(), **rates(real, table["significant"])}
            yield row | {f"null p<{level}": (table["pvalue"][~real] < level).mean() for level in (0.05, 0.005)}


def weighted_adjustment(data):
    """Hits among all pairs of 300 clones of 3 to 40 real cells, by plain and by weighted BH.

    0.5% of the pairs are knocked out, or changed twofold or fourfold either way. Five runs a row.
    """
    rng = np.random.default_rng(23)
    for name in ("pbmc3k", "gasperini_k562"):
        plain, runs = clone_data(data, name)[:8000].copy(), []
        depth, share = plain.X.sum(1).A1, plain.X.sum(0).A1 / plain.X.sum()
        for _ in range(5):
            sizes = np.minimum(2 + rng.geometric(0.15, 300), 40)
            clone = np.r_[np.repeat(np.arange(300), sizes), np.full(plain.n_obs, -1)][: plain.n_obs]
            shape = (301, plain.n_vars)
            fold = np.where(rng.random(shape) < 0.005, rng.choice([0, 0.25, 0.5, 2, 4], shape), 1)
            fold[-1] = 1
            counts, gains = plain.X.tocoo(), sparse.csr_matrix(np.maximum(fold - 1, 0))[clone].tocoo()
            counts.data = rng.binomial(counts.data, np.minimum(fold[clone[counts.row], counts.col], 1))
            gains.data = rng.poisson(gains.data * depth[gains.row] * share[gains.col])
            obs = plain.obs.assign(clone=np.where(clone < 0, None, clone.astype(str)), depth=depth)
            adata = anndata.AnnData(counts + gains, obs, plain.var)
            table = cytoshift.compare_clones(adata, None, "all", depth_column="depth").dropna(subset="pvalue")
            real = fold[table["clone"].astype(int), adata.var_names.get_indexer(table["gene"])] != 1
            expected = (table["n1"] * table["mu"]).to_numpy()
            for half in (0, 3, 10, 20):  # the expected count at which a pair has half the full weight
                weight = expected**2 / (expected**2 + half**2)
                called = adjust(np.minimum(table["pvalue"].to_numpy() * weight.mean() / weight, 1)) < 0.05
                runs.append({"half weight at": half, "true hits": (called & real).sum(), **rates(real, called)})
        for row in pd.DataFrame(runs).groupby("half weight at").mean().reset_index().to_dict("records"):
            yield {"data": name, **row}


def _without_escapers(adata, own, table):
    """P-values for each half of the genes, without the 30% of cells that show the other half's hits least."""
    scaled = np.log1p(adata.X.toarray() / adata.obs[["depth"]].to_numpy() * adata.obs["depth"].mean())
    scaled, pvalues = scaled / scaled.std(0), np.ones(adata.n_vars)
    for half in (0, 1):
        signature = table["significant"].to_numpy() & (np.arange(adata.n_vars) % 2 != half)
        score = scaled[own][:, signature] @ np.sign(table["lfc"][signature].to_numpy())
        kept = adata.obs_names.delete(own[score < np.quantile(score, 0.3)])
        again = cytoshift.compare_clones(adata, cells=pd.DataFrame({"cell": kept}), depth_column="depth")
        pvalues[half::2] = again["pvalue"][half::2]
    return pvalues


def escaping_cells(data):
    """A guide in 300 real cells halves 100 genes in 70% of them. Is it better to drop the cells that escaped?"""
    rng, plain = np.random.default_rng(24), clone_data(data, "pbmc3k")
    plain = plain[:, plain.X.mean(0).A1 > 0.2]
    original, depth = plain.X.toarray(), plain.X.sum(1).A1
    with_one = np.corrcoef(np.log1p(original / depth[:, None] * depth.mean()).T)[original.var(0).argmax()]
    pools = {"unrelated genes": np.arange(plain.n_vars), "genes that vary together": np.argsort(-with_one)[:200]}
    for response, pool in pools.items():
        runs = []
        for _ in range(5):
            own, genes = rng.choice(plain.n_obs, 300, replace=False), rng.choice(pool, 100, replace=False)
            counts, real = original.copy(), np.isin(np.arange(plain.n_vars), genes)
            counts[np.ix_(own[:210], genes)] = rng.binomial(counts[np.ix_(own[:210], genes)], 0.5)
            obs = plain.obs.assign(depth=depth, clone=np.where(np.isin(np.arange(plain.n_obs), own), "g", None))
            adata = anndata.AnnData(sparse.csr_matrix(counts), obs, plain.var)
            table = cytoshift.compare_clones(adata, depth_column="depth")
            runs.append({"cells": "all", **rates(real, table["significant"].to_numpy())})
            runs.append(
                {"cells": "without escapers", **rates(real, adjust(_without_escapers(adata, own, table)) < 0.05)}
            )
        for row in pd.DataFrame(runs).groupby("cells").mean().reset_index().to_dict("records"):
            yield {"response": response, **row}


if __name__ == "__main__":
    studies = [against_sceptre, shared_response, split_at_random, many_clones_change, confounded_alterations]
    main(__doc__, [*studies, founder_cells, controls_as_targets, weighted_adjustment, escaping_cells])
