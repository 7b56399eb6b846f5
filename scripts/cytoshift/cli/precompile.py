"""Fills the cache with every kernel, by running each analysis on a small simulated study."""

import logging

from cytoshift.clones.api import analyse_clones
from cytoshift.clones.calling.api import call_clones, call_guides
from cytoshift.fates.api import analyse_fates, compare_clone_sizes
from cytoshift.power.clones.api import clone_power
from cytoshift.simulate.fates import simulate_clone_sizes, simulate_fates
from cytoshift.simulate.raw_counts import simulate_barcodes, simulate_guides
from cytoshift.simulate.screen import simulate_screen


def compile_kernels() -> None:
    logging.disable(logging.WARNING)  # notes about these studies would only puzzle
    try:
        screen = simulate_screen(cells=600, genes=100, targets=3)
        screen.adata.obs["library"] = ["first", "second"] * 300
        analyse_clones(screen.adata, screen.guides, clone_column="guide", controls=["NT*"])
        clone_power(cells=100, genes=50, n_clones=2, relative_depths=1)
        call_guides(simulate_guides(cells=1000).adata)
        call_clones(simulate_barcodes(cells=1000).umis)
        fates = simulate_fates()
        analyse_fates(fates.cells, alterations=fates.alterations)
        compare_clone_sizes(simulate_clone_sizes().cells, formula="~ condition")
    finally:
        logging.disable(logging.NOTSET)
