"""A knock-out screen at low multiplicity, with a known truth."""

from typing import NamedTuple

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from cytoshift.seeds import generator
from cytoshift.simulate.counts import CountModel
from cytoshift.simulate.names import plainly_numbered

_OWN_LFC = -2.0
_THETA = 8.0


class SimulatedScreen(NamedTuple):
    adata: anndata.AnnData
    guides: pd.DataFrame  # cell, guide
    targets: pd.DataFrame  # guide, target
    truth: pd.DataFrame  # target, gene, and the lfc in cells that did not escape


def simulate_screen(
    *,
    cells: int = 5000,
    genes: int = 1000,
    depth: float = 5000,
    targets: int = 12,
    guides_per_target: int = 4,
    control_guides: int = 9,
    responding: float = 1 / 3,
    response_genes: float = 0.1,
    escaping: float = 0.25,
    multiplets: float = 0.15,
    seed: int = 1,
) -> SimulatedScreen:
    """Each target lowers its own transcript fourfold. The control guides are named NT1, NT2 and so on.

    The share `responding` of the targets also sets off one response, in the share `response_genes` of the genes.
    A guide has no effect in the share `escaping` of its cells, and the share `multiplets` of cells holds a second one.
    """
    rng = generator(seed, "screen")
    shares = rng.lognormal(0, 1.5, genes)
    shares /= shares.sum()
    effects = np.zeros((targets, genes))
    response = np.where(rng.random(genes) < response_genes, rng.normal(-0.5, 1.2, genes), 0)
    responders = round(responding * targets)
    effects[:responders] = rng.uniform(0.6, 1, (responders, 1)) * response
    own = rng.choice(np.flatnonzero(shares >= np.median(shares)), targets, replace=False)
    effects[np.arange(targets), own] = _OWN_LFC

    target = np.repeat(np.arange(targets), guides_per_target)
    abundance = rng.lognormal(0, 0.5, len(target) + control_guides)
    cell = np.r_[np.arange(cells), np.flatnonzero(rng.random(cells) < multiplets)]
    guide = rng.choice(len(abundance), len(cell), p=abundance / abundance.sum())
    acting = (guide < len(target)) & (rng.random(len(cell)) >= escaping)
    perturbed = sparse.csr_array((np.ones(acting.sum()), (cell[acting], target[guide[acting]])), (cells, targets))
    lfc = sparse.csr_array(perturbed.sign() @ sparse.csr_array(effects))
    model = CountModel(depth * rng.lognormal(0, 0.4, cells), shares, np.full(genes, _THETA), lfc=lfc)

    barcodes, symbols = (plainly_numbered(prefix, count) for prefix, count in (("cell", cells), ("Gene", genes)))
    names = symbols[own]
    targeting = [f"{name}_g{number + 1}" for name in names for number in range(guides_per_target)]
    guide_names = np.r_[np.array(targeting, object), plainly_numbered("NT", control_guides)]
    row, column = effects.nonzero()
    return SimulatedScreen(
        anndata.AnnData(model.matrix(seed), pd.DataFrame(index=barcodes), pd.DataFrame(index=symbols)),
        pd.DataFrame({"cell": barcodes[cell], "guide": guide_names[guide]}).drop_duplicates(ignore_index=True),
        pd.DataFrame({"guide": targeting, "target": names[target]}),
        pd.DataFrame({"target": names[row], "gene": symbols[column], "lfc": effects[row, column]}),
    )
