"""Every feature, through the command line and from Python, on a small input, a large one, and ten times that.

Each row has a whole run from files to report, its slowest job, and the job that came nearest to its memory request.
`api_cpu` is the same analysis from data in memory. BENCHMARK_CELLS chooses other sizes, such as `2000,20000`.
"""

import os
import shutil
import tempfile
from functools import partial, wraps
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import scipy.io
from common import main, timed
from scipy import sparse
from workloads import STANDARD, command, jobs, run, simulate

import cytoshift
from cytoshift.cli.precompile import compile_kernels
from cytoshift.simulate.screen import simulate_screen

CELLS = [int(cells) for cells in os.environ.get("BENCHMARK_CELLS", "2000,20000,200000").split(",")]
MATRIX = {"genes": 8000, "depth": 2000}
CELL_TYPES = 12
LOCAL_RULES = ["publish", "finish"]  # these never go to a scheduler


def at_each_size(study):
    """`study` takes a folder and a number of cells."""

    @wraps(study)
    def rows(data):
        command("setup")
        compile_kernels()  # so that the first call from Python does not load them
        for cells in CELLS:
            with tempfile.TemporaryDirectory() as scratch:
                for row in study(Path(scratch), cells):
                    yield {"cells": cells} | row

    return rows


def measured(feature, folder, config, call=None):
    """`call` is the same analysis from Python."""
    own = Path(tempfile.mkdtemp(dir=folder))
    row = {"feature": feature} | run(own, config)
    done = jobs(own).set_index("rule")
    shutil.rmtree(own)
    # A job's memory is only sampled, so the largest job is given the exact peak of the whole run.
    peak = done["max_rss"].mask(done["max_rss"] == done["max_rss"].max(), row["peak_mb"])
    share = (peak / done["request_mb"])[~done.index.isin(LOCAL_RULES)]
    row |= {"slowest": done["s"].idxmax(), "its wall": done["s"].max(), "report's": done["s"]["report"]}
    row |= {"fullest": share.idxmax(), "share of request": share.max()}
    return row | {"api_cpu": timed(call)[0] if call else np.nan}


