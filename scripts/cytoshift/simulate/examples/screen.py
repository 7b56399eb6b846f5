"""A CRISPR screen as Cell Ranger counts it: one matrix, with the guides' UMIs below the genes'."""

from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from cytoshift.config.tag_simulation import TagParameters
from cytoshift.io.matrices.entries import Entries
from cytoshift.io.matrices.features import GENE_EXPRESSION, GUIDE_CAPTURE
from cytoshift.io.tables.tsv import write_tsv
from cytoshift.seeds import generator
from cytoshift.simulate.matrix_files import write_cell_ranger_folder
from cytoshift.simulate.screen import simulate_screen
from cytoshift.simulate.tags import Carried, count_umis


def write(folder: Path, seed: int = 1) -> dict[str, Any]:
    screen = simulate_screen(cells=4000, genes=500, depth=2000, seed=seed)
    cells = screen.adata.obs_names
    guide, guides = pd.factorize(screen.guides["guide"], sort=True)
    carried = Carried(cells.get_indexer(screen.guides["cell"]), guide)
    umis = count_umis(carried, (len(cells), len(guides)), TagParameters(), generator(seed, "guide UMIs"))

    counts = sparse.hstack([screen.adata.X, umis], format="csr").tocoo()
    features = pd.concat([pd.Series(GENE_EXPRESSION, screen.adata.var_names), pd.Series(GUIDE_CAPTURE, guides)])
    matrix = folder / "filtered_feature_bc_matrix"
    write_cell_ranger_folder(matrix, cells, features, [Entries(counts.row, counts.col, counts.data)])
    write_tsv(folder / "guides.tsv", screen.targets)
    own_genes = screen.targets["target"].unique()
    write_tsv(folder / "known.tsv", pd.DataFrame({"target": own_genes, "gene": own_genes}))
    write_tsv(folder / "truth" / "effects.tsv", screen.truth)
    write_tsv(folder / "truth" / "guides.tsv", screen.guides)
    return {
        "report": {"title": "A CRISPR screen (simulated)"},
        "clones": {
            "matrix": str(matrix),
            "alterations": str(folder / "guides.tsv"),
            "controls": ["NT*"],
            "positive_controls": str(folder / "known.tsv"),
            "pairs": "all",
        },
    }
