"""The clone analysis from Python."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from cytoshift.clones.design.comparison import layout_of_all_cells
from cytoshift.clones.design.inputs import TableSource, join_inputs
from cytoshift.clones.design.plan import make_plan
from cytoshift.clones.results.checks import null_checks
from cytoshift.clones.results.digest import Digest
from cytoshift.clones.results.gather import COLUMNS, clear_of_results, finished_chunks
from cytoshift.clones.test.alterations import finish_alterations
from cytoshift.clones.test.dispersion import dispersion_table
from cytoshift.clones.test.experiment import Experiment
from cytoshift.clones.test.shards import run_shard
from cytoshift.config.clone_inputs import PairInputs
from cytoshift.config.clones import ClonesCall
from cytoshift.io.annotation import genes_near_sites, read_gene_starts, read_sites
from cytoshift.io.clones.pairs import read_theta
from cytoshift.io.matrices.h5ad import from_anndata
from cytoshift.io.matrices.matrix import Matrix
from cytoshift.io.matrices.store import store_in_memory
from cytoshift.io.tables.table import Table
from cytoshift.results.clones import CloneAnalysis

log = logging.getLogger(__name__)


def compare_clones(
    adata: Any, assignments: pd.DataFrame | None, pairs: pd.DataFrame | str, **keys: Any
) -> pd.DataFrame:
    """Which genes changed in a clone?

    `adata` is an AnnData of cells x genes. `assignments` has a row for each cell of each clone, or is None
    to use a column of `adata.obs`. `pairs` has a row for each clone and gene, or is "all". The keywords are
    the keys of the config's `clones` section, with `seed` and `fdr`. Tables are given as DataFrames, and
    `theta` as a number or a Series by gene.
    """
    return _Run(adata, assignments, pairs, keys).table()


def analyse_clones(
    adata: Any, assignments: pd.DataFrame | None, pairs: pd.DataFrame | str, **keys: Any
) -> CloneAnalysis:
    """`compare_clones` with everything else that the workflow gives: null checks, controls and alterations."""
    run = _Run(adata, assignments, pairs, keys)
    options = run.options
    digest = Digest(run.experiment, run.labels, options, options.fdr, options.seed)
    results = run.table(digest)
    alterations = finish_alterations([part for _, part in run.parts], options.adjust, options.fdr)
    summary = digest.result(run.dispersion, alterations)
    return CloneAnalysis(results, alterations, null_checks(run.experiment, run.labels, options, options.seed), summary)


def pairs_by_position(sites: str | Path, annotation: str | Path, window: int = PairInputs().window) -> pd.DataFrame:
    """Pairs of each clone in a BED file with the genes of a GTF file that start within `window` bases."""
    near = genes_near_sites(read_sites(Path(sites)), read_gene_starts(Path(annotation)), window, str(annotation))
    return near.rename(columns={"id": "gene"})


class _Run:
    def __init__(
        self, adata: Any, assignments: pd.DataFrame | None, pairs: pd.DataFrame | str, keys: dict[str, Any]
    ) -> None:
        frames = {key: keys.pop(key, None) for key in ("cells", "positive_controls", "alterations")}
        self.listed = None if isinstance(pairs, str) and pairs == "all" else pairs
        frames |= {"assignments": assignments, "pairs": self.listed}
        theta_table = keys.pop("theta") if isinstance(keys.get("theta"), pd.Series | pd.DataFrame) else None
        options = self.options = ClonesCall.parse(keys, "compare_clones")

        matrix = Matrix([from_anndata(adata, options.layer)])
        inputs = join_inputs(matrix, {key: _source(frame, key) for key, frame in frames.items()}, options, options)
        theta: Any = options.theta
        if theta_table is not None:
            frame = theta_table.rename("theta").to_frame() if isinstance(theta_table, pd.Series) else theta_table
            theta = read_theta(Table.from_frame(frame, "theta", index_as="gene"), matrix, options.gene_column)
        store = store_in_memory(matrix.slabs(), *matrix.shape)
        plan = make_plan(inputs, store, options, options.published)
        for note in plan.labels.notes:
            log.warning(note)
        self.dispersion = dispersion_table(store, layout_of_all_cells(store, inputs.covariates), theta)
        self.labels = plan.labels
        self.experiment = Experiment(store, plan.layout, plan.clones, self.dispersion["theta"].to_numpy())
        self.parts = list(run_shard(self.experiment, self.labels, options))

    def table(self, digest: Digest | None = None) -> pd.DataFrame:
        raw = [part for part, _ in self.parts]
        ((table, pairs),) = finished_chunks(lambda _: raw, self.labels, self.options, self.options.fdr)
        if digest:
            digest.add(table, pairs)
        if isinstance(self.listed, pd.DataFrame):
            # The user's own columns and index come back as they were given.
            own = clear_of_results(self.listed)
            table = pd.concat([own.reset_index(drop=True), table[COLUMNS]], axis=1).set_axis(own.index)
        return table


def _source(frame: Any, name: str) -> TableSource:
    return lambda _: None if frame is None else Table.from_frame(frame, name)