def _experiment(cells):
    """A clone for every 100 cells, in six batches."""
    return STANDARD | MATRIX | {"cells": cells, "n_clones": cells // 100, "batches": 6, "min_mu": 0.5}


def _saved(table, path):
    table.to_csv(path, index=False)
    return str(path)


@at_each_size
def formats(folder, cells):
    """Twenty listed pairs for each clone, so that most of the work is reading."""
    adata, assignments, pairs = cytoshift.simulate_experiment(**_experiment(cells))
    tables = {"assignments": _saved(assignments, folder / "clones.csv"), "pairs": _saved(pairs, folder / "pairs.csv")}
    for feature, flags in {"Cell Ranger folder": [], "10x or CellBender .h5": ["--h5"]}.items():
        section = simulate(folder / "simulated", *flags, **_experiment(cells))[1]
        yield measured(feature, folder, {"clones": section})
        shutil.rmtree(folder / "simulated")
    for feature, write in {"STARsolo": _starsolo, "Parse": _parse, "kallisto": _kallisto, ".h5mu": _h5mu}.items():
        with tempfile.TemporaryDirectory(dir=folder) as own:
            yield measured(feature, folder, {"clones": {"matrix": str(write(adata, Path(own)))} | tables})
    adata.write_zarr(folder / "counts.zarr")
    yield measured(".zarr", folder, {"clones": {"matrix": str(folder / "counts.zarr")} | tables})

    layouts = {"CSR": lambda x: x.astype(np.float32), "CSC": lambda x: x.tocsc(), "dense": lambda x: x.toarray()}
    for name, arranged in layouts.items():
        own = anndata.AnnData(arranged(adata.X.astype(np.uint16)), adata.obs, adata.var)
        own.write_h5ad(folder / "counts.h5ad")
        config = {"clones": {"matrix": str(folder / "counts.h5ad")} | tables}
        yield measured(f"{name} .h5ad", folder, config, partial(cytoshift.analyse_clones, own, assignments, pairs))
    libraries = [folder / f"{name}.h5ad" for name in adata.obs["batch"].unique()]
    for path in libraries:
        adata[adata.obs["batch"] == path.stem].copy().write_h5ad(path)
    yield measured("six .h5ad", folder, {"clones": {"matrix": list(map(str, libraries))} | tables})


def _market(counts, path, lists):
    scipy.io.mmwrite(path, counts, symmetry="general")
    for name, lines in lists.items():
        path.with_name(name).write_text("\n".join(lines) + "\n")
    return path.parent


def _starsolo(adata, folder):
    features = [f"{gene}\t{gene}\tGene Expression" for gene in adata.var_names]
    return _market(adata.X.T, folder / "matrix.mtx", {"barcodes.tsv": adata.obs_names, "features.tsv": features})


def _parse(adata, folder):
    genes = ["gene_id,gene_name,genome", *(f"{gene},{gene},hg38" for gene in adata.var_names)]
    lists = {"cell_metadata.csv": ["bc_wells,sample", *(adata.obs_names + ",one")], "all_genes.csv": genes}
    return _market(adata.X, folder / "count_matrix.mtx", lists)


def _kallisto(adata, folder):
    lists = {"cells_x_genes.barcodes.txt": adata.obs_names, "cells_x_genes.genes.txt": adata.var_names}
    return _market(adata.X, folder / "cells_x_genes.mtx", lists)


def _h5mu(adata, folder):
    with h5py.File(folder / "counts.h5mu", "w") as file:
        anndata.io.write_elem(file, "obs", adata.obs[[]])
        anndata.io.write_elem(file.create_group("mod"), "rna", adata)
    return folder / "counts.h5mu"


@at_each_size
def clones(folder, cells):
    """All pairs of 8,000 genes and a clone for every 100 cells. `by` has twelve cell types."""
    adata, assignments, _ = cytoshift.simulate_experiment(**_experiment(cells))
    rng, names = np.random.default_rng(5), assignments["clone"].unique()
    adata.obs["mito"] = rng.beta(2, 30, cells)
    adata.obs["cell_type"] = np.char.add("type", rng.integers(CELL_TYPES, size=cells).astype(str))
    adata.write_h5ad(folder / "counts.h5ad")
    carriers = pd.DataFrame({"clone": names, "alteration": np.arange(len(names)) // 5})
    sites = (f"chr1\t{at}\t{at + 1}\t{name}\n" for name in names for at in rng.integers(10**8, size=1))
    (folder / "sites.bed").write_text("".join(sites))
    line = '1\t.\tgene\t{0}\t{0}\t.\t+\t.\tgene_id "{1}";\n'
    genes = (line.format(at * 12_000 + 1, id) for at, id in enumerate(adata.var_names))
    (folder / "genes.gtf").write_text("".join(genes))
    positions = {"sites": str(folder / "sites.bed"), "annotation": str(folder / "genes.gtf")}
    plain = {
        "all pairs": {},
        "batch and a number": {"covariates": ["batch", "mito"]},
        "controls": {"controls": list(names[: len(names) // 3])},
        "by": {"by": "cell_type"},
    }
    # For each feature: the config's keys, and what they are from Python.
    cases = {feature: (keys, keys) for feature, keys in plain.items()} | {
        "alterations": ({"alterations": _saved(carriers, folder / "alterations.csv")}, {"alterations": carriers}),
        "by position": ({"pairs": None} | positions, {"pairs": cytoshift.pairs_by_position(**positions)}),
    }
    matrix = {"matrix": str(folder / "counts.h5ad")}
    base = matrix | {"assignments": _saved(assignments, folder / "clones.csv"), "pairs": "all"}
    for feature, (keys, given) in cases.items():
        call = partial(cytoshift.analyse_clones, adata, assignments, **given)
        yield measured(feature, folder, {"clones": base | keys}, call)
    yield measured("power", folder, {"power": {"clones": matrix}}, partial(cytoshift.clone_power, adata))
    yield {"feature": "figures", "api_cpu": timed(cytoshift.figures, cytoshift.analyse_clones(adata, assignments))[0]}


@at_each_size
def screens(folder, cells):
    """All pairs of 8,000 genes and a target of four guides for every 400 cells. A third of the targets respond."""
    adata, guides, targets, _ = simulate_screen(
        cells=cells, targets=cells // 400, control_guides=cells // 1000, **MATRIX
    )
    guides = guides.rename(columns={"guide": "clone"})
    adata.obs["cell_type"] = np.char.add("type", (np.arange(cells) % CELL_TYPES).astype(str))
    adata.write_h5ad(folder / "counts.h5ad")
    files = {
        "assignments": _saved(guides, folder / "guides.csv"),
        "alterations": _saved(targets, folder / "targets.csv"),
    }
    base = {"matrix": str(folder / "counts.h5ad"), "pairs": "all"} | files
    controls = {"controls": ["NT*"]}
    cases = {"targets": controls, "targets, no controls": {}, "targets and by": controls | {"by": "cell_type"}}
    for feature, keys in cases.items():
        call = partial(cytoshift.analyse_clones, adata, guides, alterations=targets, **keys)
        yield measured(feature, folder, {"clones": base | keys}, call)


@at_each_size
def calling(folder, cells):
    """A guide for every 100 cells, or a clone for every 30. The run also tests 20 pairs in a matrix of 200 genes."""
    guides = cytoshift.simulate_guides(cells=cells, n_guides=cells // 100, guides_per_cell=3, stray=0.2).adata
    guides.write_h5ad(folder / "guides.h5ad")
    umis = cytoshift.simulate_barcodes(cells=cells, n_clones=cells // 30, barcodes_per_clone=4).umis
    cases = {
        "guides": (guides.obs_names, {"guide_counts": str(folder / "guides.h5ad")}, cytoshift.call_guides, guides),
        "lineages": (
            umis["cell"].unique(),
            {"barcodes": _saved(umis, folder / "umis.csv")},
            cytoshift.call_clones,
            umis,
        ),
    }
    for feature, (names, keys, function, given) in cases.items():
        counts = sparse.csr_matrix(np.random.default_rng(5).poisson(2, (len(names), 200)))
        anndata.AnnData(counts, pd.DataFrame(index=list(names))).write_h5ad(folder / "counts.h5ad")
        pairs = pd.DataFrame({"clone": function(given)["clone"].unique()[:20], "gene": "7"})
        section = {"matrix": str(folder / "counts.h5ad"), "pairs": _saved(pairs, folder / "pairs.csv")} | keys
        yield measured(feature, folder, {"clones": section}, partial(function, given))


@at_each_size
def lineages(folder, cells):
    """Fates of clones of 3 to 40 cells, in twelve types; and the expansion of clones in four donors, at two times."""
    types = {f"type{number}": 0.8**number for number in range(CELL_TYPES)}
    table, carriers, _ = cytoshift.simulate_fates(n_clones=cells // 20, proportions=types, clones_per_alteration=5)
    section = {"cells": _saved(table, folder / "cells.csv"), "alterations": _saved(carriers, folder / "carriers.csv")}
    yield measured("fates", folder, {"fates": section}, partial(cytoshift.analyse_fates, table, alterations=carriers))

    table = cytoshift.simulate_clone_sizes(n_clones=cells // 80, replicates=4, cells_per_clone=5, donor_sd=0.5).cells
    model = {"formula": "~ condition + (1 | donor)"}
    section = {"cells": _saved(table, folder / "cells.csv")} | model
    yield measured("expansion", folder, {"expansion": section}, partial(cytoshift.analyse_clone_sizes, table, **model))


@at_each_size
def composition(folder, cells):
    """Sixteen types, from a table of cells. Each donor has a sample in four groups, and there are 2 to 50 donors."""
    donors = max(cells // 4000, 2)
    types = {f"t{number}": 0.8**number for number in range(16)}
    design = {"groups": list("abcd"), "samples": donors, "paired": True, "donor_sd": 0.3, "lfc": {"t3": 1}}
    counts, samples = cytoshift.simulate_composition(cells=cells // (4 * donors), proportions=types, **design)
    samples["day"] = samples["condition"].map({"a": 0, "b": 1.5, "c": 3, "d": 7}).astype(float)
    sample, cell_type = np.divmod(np.repeat(np.arange(counts.size), counts.to_numpy().ravel()), len(types))
    table = samples.iloc[sample].reset_index().assign(cell_type=counts.columns[cell_type])
    table = table.assign(coarse=np.char.add("c", (cell_type % 2).astype(str)))
    table = table.assign(middle=np.char.add("m", (cell_type % 6).astype(str)))
    paired = {"formula": "~ condition + (1 | donor)"}
    cases = {
        "fit": paired,
        "pairwise contrasts": paired | {"contrasts": "pairwise"},
        "tree": paired | {"tree": ["coarse", "middle"]},
        "slopes": {"formula": "~ day + (1 + day | donor)"},
    }
    path = _saved(table, folder / "cells.csv")
    for feature, keys in cases.items():
        call = partial(cytoshift.compare_composition, table, **keys)
        yield measured(feature, folder, {"composition": {"cells": path} | keys}, call)


if __name__ == "__main__":
    main(__doc__, [formats, clones, screens, calling, lineages, composition])
